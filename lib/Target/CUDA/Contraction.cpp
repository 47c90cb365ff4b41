// Matmuls and convolutions. A block streams tiles of both operands
// through shared memory, several steps ahead of its arithmetic. The results
// pass through shared memory too, so that the epilogue sees rows of vectors
// whatever the layout of the registers.

#include "Patch.h"
#include "Schedules.h"
#include "TileMatmul.h"
#include "WarpgroupMatmul.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kSmallTile = 64, kLargeTile = 128;
/// A matmul with at most so many rows is bound by reading its right operand. It
/// gets tiles this high, with long steps that keep many bytes in flight.
static constexpr int64_t kFlatTile = 16;
/// Large tiles are used if there are about enough for each multiprocessor.
static constexpr int64_t kMinLargeTiles = 96;
static constexpr int64_t kBandTiles = 8;

static unsigned getFirstRowLoop(const Stage &matmul) {
  return matmul.parallelCount - 1 -
         getRowLoopCount(ArrayRef(matmul.inputs[matmul.getFactor(1)].strides)
                             .take_front(matmul.parallelCount));
}

bool suitsTiles(ArrayRef<Stage> stages, unsigned sharedCount) {
  const Stage &matmul = stages.front();
  if (!matmul.contraction || matmul.parallelCount != sharedCount ||
      matmul.getReductionSizes().empty())
    return false;
  ArrayRef<Index> matrix =
      matmul.getParallelSizes().drop_front(getFirstRowLoop(matmul));
  return matrix.size() > 1 && estimate(matrix.drop_back()) >= 2 &&
         estimate(matrix) >= 256;
}

namespace {
class ContractionSchedule {
public:
  ContractionSchedule(Emitter &b, ArrayRef<Stage> stages);
  void emit();

private:
  ArrayRef<Index> getBatchSizes() const {
    return ArrayRef(stage.sizes).take_front(firstRowLoop);
  }
  void chooseTiles();
  void packRhs();
  Values multiply(const OperandTile &left, const OperandTile &right,
                  const TileMatmul &matmul);
  /// Has the threads that hold accumulators `store` them in shared memory, and
  /// run the epilogue on them.
  void finishTile(const Indices &batch, Index firstRow, Index firstColumn,
                  function_ref<void(const Memory &, int64_t)> store);
  void emitEpilogue(const Memory &results, int64_t pitch, const Indices &batch,
                    Index firstRow, Index firstColumn);

  Emitter &b;
  ArrayRef<Stage> stages;
  const Stage &stage;
  unsigned firstRowLoop, columnLoop;
  Matrix lhs, rhs;
  bool usesTensorCores, usesWarpgroups = false;
  int64_t height = kSmallTile, width = kSmallTile;
  Pipeline pipeline{};
};
} // namespace

ContractionSchedule::ContractionSchedule(Emitter &b, ArrayRef<Stage> stages)
    : b(b), stages(stages), stage(stages.front()),
      firstRowLoop(getFirstRowLoop(stage)), columnLoop(stage.parallelCount - 1),
      lhs(stage, 0, firstRowLoop, columnLoop),
      rhs(stage, 1, columnLoop, columnLoop + 1) {
  Type element = lhs.view.getElementType(),
       accumulator = stage.getOutput().getElementType();
  usesTensorCores = b.chip.isAmpereOrNewer() && accumulator.isF32() &&
                    element == rhs.view.getElementType() &&
                    (element.isF16() || element.isBF16() ||
                     (element.isF32() &&
                      (stage.contraction == kernel::Contraction::Convolution
                           ? b.tf32.convolutions
                           : b.tf32.matmuls)));
  chooseTiles();
}

void ContractionSchedule::chooseTiles() {
  // A dynamic size of a matmul is more often large than one elsewhere.
  auto guess = [](ArrayRef<Index> sizes) {
    return product(sizes).getConstant().value_or(16 * kTypicalSize);
  };
  int64_t rows = guess(lhs.lineSizes), columns = guess(rhs.lineSizes);
  bool isLarge =
      b.chip.isAmpereOrNewer() && stage.getOutput().getElementType().isF32() &&
      std::min(rows, columns) > kSmallTile &&
      double(estimate(getBatchSizes())) * double(rows) * double(columns) >=
          kMinLargeTiles * kLargeTile * kLargeTile;
  usesWarpgroups = b.chip.hasWarpgroups() && usesTensorCores && isLarge &&
                   columns > kLargeTile &&
                   WarpgroupMatmul::canRead(lhs, getBatchSizes()) &&
                   WarpgroupMatmul::canRead(rhs, getBatchSizes());
  if (usesWarpgroups) {
    height = WarpgroupMatmul::kRows;
    width = WarpgroupMatmul::kColumns;
    pipeline.threads = WarpgroupMatmul::kConsumers;
    return;
  }
  pipeline.threads =
      usesTensorCores ? MmaMatmul::kThreads : FmaMatmul::kThreads;
  auto [narrowest, widest] =
      std::minmax({getByteSize(lhs.view.getElementType()),
                   getByteSize(rhs.view.getElementType())});
  if (rows <= kFlatTile) {
    height = kFlatTile;
    bool hasLongSteps =
        b.chip.isAmpereOrNewer() && estimate(lhs.reductionSizes) * widest > 128;
    pipeline.stepLength = (hasLongSteps ? 256 : 128) / widest;
    pipeline.stages = 4;
    return;
  }
  if (isLarge)
    height = width = kLargeTile;
  // Two blocks fit on a multiprocessor of an A100, and of an H100.
  bool hasLongSteps = isLarge && b.chip.sharedBytes > 128 << 10;
  pipeline.stepLength = (hasLongSteps ? 128 : 64) / narrowest;
  pipeline.stages = hasLongSteps ? 3 : 4;
  if (!usesTensorCores)
    pipeline.stepLength =
        std::min<int64_t>(pipeline.stepLength, hasLongSteps ? 32 : 16);
}

/// Copies an operand with no adjacent elements, such as a convolution's weight,
/// to a buffer that has them.
void ContractionSchedule::packRhs() {
  if (!rhs.getAlignmentTerms().empty() || estimate(lhs.lineSizes) <= height ||
      !llvm::all_of(ArrayRef(rhs.view.strides).drop_back(),
                    [](Index stride) { return stride.is(0); }))
    return;
  Indices sizes = rhs.lineSizes, strides = rhs.lineStrides;
  sizes.append(rhs.reductionSizes);
  strides.append(rhs.reductionStrides);
  Value buffer = b.allocateGlobal(rhs.view.getElementType(), product(sizes));
  Indices dense = getDenseStrides(sizes);
  emitGroups(b,
             Stage::copy(sizes, {rhs.view.buffer, rhs.view.offset, strides},
                         {buffer, 0, dense}),
             sizes.size());
  rhs.view.buffer = buffer;
  rhs.view.offset = 0;
  rhs.view.strides.back() = rhs.lineStrides.back() = dense.front();
  rhs.reductionStrides.assign(dense.begin() + 1, dense.end());
}

Values ContractionSchedule::multiply(const OperandTile &left,
                                     const OperandTile &right,
                                     const TileMatmul &matmul) {
  Index steps = ceilDiv(product(lhs.reductionSizes), pipeline.stepLength);
  // Each step has a group of copies, if only an empty one.
  auto fetch = [&](Index step) {
    b.branch(b.isLess(step, steps), [&] {
      left.fetch(step);
      right.fetch(step);
    });
    if (b.chip.isAmpereOrNewer())
      NVVM::CpAsyncCommitGroupOp::create(b);
  };
  int64_t ahead = pipeline.stages - 1;
  b.loop(ahead, fetch);
  Values zeros(height * width / pipeline.threads,
               makeConstant(b, stage.getOutput().getElementType(), 0));
  return b.loop(0, steps, 1, zeros, [&](Index step, ValueRange accumulators) {
    if (b.chip.isAmpereOrNewer())
      NVVM::CpAsyncWaitGroupOp::create(b, ahead - 1);
    // All copies of this step have landed, and the last step's tiles are free.
    b.barrier();
    fetch(step + ahead);
    return matmul.multiply(step, accumulators);
  });
}

void ContractionSchedule::emitEpilogue(const Memory &results, int64_t pitch,
                                       const Indices &batch, Index firstRow,
                                       Index firstColumn) {
  int64_t length = std::min<int64_t>(chooseLength(stages, columnLoop), 8),
          across = width / length;
  int64_t run = std::min(length, results.getVectorWidth());
  Index thread = b.getThread(), column = thread % across * length;
  Index rows = Emitter::getExtent(product(lhs.lineSizes), height, firstRow);
  Index columns = Emitter::getExtent(rhs.lineSizes.back(), width, firstColumn);
  b.branch(columns.is(width) ? b.getTrue() : b.isLess(column, columns), [&] {
    b.loop(
        thread / across, rows, pipeline.threads / across, {},
        [&](Index row, ValueRange) {
          Indices point = batch;
          point.append(delinearize(firstRow + row, lhs.lineSizes));
          point.push_back(firstColumn + column);
          Registers registers;
          for (const Stage &each : stages) {
            b.setLoc(each.body->getParentOp()->getLoc());
            Patch patch(b, each, point, {{columnLoop, length}});
            Values values =
                &each == &stage ? Values() : patch.evaluate(registers);
            while (int64_t(values.size()) < length)
              values.append(b.load(
                  results, row * pitch + column + int64_t(values.size()), run));
            if (!isLocal(each.getOutput()))
              patch.store(each.getOutput(), values);
            registers[each.getOutput().buffer] = values;
          }
          return Values();
        });
  });
}

void ContractionSchedule::finishTile(
    const Indices &batch, Index firstRow, Index firstColumn,
    function_ref<void(const Memory &, int64_t)> store) {
  Value hasResults =
      usesWarpgroups ? b.isLess(b.getThread(), pipeline.threads) : b.getTrue();
  b.barrier();
  b.freeShared();
  int64_t pitch = width + 8;
  Memory results =
      b.allocateShared(stage.getOutput().getElementType(), height * pitch);
  b.branch(hasResults, [&] { store(results, pitch); });
  b.barrier();
  b.branch(hasResults,
           [&] { emitEpilogue(results, pitch, batch, firstRow, firstColumn); });
}

/// The row and the column of a tile. Tiles go down each band of rows before
/// they go across it, so that the blocks that run together share both operands
/// in the L2 cache.
static std::pair<Index, Index> locateTile(Index number, Index rows,
                                          Index columns) {
  Index perBand = max(columns, 1) * kBandTiles;
  Index first = number / perBand * kBandTiles, within = number % perBand;
  Index height = LoopBuilder::getExtent(rows, kBandTiles, first);
  return {first + within % height, within / height};
}

void ContractionSchedule::emit() {
  packRhs();
  std::optional<WarpgroupMatmul> warpgroups;
  if (usesWarpgroups)
    warpgroups.emplace(b, lhs, rhs, getBatchSizes());
  Indices counts(getBatchSizes());
  Index rowTiles = ceilDiv(product(lhs.lineSizes), height),
        columnTiles = ceilDiv(rhs.lineSizes.back(), width);
  counts.push_back(rowTiles * columnTiles);
  int64_t threads = warpgroups ? WarpgroupMatmul::kThreads : pipeline.threads;
  b.launch(product(counts), threads, isNarrow(stages), [&] {
    Indices batch = delinearize(b.getBlock(), counts);
    auto [row, column] =
        locateTile(batch.pop_back_val(), rowTiles, columnTiles);
    Index firstRow = row * height, firstColumn = column * width;
    auto finish = [&](auto &matmul, const Values &accumulators) {
      finishTile(batch, firstRow, firstColumn,
                 [&](const Memory &tile, int64_t pitch) {
                   matmul.store(accumulators, tile, pitch);
                 });
    };
    if (warpgroups)
      return finish(*warpgroups,
                    warpgroups->multiply(batch, firstRow, firstColumn));
    OperandTile left(b, lhs, batch, firstRow, height, pipeline),
        right(b, rhs, batch, firstColumn, width, pipeline);
    FmaMatmul fma(b, left, right, pipeline);
    MmaMatmul mma(b, left, right, pipeline);
    const TileMatmul &matmul =
        usesTensorCores ? static_cast<TileMatmul &>(mma) : fma;
    finish(matmul, multiply(left, right, matmul));
  });
}

void emitContraction(Emitter &b, ArrayRef<Stage> stages) {
  ContractionSchedule(b, stages).emit();
}

} // namespace tenon::cuda
