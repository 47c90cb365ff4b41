// Matmuls and convolutions. A block streams tiles of both operands
// through shared memory, several steps ahead of its arithmetic. The results
// pass through shared memory too, so that the epilogue sees rows of vectors
// whatever the layout of the registers.

#include "Patch.h"
#include "Schedules.h"
#include "TileMatmul.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kSmallTile = 64, kLargeTile = 128;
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
  Value packRhs();
  Values multiply(const OperandTile &left, const OperandTile &right,
                  const TileMatmul &matmul);
  void emitEpilogue(const Memory &results, int64_t pitch, const Indices &batch,
                    Index firstRow, Index firstColumn);

  Emitter &b;
  ArrayRef<Stage> stages;
  const Stage &stage;
  unsigned firstRowLoop, columnLoop;
  Matrix lhs, rhs;
  bool usesTensorCores;
  int64_t side;
  Pipeline pipeline;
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
  // A dynamic size of a matmul is more often large than one elsewhere.
  auto guess = [](ArrayRef<Index> sizes) {
    return product(sizes).getConstant().value_or(16 * kTypicalSize);
  };
  int64_t rows = guess(lhs.lineSizes), columns = guess(rhs.lineSizes);
  bool isLarge =
      b.chip.isAmpereOrNewer() && accumulator.isF32() &&
      std::min(rows, columns) > kSmallTile &&
      double(estimate(ArrayRef(stage.sizes).take_front(firstRowLoop))) *
              double(rows) * double(columns) >=
          kMinLargeTiles * kLargeTile * kLargeTile;
  side = isLarge ? kLargeTile : kSmallTile;
  // Two blocks fit on a multiprocessor of an A100, and of an H100.
  bool hasLongSteps = isLarge && b.chip.sharedBytes > 128 << 10;
  int64_t bytes =
      std::min(getByteSize(element), getByteSize(rhs.view.getElementType()));
  pipeline = {usesTensorCores ? MmaMatmul::kThreads : FmaMatmul::kThreads,
              (hasLongSteps ? 128 : 64) / bytes, hasLongSteps ? 3 : 4};
  if (!usesTensorCores)
    pipeline.stepLength =
        std::min<int64_t>(pipeline.stepLength, hasLongSteps ? 32 : 16);
}

/// Copies an operand with no adjacent elements, such as a convolution's weight,
/// to a buffer that has them. Returns that, or null.
Value ContractionSchedule::packRhs() {
  if (!rhs.getAlignmentTerms().empty() || estimate(lhs.lineSizes) <= side ||
      !llvm::all_of(ArrayRef(rhs.view.strides).drop_back(),
                    [](Index stride) { return stride.is(0); }))
    return {};
  Indices sizes = rhs.lineSizes, strides = rhs.lineStrides;
  sizes.append(rhs.reductionSizes);
  strides.append(rhs.reductionStrides);
  auto buffer = kernel::BufferOp::create(b, rhs.view.getElementType(),
                                         product(sizes).fold(b));
  b.placeInGlobalMemory(buffer);
  Indices dense = getDenseStrides(sizes);
  emitGroups(b,
             Stage::copy(sizes, {rhs.view.buffer, rhs.view.offset, strides},
                         {buffer, 0, dense}),
             sizes.size());
  rhs.view.buffer = buffer;
  rhs.view.offset = 0;
  rhs.view.strides.back() = rhs.lineStrides.back() = dense.front();
  rhs.reductionStrides.assign(dense.begin() + 1, dense.end());
  return buffer;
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
  Values zeros(side * side / pipeline.threads,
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
          across = side / length;
  int64_t width = std::min(length, results.getVectorWidth());
  Index thread = b.getThread(), column = thread % across * length;
  Index rows = Emitter::getExtent(product(lhs.lineSizes), side, firstRow);
  Index columns = Emitter::getExtent(rhs.lineSizes.back(), side, firstColumn);
  b.branch(columns.is(side) ? b.getTrue() : b.isLess(column, columns), [&] {
    b.loop(thread / across, rows, pipeline.threads / across, {},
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
                     results, row * pitch + column + int64_t(values.size()),
                     width));
               if (!isLocal(each.getOutput()))
                 patch.store(each.getOutput(), values);
               registers[each.getOutput().buffer] = values;
             }
             return Values();
           });
  });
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
  Value packed = packRhs();
  Indices counts(ArrayRef(stage.sizes).take_front(firstRowLoop));
  Index rowTiles = ceilDiv(product(lhs.lineSizes), side),
        columnTiles = ceilDiv(rhs.lineSizes.back(), side);
  counts.push_back(rowTiles * columnTiles);
  b.launch(product(counts), pipeline.threads, isNarrow(stages), [&] {
    Indices batch = delinearize(b.getBlock(), counts);
    auto [row, column] =
        locateTile(batch.pop_back_val(), rowTiles, columnTiles);
    Index firstRow = row * side, firstColumn = column * side;
    OperandTile left(b, lhs, batch, firstRow, side, pipeline),
        right(b, rhs, batch, firstColumn, side, pipeline);
    FmaMatmul fma(b, left, right, pipeline);
    MmaMatmul mma(b, left, right, pipeline);
    const TileMatmul &matmul =
        usesTensorCores ? static_cast<TileMatmul &>(mma) : fma;
    Values accumulators = multiply(left, right, matmul);

    b.barrier();
    b.freeShared();
    int64_t pitch = side + 8;
    Memory results =
        b.allocateShared(stage.getOutput().getElementType(), side * pitch);
    matmul.store(accumulators, results, pitch);
    b.barrier();
    emitEpilogue(results, pitch, batch, firstRow, firstColumn);
  });
  if (packed)
    memref::DeallocOp::create(b, packed);
}

void emitContraction(Emitter &b, ArrayRef<Stage> stages) {
  ContractionSchedule(b, stages).emit();
}

} // namespace tenon::cuda
