// A bitonic network. Each of its steps is one elementwise kernel, so it is
// parallel on every target, at the price of n log^2 n comparisons.

#include "Expansions.h"

using namespace mlir;

namespace tenon {

/// Each place meets the one whose position differs in the bits of `mask`, if
/// there is one, and the lower place keeps the earlier element.
static Value exchange(LinalgBuilder &b, structured::ArgsortOp op,
                      const Planes &input, Value order, Term mask) {
  Planes positions{{order}, input.sizes, b.getI64Type()};
  auto step = [&](ValueRange own) -> Parts {
    Indices point = b.getLoopIndices(input.getRank());
    Index &along = point[op.getDim()];
    Term place(b, along.get(b)), partner = place ^ mask;
    partner = (partner < Term(b, input.sizes[op.getDim()].get(b)))
                  .choose(partner, place);
    along = Index(b, Value(partner));
    Term mine(b, own[0]), theirs(b, b.extract(positions, point)[0]);
    auto read = [&](Term position) {
      along = Index(
          b, Value(position.convert<arith::IndexCastOp>(b.getIndexType())));
      return Term(b, b.extract(input, point)[0]);
    };
    Term x = read(mine), y = read(theirs);
    Term isEarlier = (x < y) | (x.eq(y) & (mine < theirs));
    return {(isEarlier ^ (place < partner)).choose(theirs, mine)};
  };
  Input own{order, b.getLoops(0, input.getRank())};
  return b.map(input.sizes, positions.dtype, own, step).parts[0];
}

Value expand(LinalgBuilder &b, structured::ArgsortOp op) {
  Planes input{
      {op.getInput()}, toIndices(b, op.getSizes()), getDtype(op.getInput())};
  Index length = input.sizes[op.getDim()], rounds;
  for (int64_t power = 1; power < kMaxElements; power *= 2)
    rounds = rounds + min(max(length - power, 0), 1);
  Parts order =
      b.map(input.sizes, b.getI64Type(), {}, [&](ValueRange) -> Parts {
         return {arith::IndexCastOp::create(
             b, b.getI64Type(), b.getLoopIndex(op.getDim()).get(b))};
       }).parts;
  if (rounds.is(0) || product(input.sizes).is(0))
    return order[0];

  // A round merges sorted runs: first each with the next one mirrored, and then
  // halves.
  return b.loops(
      rounds, {}, order, [&](ArrayRef<Index> round, ValueRange runs) {
        return b.loops(
            round[0] + 1, {}, runs,
            [&](ArrayRef<Index> step, ValueRange sofar) -> Parts {
              Term bit = Term(b, Index(1).get(b))
                         << Term(b, (round[0] - step[0]).get(b));
              return {exchange(
                  b, op, input, sofar[0],
                  Term(b, step[0].get(b)).eq(0).choose(bit + bit - 1, bit))};
            });
      })[0];
}

} // namespace tenon
