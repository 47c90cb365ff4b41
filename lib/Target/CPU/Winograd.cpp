#include "Winograd.h"

#include "Microkernel.h"
#include "Tiling.h"
#include "Vectorizer.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

static constexpr int64_t kTaps = 3, kPatchSide = 2, kWindowSide = 4;
static constexpr int64_t kPlaces = kWindowSide * kWindowSide;
/// With fewer channels or features the transforms cost what the matmuls save.
static constexpr int64_t kMinChannels = 16;
/// With more, a tile's windows would leave the caches.
static constexpr int64_t kMaxChannels = 2048;
/// With fewer pixels, reading the larger filter costs that.
static constexpr int64_t kMinPixels = 36;
/// A tile has enough patches to spread the loading of its filters over, and
/// enough features to spread the transform of its windows over.
static constexpr int64_t kTilePatches = 32, kTileFeatures = 64;

using Line = SmallVector<Term, 4>;

/// Applies `transform` to each row of a row-major square, and then to each
/// column.
static SmallVector<Term> transformSquare(ArrayRef<Term> square, size_t side,
                                         Line (*transform)(ArrayRef<Term>)) {
  auto transformAndTranspose = [&](ArrayRef<Term> matrix) {
    SmallVector<Line> lines;
    for (; !matrix.empty(); matrix = matrix.drop_front(side))
      lines.push_back(transform(matrix.take_front(side)));
    SmallVector<Term> transposed;
    for (size_t column = 0; column < lines.front().size(); ++column)
      for (const Line &line : lines)
        transposed.push_back(line[column]);
    return transposed;
  };
  return transformAndTranspose(transformAndTranspose(square));
}

static Line transformTaps(ArrayRef<Term> g) {
  Term ends = g[0] + g[2];
  return {g[0], (ends + g[1]) * 0.5, (ends - g[1]) * 0.5, g[2]};
}

static Line transformPixels(ArrayRef<Term> d) {
  return {d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]};
}

static Line transformProducts(ArrayRef<Term> m) {
  return {m[0] + m[1] + m[2], m[1] - m[2] - m[3]};
}

std::optional<Winograd> Winograd::match(const Emitter &b, const Stage &stage) {
  ArrayRef<Index> taps = stage.getReductionSizes();
  if (stage.contraction != kernel::Contraction::Convolution ||
      stage.parallelCount < 3 || taps.size() < 2 || taps.size() > 3)
    return std::nullopt;
  Winograd plan;
  plan.image = stage.getFactor(0);
  plan.filter = stage.getFactor(1);
  plan.features = stage.parallelCount - 1;
  plan.columns = plan.features - 1;
  plan.rows = plan.columns - 1;
  plan.element = stage.getOutput().getElementType();
  const View &image = stage.inputs[plan.image], &filter = plan.getRhs(stage);
  auto isConstant = [](Index each) { return each.getConstant().has_value(); };
  if (!plan.element.isF32() || image.getElementType() != plan.element ||
      filter.getElementType() != plan.element ||
      !llvm::all_of(taps, isConstant) ||
      !llvm::all_of(filter.strides, isConstant) || !isConstant(filter.offset) ||
      !isConstant(stage.sizes[plan.features]) ||
      getRowLoopCount(
          ArrayRef(filter.strides).take_front(stage.parallelCount)) !=
          plan.features)
    return std::nullopt;

  // Where the filter has its channels last too, they share a loop with its
  // columns.
  bool isMerged = taps.size() == 2;
  unsigned first = stage.parallelCount;
  plan.channels = estimate(taps.back()) / (isMerged ? kTaps : 1);
  auto getColumnStride = [&](const View &view) {
    return view.strides[first + 1] * (isMerged ? plan.channels : 1);
  };
  if (!taps[0].is(kTaps) ||
      estimate(taps.drop_front()) != kTaps * plan.channels ||
      !image.strides[first].is(image.strides[plan.rows]) ||
      !getColumnStride(image).is(image.strides[plan.columns]) ||
      !image.strides.back().is(1) || plan.channels > kMaxChannels ||
      std::min(plan.channels, estimate(stage.sizes[plan.features])) <
          kMinChannels ||
      estimate(ArrayRef(stage.sizes).slice(plan.rows, 2)) < kMinPixels)
    return std::nullopt;
  plan.filterStrides = {estimate(filter.strides[first]),
                        estimate(getColumnStride(filter)),
                        estimate(filter.strides.back())};
  plan.panelWidth =
      choosePanelWidth(b, plan.element, stage.sizes[plan.features]);
  return plan;
}

Indices Winograd::countPatches(const Stage &tile) const {
  return {ceilDiv(tile.sizes[rows], kPatchSide),
          ceilDiv(tile.sizes[columns], kPatchSide)};
}

Indices Winograd::chooseTile(const Stage &stage) const {
  Indices patches = countPatches(stage), tile(stage.parallelCount, 1);
  Index across = getEvenBlock(patches[1], kTilePatches);
  tile[columns] = across * kPatchSide;
  tile[rows] = getEvenBlock(patches[0], kTilePatches / across) * kPatchSide;
  tile[features] =
      min(roundUp(kTileFeatures, panelWidth), stage.sizes[features]);
  return tile;
}

Index Winograd::getPackedCount(const Stage &stage) const {
  return roundUp(stage.sizes[features], panelWidth) * kPlaces * channels;
}

/// Each panel has a matrix of channels by features for each place. The stride
/// is right only for the first feature of each panel.
View Winograd::getPackedView(const Stage &stage, Value buffer) const {
  View view{buffer, 0, Indices(stage.sizes.size())};
  view.strides[features] = kPlaces * channels;
  return view;
}

void Winograd::usePacked(Stage &stage, Value buffer) const {
  stage.inputs.push_back(getPackedView(stage, buffer));
}

void Winograd::emitPacking(Emitter &b, const Stage &stage, Value buffer) const {
  const View &source = getRhs(stage);
  Index count = stage.sizes[features], step = source.strides[features];
  int64_t width = b.getWidth(), placeStride = channels * panelWidth;
  forTiles(b, roundUp(count, panelWidth), Index(width),
           kPlaces * channels * width, [&](const Box &box) {
             // Spare features repeat real ones.
             Index feature = box.begin[0], first = min(feature, count - 1);
             Lanes lanes = b.getLanes(width, count.isMultipleOf(panelWidth)
                                                 ? width
                                                 : min(count - first, width));
             Index start = feature / panelWidth * kPlaces * placeStride +
                           feature % panelWidth;
             b.loop(channels, [&](Index channel) {
               SmallVector<Term> taps;
               for (int64_t tap : llvm::seq(kTaps * kTaps))
                 taps.emplace_back(
                     b, loadVector(b, source.buffer,
                                   source.offset + first * step +
                                       channel * filterStrides[2] +
                                       (tap / kTaps * filterStrides[0] +
                                        tap % kTaps * filterStrides[1]),
                                   step, lanes));
               for (auto [place, value] : llvm::enumerate(
                        transformSquare(taps, kTaps, transformTaps)))
                 storeVector(b, value, buffer,
                             start + channel * panelWidth +
                                 int64_t(place) * placeStride,
                             1, {width, width});
             });
           });
}

/// An odd number of cache lines keeps the places in different sets of the
/// cache.
Winograd::Matrices::Matrices(Emitter &b, Type element, Index rows,
                             Index rowLength)
    : rowLength(rowLength), placeStride(roundUp(rows * rowLength, 32) + 16) {
  buffer = b.allocateScratch(element, placeStride * kPlaces);
}

void Winograd::transformImage(Emitter &b, const Stage &tile,
                              const Matrices &windows) const {
  const View &source = tile.inputs[image];
  Indices patches = countPatches(tile);
  b.loops(patches, [&](const Indices &patch) {
    // Half a patch at an edge has no last pixel, and does not need it.
    auto locate = [&](unsigned side, int64_t step) {
      Index pixel = patch[side] * kPatchSide + step;
      if (step >= kTaps && !tile.sizes[rows + side].isMultipleOf(kPatchSide))
        pixel = min(pixel, tile.sizes[rows + side] + 1);
      return pixel * source.strides[rows + side];
    };
    Index row = linearize(patch, patches);
    b.vectors(channels, b.getWidth(), [&](Index channel, const Lanes &lanes) {
      SmallVector<Term> pixels;
      for (int64_t place : llvm::seq(kPlaces))
        pixels.emplace_back(b, loadVector(b, source.buffer,
                                          source.offset + channel +
                                              locate(0, place / kWindowSide) +
                                              locate(1, place % kWindowSide),
                                          1, lanes));
      for (auto [place, value] : llvm::enumerate(
               transformSquare(pixels, kWindowSide, transformPixels)))
        storeVector(b, value, windows.buffer,
                    windows.locate(int64_t(place), row, channel), 1, lanes);
    });
  });
}

void Winograd::multiply(Emitter &b, const Stage &tile, const Matrices &windows,
                        const Matrices &products) const {
  Index count = product(countPatches(tile)),
        panels = products.rowLength / panelWidth;
  Value rowStarts = listRowStarts(b, count, windows.rowLength);
  const View &filters = tile.inputs.back();
  // A place's windows stay in the L1 cache while its panels pass.
  auto locatePanel = [&](Index number) {
    return filters.offset + (number % panels * kPlaces + number / panels) *
                                (channels * panelWidth);
  };
  b.loop(panels * kPlaces, [&](Index number) {
    Index place = number / panels;
    MicrokernelCall{.lhs = windows.buffer,
                    .rowStarts = rowStarts,
                    .lhsOffset = windows.locate(place, 0, 0),
                    .rows = count,
                    .runs = 1,
                    .runLength = channels,
                    .panel = filters.buffer,
                    .panelOffset = locatePanel(number),
                    .panelWidth = panelWidth,
                    .nextPanelOffset = locatePanel(number + 1),
                    .result = products.buffer,
                    .resultOffset =
                        products.locate(place, 0, number % panels * panelWidth),
                    .resultStride = products.rowLength,
                    .columns = panelWidth}
        .emit(b);
  });
}

Value Winograd::transformBack(Emitter &b, const Stage &tile,
                              const Matrices &products) const {
  const View &output = tile.getOutput();
  Indices patches = countPatches(tile);
  int64_t width = b.getWidth();
  Index count = tile.sizes[features];
  // A probe is 0 for as long as all that was added to it is finite, and then
  // NaN.
  auto transformPatch = [&](Index row, ValueRange start) {
    Indices patch = delinearize(row, patches);
    auto locate = [&](unsigned side, int64_t step) {
      Index pixel = patch[side] * kPatchSide + step;
      if (step > 0 && !tile.sizes[rows + side].isMultipleOf(kPatchSide))
        pixel = min(pixel, tile.sizes[rows + side] - 1);
      return pixel * output.strides[rows + side];
    };
    return b.loop(
        0, count, width, start, [&](Index feature, ValueRange probe) -> Values {
          SmallVector<Term> terms;
          for (int64_t place : llvm::seq(kPlaces))
            terms.emplace_back(b,
                               loadVector(b, products.buffer,
                                          products.locate(place, row, feature),
                                          1, {width, width}));
          SmallVector<Term> results =
              transformSquare(terms, kWindowSide, transformProducts);
          // A result past the edge goes first, to a place that a real one
          // overwrites.
          Lanes lanes =
              b.getLanes(width, Emitter::getExtent(count, width, feature));
          for (int64_t place :
               llvm::reverse(llvm::seq(kPatchSide * kPatchSide)))
            storeVector(b, results[place], output.buffer,
                        output.offset + feature * output.strides[features] +
                            locate(0, place / kPatchSide) +
                            locate(1, place % kPatchSide),
                        output.strides[features], lanes);
          Term sum = (results[0] + results[1]) + (results[2] + results[3]);
          return {Term(b, probe[0]) + sum * 0.0};
        });
  };
  Value zeros = makeConstant(b, VectorType::get(width, element), 0);
  Term probe(b, b.loop(0, product(patches), 1, zeros, transformPatch)[0]);
  return vector::ReductionOp::create(b, vector::CombiningKind::AND,
                                     Value(probe.eq(0)));
}

void Winograd::emit(Emitter &b, const Stage &tile) const {
  Index patches = product(countPatches(tile));
  Matrices windows(b, element, patches, channels);
  Matrices products(b, element, patches,
                    roundUp(tile.sizes[features], panelWidth));
  transformImage(b, tile, windows);
  multiply(b, tile, windows, products);
  b.branch(!Term(b, transformBack(b, tile, products)), [&] {
    Stage direct = tile;
    direct.inputs.pop_back();
    reduceAlongLanes(b, direct, direct.sizes.size() - 1,
                     SmallVector<int64_t>(direct.parallelCount, 1));
  });
}

} // namespace tenon::cpu
