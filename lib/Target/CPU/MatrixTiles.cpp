// The microkernel for Intel's AMX. A block of 32 by 32 totals takes four of the
// eight tile registers, and each operand two.

#include "Microkernel.h"
#include "Vectorizer.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cpu {

/// Each register is set up to hold so many rows of 64 bytes.
static constexpr int64_t kHalf = kMatrixBlock / 2;
static constexpr int64_t kFirstLhs = 4, kFirstRhs = 6;

namespace {
class MatrixKernel {
public:
  MatrixKernel(Emitter &b, const PanelProduct &product)
      : b(b), product(product),
        spill(allocate(b.getF32Type(), kMatrixBlock * kMatrixBlock)) {}

  void emit();

private:
  void call(StringRef name, ArrayRef<int64_t> registers, ValueRange rest = {});
  Value allocate(Type element, int64_t count);
  Value toWord(Index index) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), index.get(b));
  }
  Value offset(Value pointer, Type element, Index count) {
    return LLVM::GEPOp::create(b, pointer.getType(), element, pointer,
                               toWord(count));
  }
  void load(int64_t tile, Value buffer, Index position, Index stride);
  void configure();
  void multiply(Index firstRow);
  void store(Index firstRow, Index rows);

  Emitter &b;
  const PanelProduct &product;
  /// The totals on their way from the registers to the result.
  Value spill;
};
} // namespace

void MatrixKernel::call(StringRef name, ArrayRef<int64_t> registers,
                        ValueRange rest) {
  auto operands = llvm::map_to_vector(registers, [&](int64_t tile) -> Value {
    return makeConstant(b, b.getI8Type(), double(tile));
  });
  llvm::append_range(operands, rest);
  LLVM::CallIntrinsicOp::create(b, b.getStringAttr("llvm.x86." + name),
                                operands);
}

Value MatrixKernel::allocate(Type element, int64_t count) {
  return LLVM::AllocaOp::create(b, b.getType<LLVM::LLVMPointerType>(), element,
                                toWord(count), kBufferAlignment);
}

void MatrixKernel::load(int64_t tile, Value buffer, Index position,
                        Index stride) {
  Index base(
      b, memref::ExtractAlignedPointerAsIndexOp::create(b, buffer).getResult());
  Value address = LLVM::IntToPtrOp::create(
      b, b.getType<LLVM::LLVMPointerType>(), toWord(base + position * 2));
  call("tileloadd64", tile, {address, toWord(stride * 2)});
}

/// Byte 0 is the palette. The registers' widths are 16-bit from byte 16 on, and
/// their heights 8-bit from byte 48 on.
void MatrixKernel::configure() {
  std::array<int8_t, 64> bytes{1};
  for (size_t tile = 0; tile < 8; ++tile) {
    bytes[16 + 2 * tile] = 64;
    bytes[48 + tile] = kHalf;
  }
  Value memory = allocate(b.getI8Type(), bytes.size());
  auto type = VectorType::get(bytes.size(), b.getI8Type());
  LLVM::StoreOp::create(b,
                        arith::ConstantOp::create(
                            b, DenseElementsAttr::get(type, ArrayRef(bytes))),
                        memory);
  callRuntime(b, b.symbols, "tenonRequireMatrixTiles", {});
  call("ldtilecfg", {}, memory);
}

void MatrixKernel::multiply(Index firstRow) {
  for (int64_t tile = 0; tile < kFirstLhs; ++tile)
    call("tilezero", tile);
  b.loop(product.runLength / kMatrixBlock, [&](Index step) {
    Index depth = step * kMatrixBlock;
    for (int64_t half : {0, 1}) {
      load(kFirstLhs + half, product.lhs,
           product.lhsOffset + (firstRow + half * kHalf) * product.runStride +
               depth,
           product.runStride);
      load(kFirstRhs + half, product.panel,
           product.panelOffset + depth * kMatrixBlock + half * 2 * kHalf,
           2 * kMatrixBlock);
    }
    for (int64_t tile = 0; tile < kFirstLhs; ++tile)
      call("tdpbf16ps", {tile, kFirstLhs + tile / 2, kFirstRhs + tile % 2});
  });
  for (int64_t tile = 0; tile < kFirstLhs; ++tile)
    call("tilestored64", tile,
         {offset(spill, b.getF32Type(),
                 (tile / 2 * kMatrixBlock + tile % 2) * kHalf),
          toWord(4 * kMatrixBlock)});
}

void MatrixKernel::store(Index firstRow, Index rows) {
  b.loop(rows, [&](Index row) {
    b.vectors(product.columns, kHalf, [&](Index column, const Lanes &lanes) {
      Value totals = LLVM::LoadOp::create(
          b, VectorType::get(lanes.width, b.getF32Type()),
          offset(spill, b.getF32Type(), row * kMatrixBlock + column),
          /*alignment=*/4);
      storeVector(b, totals, product.result,
                  product.resultOffset +
                      (firstRow + row) * product.resultStride + column,
                  1, lanes);
    });
  });
}

void MatrixKernel::emit() {
  configure();
  b.blocks(product.rows, kMatrixBlock, [&](Index firstRow, Index rows) {
    multiply(firstRow);
    store(firstRow, rows);
  });
  call("tilerelease", {});
}

void emitMatrixKernel(Emitter &b, const PanelProduct &product) {
  MatrixKernel(b, product).emit();
}

} // namespace tenon::cpu
