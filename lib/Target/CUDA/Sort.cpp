// Stable sorts of rows. A block sorts 1,024 keys in shared memory with a
// bitonic network: several short rows, or one run of a long row. Further
// launches merge pairs of runs, each key by a binary search for its rank in the
// other run. A top-k keeps only the first k keys of each run, so its merges
// shrink by half each time.

#include "Schedules.h"

#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kRunBits = 10, kRunLength = 1 << kRunBits;
static constexpr int64_t kMergeThreads = 256;

namespace {
/// Sorted keys, and their positions in their row.
struct Runs {
  Memory keys, positions;
};

class SortSchedule {
public:
  SortSchedule(Emitter &b, kernel::SortOp op)
      : b(b), op(op), keyType(getElementTypeOrSelf(op.getKeys())),
        rows(b, op.getRows()), length(b, op.getLength()), end(b, op.getEnd()) {}
  void emit();

private:
  /// The least power of two that is at least `value`, as an exponent.
  Index getCeilLog2(Index value);
  Index getPowerOfTwo(Index exponent);
  /// Sorts each `1 << bits` slots of shared memory by key, and then by index.
  void runNetwork(const Memory &keys, const Memory &indices, Index bits);
  /// `target` needs no keys if each row is one run.
  void sortRuns(const Runs &target);
  /// How many of the `count` keys from `first` on come before `key`. There are
  /// under `1 << bits` of them.
  Index findRank(const Memory &keys, Index first, Index count, Index bits,
                 Term key, Value yieldsToEquals);
  void mergeRuns(const Runs &source, const Runs &target, Index runLength);

  Emitter &b;
  kernel::SortOp op;
  Type keyType;
  Index rows, length, end;
};
} // namespace

Index SortSchedule::getCeilLog2(Index value) {
  Index below = max(value, 1) - 1;
  if (std::optional<int64_t> known = below.getConstant())
    return llvm::bit_width(uint64_t(*known));
  Term zeros = Term(b, below.get(b))
                   .convert<arith::IndexCastOp>(b.getI64Type())
                   .apply<math::CountLeadingZerosOp>();
  return 64 -
         Index(b, Value(zeros.convert<arith::IndexCastOp>(b.getIndexType())));
}

Index SortSchedule::getPowerOfTwo(Index exponent) {
  return {b, b.createOrFold<arith::ShLIOp>(Index(1).get(b), exponent.get(b))};
}

void SortSchedule::runNetwork(const Memory &keys, const Memory &indices,
                              Index bits) {
  auto narrow = [&](Index index) {
    return Term(b, index.get(b)).convert<arith::IndexCastOp>(b.getI32Type());
  };
  auto widen = [&](Term slot) {
    return Index(b, Value(slot.convert<arith::IndexCastOp>(b.getIndexType())));
  };
  Term thread = narrow(b.getThread()), one = thread.like(1);
  b.loop(bits, [&](Index level) {
    b.loop(level + 1, [&](Index round) {
      Term distance = one << narrow(level - round);
      Term first = thread * 2 - (thread & (distance - 1));
      // Groups rise and fall in turn, so that two make a bitonic sequence. The
      // last level's rise.
      Term falls =
          (first & ((one << narrow(bits)) - 1) & (one << narrow(level + 1)))
              .ne(0);
      Index low = widen(first), high = widen(first + distance);
      b.barrier();
      Term lowKey(b, b.load(keys, low)[0]), highKey(b, b.load(keys, high)[0]),
          lowIndex(b, b.load(indices, low)[0]),
          highIndex(b, b.load(indices, high)[0]);
      Term isGreater =
          lowKey.eq(highKey).choose(lowIndex > highIndex, lowKey > highKey);
      b.branch(isGreater ^ falls, [&] {
        b.store(keys, low, Value(highKey));
        b.store(keys, high, Value(lowKey));
        b.store(indices, low, Value(highIndex));
        b.store(indices, high, Value(lowIndex));
      });
    });
  });
  b.barrier();
}

void SortSchedule::sortRuns(const Runs &target) {
  constexpr int64_t threads = kRunLength / 2;
  Index bits = min(getCeilLog2(length), kRunBits), span = getPowerOfTwo(bits);
  // Each row has a whole number of spans of slots.
  Index padded = roundUp(length, span);
  b.launch(
      ceilDiv(rows * padded, kRunLength), threads, /*isNarrow=*/false, [&] {
        Memory keys = b.allocateShared(keyType, kRunLength),
               indices = b.allocateShared(b.getI32Type(), kRunLength);
        auto forEachSlot =
            [&](function_ref<void(Index, Index, Index, Value)> body) {
              for (int64_t half : {0, 1}) {
                Index slot = b.getThread() + half * threads,
                      number = b.getBlock() * kRunLength + slot;
                Index row = number / padded, place = number % padded;
                body(slot, row * length, place,
                     b.both(b.isLess(row, rows), b.isLess(place, length)));
              }
            };
        // Padding has the greatest key and a later index, so it stays at the
        // end.
        forEachSlot([&](Index slot, Index row, Index place, Value isInside) {
          auto load = [&] {
            return b.load(b.getMemory(op.getKeys()),
                          Index(b, op.getOffset()) + row + place);
          };
          auto pad = [&]() -> Values {
            return {arith::ConstantIntOp::create(
                b, keyType, llvm::maxIntN(keyType.getIntOrFloatBitWidth()))};
          };
          b.store(keys, slot, b.choose(isInside, load, pad));
          b.store(indices, slot,
                  b.createOrFold<arith::IndexCastOp>(b.getI32Type(),
                                                     (slot % span).get(b)));
        });
        runNetwork(keys, indices, bits);
        forEachSlot([&](Index slot, Index row, Index place, Value isInside) {
          b.branch(b.both(isInside, b.isLess(slot % span, end)), [&] {
            Index index(b, b.createOrFold<arith::IndexCastOp>(
                               b.getIndexType(), b.load(indices, slot)[0]));
            b.store(target.positions, row + place,
                    b.createOrFold<arith::IndexCastOp>(
                        b.getI64Type(), (place - slot % span + index).get(b)));
            if (target.keys.pointer)
              b.branch(b.isLess(kRunLength, length), [&] {
                b.store(target.keys, row + place, b.load(keys, slot));
              });
          });
        });
      });
}

Index SortSchedule::findRank(const Memory &keys, Index first, Index count,
                             Index bits, Term key, Value yieldsToEquals) {
  auto probe = [&](Index round, ValueRange sofar) {
    Index next = Index(b, sofar[0]) + getPowerOfTwo(bits - 1 - round);
    auto compareKeys = [&]() -> Values {
      Term other(b, b.load(keys, first + next - 1)[0]);
      return {other.eq(key)
                  .choose(Term(b, yieldsToEquals), other < key)
                  .choose(Term(b, next.get(b)), Term(b, sofar[0]))};
    };
    return b.choose(
        b.isLess(count, next), [&] { return Values(sofar); }, compareKeys);
  };
  return {b, b.loop(0, bits, 1, Index(0).get(b), probe)[0]};
}

void SortSchedule::mergeRuns(const Runs &source, const Runs &target,
                             Index runLength) {
  Index kept = min(runLength, end), bits = getCeilLog2(kept + 1);
  Indices counts{rows, ceilDiv(length, runLength), kept};
  Index total = product(counts);
  b.launch(
      ceilDiv(total, kMergeThreads), kMergeThreads, /*isNarrow=*/false, [&] {
        Index number = b.getBlock() * kMergeThreads + b.getThread();
        Indices point = delinearize(number, counts);
        Index row = point[0] * length, run = point[1],
              own = run * runLength + point[2];
        b.branch(b.both(b.isLess(number, total), b.isLess(own, length)), [&] {
          Index pair = run / 2 * 2 * runLength,
                other = pair + (1 - run % 2) * runLength;
          Term key(b, b.load(source.keys, row + own)[0]);
          Index place = point[2] + findRank(source.keys, row + other,
                                            min(length - other, kept), bits,
                                            key, b.isLess(0, run % 2));
          b.branch(b.isLess(place, end), [&] {
            b.store(target.keys, row + pair + place, Value(key));
            b.store(target.positions, row + pair + place,
                    b.load(source.positions, row + own));
          });
        });
      });
}

void SortSchedule::emit() {
  if (rows.is(0) || length.is(0) || end.is(0))
    return;
  Index merges = getCeilLog2(ceilDiv(length, kRunLength));
  Memory order{b.getPointer(op.getOrder()), b.getI64Type()};
  if (merges.is(0))
    return sortRuns({{}, order});
  Index count = select(b, b.isLess(0, merges), rows * length, 0);
  auto allocate = [&](Type element) {
    return Memory{b.getPointer(b.allocateGlobal(element, count)), element};
  };
  Runs last{allocate(keyType), order},
      spare{allocate(keyType), allocate(order.element)};
  // Merges go back and forth, and the last of them writes the order.
  auto getRuns = [&](Index mergesDone) {
    Value isLast = b.isMultiple(merges - mergesDone, 2);
    auto pick = [&](Memory Runs::*part) {
      return Memory{b.createOrFold<arith::SelectOp>(
                        isLast, (last.*part).pointer, (spare.*part).pointer),
                    (last.*part).element};
    };
    return Runs{pick(&Runs::keys), pick(&Runs::positions)};
  };
  sortRuns(getRuns(0));
  b.loop(merges, [&](Index done) {
    Runs source = getRuns(done), target = getRuns(done + 1);
    mergeRuns(source, target, getPowerOfTwo(done + kRunBits));
  });
}

void emitSort(Emitter &b, kernel::SortOp op) { SortSchedule(b, op).emit(); }

} // namespace tenon::cuda
