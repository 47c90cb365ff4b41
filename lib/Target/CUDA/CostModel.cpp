#include "tenon/Target/CUDA/CostModel.h"

#include <algorithm>

namespace tenon::cuda {

/// K is cut so that each multiprocessor has about two tiles of 64 by 64, in
/// parts that are long enough to fill a block's pipeline.
static std::optional<double> getMatmulSplitLength(const ReductionShape &shape,
                                                  double columns) {
  constexpr double side = 64, wantedTiles = 256, shortest = 512;
  if (!shape.hasStaticResults || !shape.hasStaticTerms)
    return std::nullopt;
  double tiles =
      std::ceil(columns / side) * std::ceil(shape.results / columns / side);
  if (tiles > wantedTiles / 4 || shape.terms < 4 * shortest)
    return std::nullopt;
  return std::max(std::ceil(shape.terms * tiles / wantedTiles / side) * side,
                  shortest);
}

namespace {
class GpuCosts : public CostModel {
public:
  bool tilesMatmul(double n, double) const override { return n >= 4; }
  bool reducesMatmulRows() const override { return false; }

  /// An iteration of the shared loops gets at most one block.
  bool keepsBusy(double iterations, double work) const override {
    constexpr double blockWork = 16384;
    return iterations >= 128 ||
           (iterations >= 4 && work <= blockWork * iterations);
  }

  /// A reduction is split if it would leave the GPU with too few blocks. One
  /// block reduces a row, or 32 columns. A dynamic number of columns may be too
  /// few.
  std::optional<double>
  getSplitLength(const ReductionShape &shape) const override {
    if (shape.columns)
      return getMatmulSplitLength(shape, *shape.columns);
    constexpr double partElements = 8192;
    bool areFew = shape.alongRows
                      ? shape.hasStaticResults && shape.results < 256
                      : shape.results < 16384;
    double shortest = shape.alongRows ? 4 * partElements : partElements / 8;
    if (!areFew || (shape.hasStaticTerms && shape.terms < shortest))
      return std::nullopt;
    return partElements / std::min(shape.results, shape.alongRows ? 1.0 : 32.0);
  }

  bool wantsChannelsLastFilters() const override { return false; }
  bool hasCostlyLaunches() const override { return true; }
};
} // namespace

const CostModel &getCostModel() {
  static const GpuCosts costs;
  return costs;
}

} // namespace tenon::cuda
