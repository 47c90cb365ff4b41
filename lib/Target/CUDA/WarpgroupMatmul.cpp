#include "WarpgroupMatmul.h"

#include "Fragments.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

/// A tile is a row of square boxes, and a step along K is one box long.
static constexpr int64_t kBoxSide = runtime::kTensorMapBoxSide;
static constexpr int64_t kRingSlots = 4;
static constexpr int64_t kWarpgroupSize = 4 * kWarpSize, kWarpgroupRows = 64;
static constexpr int64_t kElementBytes = 2;

/// The dimensions of the batch that the matrix does not broadcast along.
static SmallVector<size_t> getBatchDims(const Matrix &matrix, size_t count) {
  return llvm::filter_to_vector(llvm::seq(count), [&](size_t dim) {
    return !matrix.view.strides[dim].is(0);
  });
}

static Index getOuterStride(const Matrix &matrix) {
  return (matrix.isKMajor() ? matrix.lineStrides : matrix.reductionStrides)
      .back();
}

bool WarpgroupMatmul::canRead(const Matrix &matrix, ArrayRef<Index> batch) {
  Type element = matrix.view.getElementType();
  if ((!element.isF16() && !element.isBF16()) || matrix.lineSizes.size() != 1 ||
      matrix.reductionSizes.size() != 1 || matrix.getAlignmentTerms().empty() ||
      getOuterStride(matrix).is(0))
    return false;
  Indices aligned{matrix.view.offset, getOuterStride(matrix)};
  for (size_t dim : getBatchDims(matrix, batch.size())) {
    // A dynamic stride may be 0, which TMA does not take.
    if (!matrix.view.strides[dim].getConstant())
      return false;
    aligned.push_back(matrix.view.strides[dim]);
  }
  return aligned.size() <= runtime::kMaxTensorMapRank &&
         getOuterStride(matrix).getConstant() &&
         llvm::all_of(aligned, [](Index term) {
           return term.isMultipleOf(kVectorBytes / kElementBytes);
         });
}

WarpgroupMatmul::WarpgroupMatmul(Emitter &b, const Matrix &lhs,
                                 const Matrix &rhs, ArrayRef<Index> batch)
    : b(b), lhs{lhs, kRows, encodeMap(lhs, batch), {}},
      rhs{rhs, kColumns, encodeMap(rhs, batch), {}} {}

/// In the order of a tensor map's dimensions.
static Indices arrange(const Matrix &matrix, ArrayRef<Index> batch, Index line,
                       Index k) {
  Indices all = matrix.isKMajor() ? Indices{k, line} : Indices{line, k};
  for (size_t dim : llvm::reverse(getBatchDims(matrix, batch.size())))
    all.push_back(batch[dim]);
  return all;
}

Value WarpgroupMatmul::encodeMap(const Matrix &matrix, ArrayRef<Index> batch) {
  auto pointer = b.getType<LLVM::LLVMPointerType>();
  auto allocate = [&](Type element, size_t count, unsigned alignment) -> Value {
    return LLVM::AllocaOp::create(
        b, pointer, LLVM::LLVMArrayType::get(element, count),
        makeConstant(b, b.getI64Type(), 1), alignment);
  };
  auto makeArray = [&](ArrayRef<Index> values,
                       function_ref<Index(Index)> adjust) {
    Memory array{allocate(b.getI64Type(), values.size(), 8), b.getIndexType()};
    for (auto [index, value] : llvm::enumerate(values))
      b.store(array, int64_t(index), adjust(value).get(b));
    return array.pointer;
  };
  Indices sizes = arrange(matrix, batch, matrix.lineSizes[0],
                          matrix.reductionSizes[0]),
          strides = arrange(
              matrix, ArrayRef(matrix.view.strides).take_front(batch.size()),
              matrix.lineStrides[0], matrix.reductionStrides[0]);
  Value map = allocate(b.getI8Type(), runtime::kTensorMapBytes,
                       runtime::kTensorMapAlignment);
  Value data = b.getAddress(
      {b.getPointer(matrix.view.buffer), matrix.view.getElementType()},
      matrix.view.offset);
  // The driver refuses a size of 0, for which no copy is made.
  Value sizeArray = makeArray(sizes, [](Index size) { return max(size, 1); });
  Value strideArray =
      makeArray(ArrayRef(strides).drop_front(),
                [](Index stride) { return stride * kElementBytes; });
  callRuntime(
      b, b.symbols, "tenonCudaEncodeTensorMap",
      {map, data, Index(int64_t(sizes.size())).get(b), sizeArray, strideArray});
  return map;
}

static Value toWord(Emitter &b, Index index) {
  return b.createOrFold<arith::IndexCastOp>(b.getI32Type(), index.get(b));
}

void WarpgroupMatmul::await(const Memory &barriers, Index step) {
  Value barrier = b.getAddress(barriers, step % kRingSlots),
        parity = toWord(b, step / kRingSlots % 2);
  scf::WhileOp::create(
      b, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        Term isDone(b, NVVM::MBarrierTryWaitOp::create(
                           b, b.getI1Type(), barrier, parity, Value()));
        scf::ConditionOp::create(b, !isDone, ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });
}

void WarpgroupMatmul::copyTile(const Operand &operand, ArrayRef<Index> batch,
                               Index firstLine, Index step) {
  Type cluster = LLVM::LLVMPointerType::get(
      b.getContext(), unsigned(NVVM::NVVMMemorySpace::SharedCluster));
  Index slot = step % kRingSlots;
  for (int64_t line = 0; line < operand.lines; line += kBoxSide) {
    Value box = LLVM::AddrSpaceCastOp::create(
        b, cluster,
        b.getAddress(operand.ring, (slot * operand.lines + line) * kBoxSide));
    auto corner = llvm::map_to_vector(
        arrange(operand.matrix, batch, firstLine + line, step * kBoxSide),
        [&](Index index) { return toWord(b, index); });
    NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
        b, box, operand.map, corner, b.getAddress(full, slot), ValueRange(),
        Value(), Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/false,
        NVVM::CTAGroupKindAttr(), Value());
  }
}

/// The PTX ISA's "matrix descriptor" has an address and two strides, in units
/// of 16 bytes. The leading one goes from a box to the next, and matters only
/// where lines are adjacent. The other goes from 8 rows of a box to the next 8.
Value WarpgroupMatmul::describe(const Operand &operand, Index step, Index line,
                                int64_t k) {
  constexpr int64_t boxBytes = kBoxSide * kBoxSide * kElementBytes;
  constexpr int64_t swizzles128Bytes = int64_t(1) << 62, addressMask = 0x3ffff;
  constexpr int64_t layout =
      boxBytes / 16 << 16 | kSwizzleBytes / 16 << 32 | swizzles128Bytes;
  Index position = (step % kRingSlots * operand.lines + line) * kBoxSide +
                   (operand.matrix.isKMajor() ? k : k * kBoxSide);
  Term address(b, LLVM::PtrToIntOp::create(
                      b, b.getI64Type(), b.getAddress(operand.ring, position)));
  return (address & addressMask) >> 4 | address.likeBits(layout);
}

Values WarpgroupMatmul::multiplyStep(Index step, ValueRange accumulators) {
  Value all = LLVM::PoisonOp::create(
      b, LLVM::LLVMStructType::getLiteral(
             b.getContext(), llvm::to_vector(accumulators.getTypes())));
  for (auto [index, each] : llvm::enumerate(accumulators))
    all = LLVM::InsertValueOp::create(b, all, each, int64_t(index));
  Type element = lhs.ring.element;
  auto type = element.isF16() ? NVVM::WGMMATypes::f16 : NVVM::WGMMATypes::bf16;
  auto getLayout = [](bool isRowMajor) {
    return isRowMajor ? NVVM::MMALayout::row : NVVM::MMALayout::col;
  };
  int64_t length = getFragmentK(element);
  Index firstRow = b.getThread() / kWarpgroupSize * kWarpgroupRows;
  NVVM::WgmmaFenceAlignedOp::create(b);
  for (int64_t k = 0; k < kBoxSide; k += length) {
    Value rows = describe(lhs, step, firstRow, k),
          columns = describe(rhs, step, 0, k);
    all = NVVM::WgmmaMmaAsyncOp::create(
        b, all.getType(), all, rows, columns,
        NVVM::MMAShapeAttr::get(b.getContext(), kWarpgroupRows, kColumns,
                                int(length)),
        type, type, NVVM::WGMMATypes::f32, NVVM::WGMMAScaleOut::one,
        NVVM::WGMMAScaleIn::one, NVVM::WGMMAScaleIn::one,
        getLayout(lhs.matrix.isKMajor()), getLayout(!rhs.matrix.isKMajor()),
        NVVM::MMAIntOverflowAttr());
  }
  NVVM::WgmmaGroupSyncAlignedOp::create(b);
  return llvm::map_to_vector<4>(
      llvm::seq(int64_t(accumulators.size())), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, all, index);
      });
}

Values WarpgroupMatmul::multiply(ArrayRef<Index> batch, Index firstRow,
                                 Index firstColumn) {
  for (Operand *operand : {&lhs, &rhs})
    operand->ring = b.allocateShared(operand->matrix.view.getElementType(),
                                     kRingSlots * operand->lines * kBoxSide);
  full = b.allocateShared(b.getI64Type(), kRingSlots);
  empty = b.allocateShared(b.getI64Type(), kRingSlots);
  Index thread = b.getThread(),
        steps = ceilDiv(lhs.matrix.reductionSizes[0], kBoxSide);
  Value leadsWarp = b.isMultiple(thread, kWarpSize);
  b.branch(b.isLess(thread, kRingSlots), [&] {
    NVVM::MBarrierInitOp::create(b, b.getAddress(full, thread), toWord(b, 1),
                                 Value());
    NVVM::MBarrierInitOp::create(b, b.getAddress(empty, thread),
                                 toWord(b, kConsumers / kWarpSize), Value());
    NVVM::FenceMbarrierInitOp::create(b);
  });
  b.barrier();

  Values zeros(kRows * kColumns / kConsumers,
               makeConstant(b, b.getF32Type(), 0));
  auto produce = [&] {
    b.loop(steps, [&](Index step) {
      b.branch(b.isLess(kRingSlots - 1, step),
               [&] { await(empty, step - kRingSlots); });
      b.branch(leadsWarp, [&] {
        NVVM::MBarrierArriveExpectTxOp::create(
            b, Type(), b.getAddress(full, step % kRingSlots),
            toWord(b, (kRows + kColumns) * kBoxSide * kElementBytes),
            NVVM::MemScopeKind::CTA, /*relaxed=*/false, Value());
        copyTile(lhs, batch, firstRow, step);
        copyTile(rhs, batch, firstColumn, step);
      });
    });
    return zeros;
  };
  auto consume = [&] {
    Values sums = b.loop(0, steps, 1, zeros, [&](Index step, ValueRange sofar) {
      await(full, step);
      Values next = multiplyStep(step, sofar);
      // This step runs on, and the one before it has read its slot.
      NVVM::WgmmaWaitGroupSyncOp::create(b, 1);
      b.branch(b.both(leadsWarp, b.isLess(0, step)), [&] {
        NVVM::MBarrierArriveOp::create(
            b, Type(), b.getAddress(empty, (step - 1) % kRingSlots), Value());
      });
      return next;
    });
    NVVM::WgmmaWaitGroupSyncOp::create(b, 0);
    return sums;
  };
  return b.choose(b.isLess(thread, kConsumers), consume, produce);
}

void WarpgroupMatmul::store(ValueRange accumulators, const Memory &tile,
                            int64_t pitch) {
  storeFragments(b, accumulators, kColumns, tile, pitch,
                 b.getThread() / kWarpSize * kFragmentRows * pitch);
}

} // namespace tenon::cuda
