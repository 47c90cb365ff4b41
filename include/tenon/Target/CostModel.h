#ifndef TENON_TARGET_COSTMODEL_H
#define TENON_TARGET_COSTMODEL_H

#include <cstdint>
#include <optional>

namespace tenon {

/// A reduction, as the decision to split it sees it. Dynamic sizes are
/// estimates.
struct ReductionShape {
  double results, terms;
  bool hasStaticResults, hasStaticTerms;
  /// Whether the terms of one result are adjacent in memory.
  bool alongRows;
  /// For a matmul or a convolution: its N.
  std::optional<double> columns;
};

/// What the passes that form kernels ask of the target that will run them.
class CostModel {
public:
  virtual ~CostModel() = default;

  /// Whether a matmul with these N and K is faster tiled than as a plain
  /// reduction.
  virtual bool tilesMatmul(double n, double k) const = 0;
  /// Whether a matmul's kernel can go on to reduce whole rows of its result.
  virtual bool reducesMatmulRows() const = 0;
  /// Whether a kernel whose shared loops have `iterations`, and whose largest
  /// stage has `work` points, keeps the processor busy.
  virtual bool keepsBusy(double iterations, double work) const = 0;
  /// If the reduction is to be split: how many terms of each result a part
  /// takes.
  virtual std::optional<double>
  getSplitLength(const ReductionShape &shape) const = 0;
  /// Whether a depthwise filter pays for a copy with its channels innermost.
  virtual bool wantsChannelsLastFilters() const = 0;
  /// Whether one more pass over memory costs less than several more launches.
  virtual bool hasCostlyLaunches() const = 0;
  /// Whether a tiled matmul can widen operands of 8-bit integers itself.
  virtual bool tilesIntegers() const { return false; }
  /// Whether attention stops at the last key that its mask leaves visible.
  virtual bool skipsHiddenKeys() const { return false; }
};

} // namespace tenon

#endif // TENON_TARGET_COSTMODEL_H
