#include "tenon/Target/CPU/CostModel.h"

namespace tenon::cpu {

namespace {
class CpuCosts : public CostModel {
public:
  /// A narrow result wastes most of a vector, which a long K makes up for.
  bool tilesMatmul(double n, double k) const override {
    return n >= 4 || k >= 64;
  }
  bool reducesMatmulRows() const override { return true; }
  bool keepsBusy(double iterations, double) const override {
    return iterations >= 4;
  }

  /// Threads are idle with few rows, or with few vectors of columns.
  std::optional<double>
  getSplitLength(const ReductionShape &shape) const override {
    constexpr double partElements = 8192;
    // A matmul's threads share its tiles, of which it may have just a few.
    if (shape.columns) {
      if (!shape.hasStaticResults || !shape.hasStaticTerms ||
          shape.results > 16384 || *shape.columns > 256 || shape.terms < 8192)
        return std::nullopt;
      return std::max(std::ceil(shape.terms / 32), 1024.0);
    }
    if (!shape.hasStaticResults ||
        shape.results >= (shape.alongRows ? 4 : 64) ||
        (shape.hasStaticTerms && shape.terms < 4 * partElements))
      return std::nullopt;
    return partElements / shape.results;
  }

  bool wantsChannelsLastFilters() const override { return true; }
  bool hasCostlyLaunches() const override { return false; }
  bool tilesIntegers() const override { return true; }
  bool skipsHiddenKeys() const override { return true; }
};
} // namespace

const CostModel &getCostModel() {
  static const CpuCosts costs;
  return costs;
}

} // namespace tenon::cpu
