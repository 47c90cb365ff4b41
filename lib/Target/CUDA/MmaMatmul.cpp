// One `mma.sync` multiplies 16 rows by 8 columns, over 32 bytes of K. A
// lane holds a word of each quarter of 8 lines by 16 bytes: that of line
// `lane / 4`, and word `lane % 4`. It holds the results likewise, in pairs.

#include "TileMatmul.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kRows = 16, kColumns = 8, kResults = 4;

static int64_t getFragmentK(const OperandTile &tile) {
  return 2 * tile.shared.getVectorWidth();
}

static Values unpack(Emitter &b, Value aggregate) {
  return llvm::map_to_vector<4>(
      llvm::seq(kResults), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(b, aggregate, index);
      });
}

static Type getAggregateType(Type element) {
  return LLVM::LLVMStructType::getLiteral(element.getContext(),
                                          SmallVector<Type>(kResults, element));
}

Index MmaMatmul::getFirstLine(const OperandTile &tile) const {
  Index warp = b.getThread() / kWarpSize;
  return (&tile == &lhs ? warp / 2 : warp % 2) * (tile.lines / 2);
}

/// The four quarters of 16 lines: both halves of the lines, for each half of
/// K.
Values MmaMatmul::loadFragment(const OperandTile &tile, Index step, Index line,
                               int64_t k) const {
  Index lane = b.getThread() % kWarpSize;
  Type element = tile.shared.element;
  int64_t half = getFragmentK(tile) / 2;
  if (element.isF32())
    return llvm::map_to_vector<4>(
        llvm::seq<int64_t>(4), [&](int64_t quarter) -> Value {
          Index position = tile.locate(step, line + lane / 4 + quarter % 2 * 8,
                                       lane % 4 + (k + quarter / 2 * half));
          return NVVM::ConvertFloatToTF32Op::create(
              b, b.getI32Type(), b.load(tile.shared, position).front(),
              NVVM::FPRoundingMode::RNA);
        });

  // Eight lanes each name the 16-byte runs of one quarter.
  Index quarter = lane / 8, run = lane % 8;
  Index position =
      tile.locate(step, line + quarter % 2 * 8 + (tile.isKMajor ? run : 0),
                  k + quarter / 2 * half + (tile.isKMajor ? 0 : run));
  Values words =
      unpack(b, NVVM::LdMatrixOp::create(
                    b, getAggregateType(b.getI32Type()),
                    b.getAddress(tile.shared, position), 4,
                    tile.isKMajor ? NVVM::MMALayout::row : NVVM::MMALayout::col,
                    NVVM::LdStMatrixShapeAttr::get(b.getContext(), 8, 8),
                    NVVM::LdStMatrixEltType::B16));
  if (element.isF16())
    for (Value &word : words)
      word = LLVM::BitcastOp::create(b, VectorType::get(2, element), word);
  return words;
}

Values MmaMatmul::multiplyFragments(ValueRange left, ValueRange right,
                                    ValueRange accumulators) const {
  Type element = lhs.shared.element;
  NVVM::MMATypes type = element.isF16()    ? NVVM::MMATypes::f16
                        : element.isBF16() ? NVVM::MMATypes::bf16
                                           : NVVM::MMATypes::tf32;
  return unpack(b, NVVM::MmaOp::create(
                       b, getAggregateType(b.getF32Type()), left, right,
                       accumulators,
                       ArrayRef<int64_t>{kRows, kColumns, getFragmentK(lhs)},
                       std::nullopt, std::nullopt, std::array{type, type},
                       std::array{NVVM::MMALayout::row, NVVM::MMALayout::col}));
}

Values MmaMatmul::multiply(Index step, ValueRange accumulators) const {
  Values result(accumulators);
  for (int64_t k = 0; k < pipeline.stepLength; k += getFragmentK(lhs)) {
    auto loadAll = [&](const OperandTile &tile) {
      SmallVector<Values> fragments;
      Index first = getFirstLine(tile);
      for (int64_t line = 0; line < tile.lines / 2; line += kRows)
        fragments.push_back(loadFragment(tile, step, first + line, k));
      return fragments;
    };
    SmallVector<Values> rows = loadAll(lhs), columns = loadAll(rhs);
    Value *next = result.begin();
    for (const Values &left : rows)
      for (const Values &pair : columns)
        for (int half : {0, 1})
          next =
              llvm::copy(multiplyFragments(left, {pair[half], pair[half + 2]},
                                           ArrayRef(next, kResults)),
                         next);
  }
  return result;
}

void MmaMatmul::store(ValueRange accumulators, const Memory &tile,
                      int64_t pitch) const {
  Index lane = b.getThread() % kWarpSize;
  Index first =
      (getFirstLine(lhs) + lane / 4) * pitch + getFirstLine(rhs) + lane % 4 * 2;
  int64_t across = rhs.lines / 2 / kColumns;
  for (int64_t pair = 0; 2 * pair < int64_t(accumulators.size()); ++pair) {
    int64_t fragment = pair / 2, row = fragment / across * kRows + pair % 2 * 8;
    b.store(tile, first + (row * pitch + fragment % across * kColumns),
            accumulators.slice(2 * pair, 2));
  }
}

} // namespace tenon::cuda
