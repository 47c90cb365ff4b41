#include "Fragments.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static Values unpack(Emitter &b, Value aggregate) {
  return llvm::map_to_vector<4>(
      llvm::seq(kFragmentResults), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, aggregate, index);
      });
}

static Type getAggregateType(Type element) {
  return LLVM::LLVMStructType::getLiteral(
      element.getContext(), SmallVector<Type>(kFragmentResults, element));
}

Values loadFragment(Emitter &b, const OperandTile &tile, Index step, Index line,
                    int64_t k, bool isTransposed) {
  bool isKMajor = tile.isKMajor != isTransposed;
  auto locate = [&](Index ownLine, Index ownK) {
    return isTransposed ? tile.locate(step, ownK, ownLine)
                        : tile.locate(step, ownLine, ownK);
  };
  Index lane = b.getThread() % kWarpSize;
  Type element = tile.shared.element;
  int64_t half = getFragmentK(element) / 2;
  if (element.isF32())
    return llvm::map_to_vector<4>(
        llvm::seq<int64_t>(4), [&](int64_t quarter) -> Value {
          Index position = locate(line + lane / 4 + quarter % 2 * 8,
                                  lane % 4 + (k + quarter / 2 * half));
          return NVVM::ConvertFloatToTF32Op::create(
              b, b.getI32Type(), b.load(tile.shared, position).front(),
              NVVM::FPRoundingMode::RNA);
        });

  // Eight lanes each name the 16-byte runs of one quarter.
  Index quarter = lane / 8, run = lane % 8;
  Index position = locate(line + quarter % 2 * 8 + (isKMajor ? run : 0),
                          k + quarter / 2 * half + (isKMajor ? 0 : run));
  Values words =
      unpack(b, NVVM::LdMatrixOp::create(
                    b, getAggregateType(b.getI32Type()),
                    b.getAddress(tile.shared, position), 4,
                    isKMajor ? NVVM::MMALayout::row : NVVM::MMALayout::col,
                    NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
                    NVVM::LdStMatrixEltType::B16));
  if (element.isF16())
    for (Value &word : words)
      word = LLVM::BitcastOp::create(b, VectorType::get(2, element), word);
  return words;
}

Value packWord(Emitter &b, Type element, Value low, Value high) {
  Value pair = LLVM::PoisonOp::create(b, VectorType::get(2, element));
  for (auto [lane, value] : llvm::enumerate(std::array{low, high}))
    pair = LLVM::InsertElementOp::create(
        b, pair, arith::TruncFOp::create(b, element, value),
        makeConstant(b, b.getI32Type(), double(lane)));
  return element.isF16() ? pair
                         : LLVM::BitcastOp::create(b, b.getI32Type(), pair);
}

void multiplyFragments(Emitter &b, Type element, ValueRange rows,
                       ValueRange columns,
                       MutableArrayRef<Value> accumulators) {
  NVVM::MMATypes type = element.isF16()    ? NVVM::MMATypes::f16
                        : element.isBF16() ? NVVM::MMATypes::bf16
                                           : NVVM::MMATypes::tf32;
  for (int64_t half : {0, 1}) {
    MutableArrayRef<Value> own =
        accumulators.slice(half * kFragmentResults, kFragmentResults);
    Value sums = NVVM::MmaOp::create(
        b, getAggregateType(b.getF32Type()), rows,
        ValueRange{columns[half], columns[half + 2]}, ArrayRef<Value>(own),
        ArrayRef<int64_t>{kFragmentRows, kFragmentColumns,
                          getFragmentK(element)},
        std::nullopt, std::nullopt, std::array{type, type},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    llvm::copy(unpack(b, sums), own.begin());
  }
}

void storeFragments(Emitter &b, ValueRange accumulators, int64_t columns,
                    const Memory &tile, int64_t pitch, Index corner) {
  Index lane = b.getThread() % kWarpSize;
  Index first = corner + lane / 4 * pitch + lane % 4 * 2;
  int64_t across = columns / kFragmentColumns;
  for (int64_t pair = 0; 2 * pair < int64_t(accumulators.size()); ++pair) {
    int64_t fragment = pair / 2,
            row = fragment / across * kFragmentRows + pair % 2 * 8;
    b.store(tile, first + (row * pitch + fragment % across * kFragmentColumns),
            accumulators.slice(2 * pair, 2));
  }
}

} // namespace tenon::cuda
