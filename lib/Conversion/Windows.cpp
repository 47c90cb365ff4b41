// Convolution and pooling: reductions over a window that slides.

#include "Lowering.h"

using namespace mlir;

namespace tenon {

namespace {
/// A window along each of some adjacent dimensions of a tensor.
struct Sliding {
  SmallVector<Window> windows;
  unsigned first;
  /// The tensor's sizes, with the number of windows along those dimensions.
  Indices sizes;
  /// The padding that keeps every window inside.
  Indices low, high;

  Sliding(Lowering &b, const Planes &input, unsigned first,
          SmallVector<Window> all)
      : windows(std::move(all)), first(first), sizes(input.sizes),
        low(sizes.size(), 0), high(low) {
    for (auto [dim, window] : llvm::enumerate(windows)) {
      Index size = sizes[first + dim];
      Index slack = size + (2 * window.padding - window.getExtent());
      if (window.ceilMode)
        slack = min(slack + (window.stride - 1), size + (window.padding - 1));
      b.requireAtMost(0, slack, "has a window that is larger than its input");
      sizes[first + dim] = max(slack, 0) / window.stride + 1;
      low[first + dim] = window.padding;
      high[first + dim] =
          window.padding + (window.ceilMode ? window.stride - 1 : 0);
    }
  }

  /// The indices of the padded tensor, where `indices` name a window and the
  /// loops from `taps` on walk through it.
  SmallVector<AffineExpr> slide(SmallVector<AffineExpr> indices,
                                unsigned taps) const {
    for (auto [dim, window] : llvm::enumerate(windows)) {
      AffineExpr &index = indices[first + dim];
      index =
          index * window.stride +
          getAffineDimExpr(taps + dim, index.getContext()) * window.dilation;
    }
    return indices;
  }

  /// The padded tensor, for a pooling whose last loops are the window's.
  Input read(Lowering &b, const Planes &input, Value padding) const {
    return {b.pad(input, low, high, {padding}).parts[0],
            slide(b.getLoops(0, sizes.size()), sizes.size())};
  }

  Value pool(Lowering &b, Inputs inputs, const Combiner &combiner) const {
    Indices taps;
    for (const Window &window : windows)
      taps.push_back(window.size);
    // As in linalg's own poolings, this operand only gives the window's shape.
    inputs.push_back(
        {b.empty(taps, b.getI8Type()), b.getLoops(sizes.size(), taps.size())});
    return b.reduce(sizes, b.getLoops(0, sizes.size()),
                    sizes.size() + taps.size(), inputs, combiner);
  }
};
} // namespace

static SmallVector<Window> getWindows(ArrayRef<int64_t> sizes, auto op,
                                      ArrayRef<int64_t> dilations,
                                      bool ceilMode) {
  SmallVector<Window> windows;
  for (auto [dim, size] : llvm::enumerate(sizes))
    windows.push_back({size, op.getStride()[dim], op.getPadding()[dim],
                       dilations.empty() ? 1 : dilations[dim], ceilMode});
  return windows;
}

/// A group with fewer features than this is too narrow for a tiled matmul.
static constexpr int64_t kMinGroupFeatures = 4;

/// Channels go last, where vectors and matrix tiles want them. The transposes
/// between one convolution and the next cancel in fusion.
static LogicalResult lowerConvolution(Lowering &b, ConvolutionOp op) {
  Planes input = b.get(op.getInput()), weight = b.get(op.getWeight());
  unsigned spatial = input.getRank() - 2;
  Index groups = int64_t(op.getGroups());
  Index channels = weight.sizes[1], features = weight.sizes[0] / groups;
  b.requireEqual(input.sizes[1], channels * groups,
                 "has other channels than its weight is for");
  b.requireEqual(weight.sizes[0] % groups, 0,
                 "cannot split its features into groups");

  auto splitGroups = [&](Indices sizes, size_t dim, Index rest) {
    sizes[dim] = rest;
    sizes.insert(sizes.begin() + dim, groups);
    return sizes;
  };
  // The groups go outside the pixels, so that the rows of a window are dense.
  // Narrow groups go inside, where vectors cross them.
  bool areGroupsOutside =
      !groups.is(1) && features.getConstant().value_or(0) >= kMinGroupFeatures;
  unsigned groupDim = areGroupsOutside ? 1 : spatial + 1,
           first = areGroupsOutside ? 2 : 1;
  Shape toLast{0}, toSecond{0, spatial + 1};
  for (unsigned dim = 0; dim < spatial; ++dim) {
    toLast.push_back(dim + 3);
    toSecond.push_back(dim + 1);
  }
  toLast.insert(toLast.begin() + groupDim, 1);
  toLast.push_back(2);
  input = b.permute(b.reshape(input, splitGroups(input.sizes, 1, channels)),
                    toLast);
  Sliding sliding(b, input, first,
                  getWindows(op.getWeight().getType().getShape().drop_front(2),
                             op, op.getDilation(), false));
  Value zero = makeConstant(b, getStorageType(input.dtype), 0);
  input = b.pad(input, sliding.low, sliding.high, {zero});
  Planes filters = b.reshape(weight, splitGroups(weight.sizes, 0, features));
  Indices sizes = sliding.sizes;
  sizes.erase(sizes.begin() + groupDim);
  sizes.back() = groups;
  sizes.push_back(features);

  // The loops: batch, position..., group, feature; then tap..., channel.
  unsigned taps = sizes.size();
  AffineExpr channel = b.getAffineDimExpr(taps + spatial);
  SmallVector<AffineExpr> window = b.getLoops(0, spatial + 1);
  window.insert(window.begin() + groupDim, b.getAffineDimExpr(spatial + 1));
  Input pixels{input.parts[0], sliding.slide(window, taps)};
  pixels.indices.push_back(channel);
  Input coefficients{filters.parts[0], b.getLoops(spatial + 1, 2)};
  coefficients.indices.push_back(channel);
  coefficients.indices.append(b.getLoops(taps, spatial));

  Type accumulatorType = getComputeDtype(input.dtype);
  Value sums = b.reduce(sizes, b.getLoops(0, taps), taps + spatial + 1,
                        {pixels, coefficients},
                        {makeConstant(b, getArithmeticType(accumulatorType), 0),
                         [&](ValueRange elements, Value sum) {
                           return b.multiplyAdd(elements, sum, input.dtype);
                         }});
  sums.getDefiningOp()->setDiscardableAttr(kConvolutionAttr, b.getUnitAttr());
  Indices merged(llvm::drop_end(sizes));
  merged.back() = weight.sizes[0];
  Planes result = b.reshape({{sums}, sizes, accumulatorType}, merged);
  if (op.getBias()) {
    Planes bias = b.cast(b.get(op.getBias()), accumulatorType);
    b.requireEqual(bias.sizes[0], weight.sizes[0],
                   "has a bias of the wrong size");
    Inputs terms = b.read(result, result.sizes);
    terms.push_back({bias.parts[0], b.getLoops(spatial + 1, 1)});
    result = b.map(result.sizes, accumulatorType, terms,
                   [&](ValueRange values) -> Parts {
                     return {addScalars(b, values[0], values[1])};
                   });
  }
  return b.replace(b.permute(b.cast(result, input.dtype), toSecond));
}

/// The greatest key wins: a NaN's is its position, so the last one does, and a
/// maximum's is the complement of its position, so the first one does.
static Planes findPositions(Lowering &b, const Sliding &sliding,
                            const Planes &input, const Input &elements,
                            Value maxima) {
  Type i64 = b.getI64Type();
  Planes positions = b.map(input.sizes, i64, {}, [&](ValueRange) -> Parts {
    Indices point = b.getLoopIndices(input.getRank());
    Index position = linearize(ArrayRef(point).drop_front(sliding.first),
                               ArrayRef(input.sizes).drop_front(sliding.first));
    return {arith::IndexCastOp::create(b, i64, position.get(b))};
  });
  Term none(b, getExtreme(b, i64, /*greatest=*/false));
  SmallVector<AffineExpr> loops = b.getLoops(0, input.getRank());
  auto combine = [&](ValueRange values, Value best) {
    Term element(b, values[0]), position(b, values[2]);
    Term found = element.eq(Term(b, values[1])) & (position >= 0);
    Term key = found.choose(!position, none);
    if (element.isFloat())
      key = element.isNan().choose(position, key);
    return pickExtreme(b, best, key, i64, /*greatest=*/true);
  };
  Value keys = sliding.pool(
      b, {elements, {maxima, loops}, sliding.read(b, positions, none.like(-1))},
      {none, combine});
  return b.map(sliding.sizes, i64, Input{keys, loops},
               [&](ValueRange values) -> Parts {
                 Term key(b, values[0]);
                 return {(key < 0).choose(!key, key)};
               });
}

static LogicalResult lowerMaxPool(Lowering &b, MaxPoolOp op) {
  Type dtype = getDtype(op.getInput()),
       accumulatorType = getComputeDtype(dtype);
  Planes input = b.cast(b.get(op.getInput()), accumulatorType);
  Sliding sliding(
      b, input, input.getRank() - op.getWindow().size(),
      getWindows(op.getWindow(), op, op.getDilation(), op.getCeilMode()));
  Value least = getExtreme(b, accumulatorType, /*greatest=*/false);
  Input elements = sliding.read(b, input, least);
  Value maxima = sliding.pool(
      b, {elements}, {least, [&](ValueRange values, Value best) {
                        return pickExtreme(b, best, values[0], accumulatorType,
                                           /*greatest=*/true);
                      }});
  Planes result = b.cast({{maxima}, sliding.sizes, accumulatorType}, dtype);
  if (op.getIndices().use_empty())
    return b.replace({result, Planes()});
  return b.replace(
      {result, findPositions(b, sliding, input, elements, maxima)});
}

static LogicalResult lowerAvgPool(Lowering &b, AvgPoolOp op) {
  Type dtype = getDtype(op.getInput()),
       accumulatorType = getComputeDtype(dtype);
  Planes input = b.cast(b.get(op.getInput()), accumulatorType);
  Sliding sliding(b, input, input.getRank() - op.getWindow().size(),
                  getWindows(op.getWindow(), op, {}, op.getCeilMode()));
  Value zero = makeConstant(b, accumulatorType, 0);
  Value sums = sliding.pool(b, {sliding.read(b, input, zero)},
                            {zero, [&](ValueRange values, Value sum) {
                               return addScalars(b, sum, values[0]);
                             }});
  auto divide = [&](ValueRange values) -> Parts {
    Index count = 1;
    for (auto [dim, window] : llvm::enumerate(sliding.windows)) {
      Index margin = op.getExcludePadding() ? 0 : window.padding;
      Index start =
          b.getLoopIndex(sliding.first + dim) * window.stride - window.padding;
      Index end =
          min(start + window.size, input.sizes[sliding.first + dim] + margin);
      count = count * (end - max(start, 0 - margin));
    }
    Term divisor = Term(b, count.get(b))
                       .convert<arith::IndexCastOp>(b.getI32Type())
                       .convert<arith::SIToFPOp>(accumulatorType);
    return {toStorage(b, Term(b, values[0]) / divisor, dtype)};
  };
  return b.replace(b.map(sliding.sizes, dtype,
                         Input{sums, b.getLoops(0, input.getRank())}, divide));
}

void addWindowLowerings(LoweringSet &set) {
  set.add(lowerConvolution).add(lowerMaxPool).add(lowerAvgPool);
}

} // namespace tenon
