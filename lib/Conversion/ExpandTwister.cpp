// One serial loop extends the sequence, and the outputs are elementwise.

#include "Expansions.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Support/MersenneTwister.h"

using namespace mlir;

namespace tenon {

SmallVector<Value> expand(LinalgBuilder &b, structured::MersenneTwisterOp op) {
  using twister::kBlock;
  Type word = b.getI32Type();
  auto read = [&](Value vector, Index place) {
    return Term(b, tensor::ExtractOp::create(b, vector, place.get(b)));
  };
  auto countUsed = [&] {
    return Index(b, Value(read(op.getState(), kBlock)
                              .apply<arith::MinUIOp>(kBlock)
                              .convert<arith::IndexCastOp>(b.getIndexType())));
  };
  Index count(b, op.getSizes()[0]), taken = count * (op.getBelow() ? 2 : 1),
                                    added = roundUp(taken, kBlock);
  Parts start = b.map(added + kBlock, word, {}, [&](ValueRange) -> Parts {
                   return {read(op.getState(), min(b.getLoopIndex(0), kBlock))};
                 }).parts;
  auto extend = [&](ArrayRef<Index> at, ValueRange sofar) -> Parts {
    Term first = read(sofar[0], at[0]), second = read(sofar[0], at[0] + 1),
         middle = read(sofar[0], at[0] + twister::kMiddle);
    return {tensor::InsertOp::create(b, twister::twist(first, second, middle),
                                     sofar[0], (at[0] + kBlock).get(b))};
  };
  Value sequence = b.loops(added, {}, start, extend)[0];

  auto findState = [&](ValueRange) -> Parts {
    Index place = b.getLoopIndex(0), end = countUsed() + taken,
          base = max(end - 1, 0) / kBlock * kBlock;
    return {
        Term(b, compare(b, arith::CmpIPredicate::eq, place, kBlock))
            .choose(
                Term(b, (end - base).get(b)).convert<arith::IndexCastOp>(word),
                read(sequence, base + min(place, kBlock - 1)))};
  };
  auto findOutput = [&](ValueRange) -> Parts {
    auto output = [&](Index number) {
      return twister::temper(read(sequence, countUsed() + number));
    };
    Index place = b.getLoopIndex(0);
    if (!op.getBelow())
      return {output(place)};
    Term first = output(place * 2), second = output(place * 2 + 1);
    return {(twister::getFraction(twister::joinWords(first, second)) <
             Term(b, op.getBelow()))
                .convert<arith::ExtUIOp>(b.getI8Type())};
  };
  Value next = b.map({kBlock + 1}, word, {}, findState).parts[0];
  return {next,
          b.map(count, getElementTypeOrSelf(op.getResult()), {}, findOutput)
              .parts[0]};
}

} // namespace tenon
