// Elementwise work and reductions. The members of a group share out the inner
// loops of each stage. They are adjacent threads where memory runs along an
// inner loop, as in a softmax, and lie far apart where it runs along a shared
// one, as in a sum of columns. Without inner loops a group is one thread.

#include "Patch.h"
#include "Schedules.h"

#include "mlir/IR/IRMapping.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kThreads = 256, kMaxThreads = 512;
/// About as many threads as keep a large GPU's memory busy.
static constexpr int64_t kBusyThreads = 128 << 10;
/// So few inner iterations stay with one thread.
static constexpr int64_t kShortRow = 32;
/// The most terms of one running total.
static constexpr int64_t kMaxTerms = 256;
/// More would leave room for too few blocks.
static constexpr int64_t kMaxLocalBytes = 32 << 10;
/// The patches that a warp covers along each side of a transposition.
static constexpr int64_t kWarpAlong = 8, kWarpAcross = kWarpSize / kWarpAlong;

/// The loop along which most bytes are adjacent.
static std::optional<unsigned> findVectorLoop(const Stage &stage) {
  std::optional<unsigned> best;
  int64_t most = -1;
  for (auto [loop, size] : llvm::enumerate(stage.sizes)) {
    int64_t score = 0;
    for (const View &view : stage.inputs)
      score +=
          view.strides[loop].is(1) ? 2 * getByteSize(view.getElementType()) : 0;
    if (stage.output.strides[loop].is(1))
      score +=
          1 +
          (stage.combiner ? 0 : 2 * getByteSize(stage.output.getElementType()));
    if (score >= most && !size.is(1))
      std::tie(best, most) = std::pair(loop, score);
  }
  return best;
}

namespace {
/// The patches of some loops, numbered so that the first side runs fastest.
struct Space {
  SmallVector<unsigned> loops;
  Indices counts, lengths;
  Sides sides;
  /// The numbers of those that it covers.
  Index first = 0, count;

  Space(const Stage &stage, unsigned begin, unsigned end, const Sides &sides);
  /// Its patches are along the stage's vector loop, if that is among them.
  static Space ofVectors(const Stage &stage, unsigned begin, unsigned end);

  void place(Indices &point, ArrayRef<Index> position) const {
    for (auto [loop, index, length] : llvm::zip_equal(loops, position, lengths))
      point[loop] = index * length;
  }
};

class GroupSchedule {
public:
  GroupSchedule(Emitter &b, ArrayRef<Stage> stages, unsigned sharedCount);
  void emit();

private:
  Index floorToPowerOfTwo(Index value, int64_t most);
  Sides chooseSharedSides(unsigned loop) const;
  Space chooseLayout();
  Indices getSlotCounts() const;
  void findPoint(Index slot);
  void placeLocal(size_t index, Index slot);

  /// The member's share of `space`, or all of it.
  Values share(const Space &space, Indices base, bool isShared,
               ValueRange carried,
               function_ref<Values(const Indices &, ValueRange)> body);
  Value combine(const Stage &stage, Value lhs, Value rhs);
  Values combineMembers(const Stage &stage, Values totals);
  Values compute(const Stage &stage, const Indices &at, bool isShared);
  void emitStage(size_t index);

  Emitter &b;
  SmallVector<Stage, 0> stages;
  unsigned sharedCount;
  bool alongRows = false;
  int64_t threads = kThreads;
  Index members = 1;
  Space shared;

  /// In the kernel. A group past the end repeats a point, and stores nothing.
  Index thread, member, memberStride;
  Indices point;
  Value isActive;
  Registers registers;
};
} // namespace

Space::Space(const Stage &stage, unsigned begin, unsigned end,
             const Sides &sides)
    : sides(sides) {
  auto add = [&](Side side) {
    loops.push_back(side.loop);
    lengths.push_back(side.length);
    counts.push_back(ceilDiv(stage.sizes[side.loop], side.length));
  };
  for (unsigned loop = begin; loop < end; ++loop)
    if (llvm::none_of(sides, [&](Side side) { return side.loop == loop; }))
      add({loop, 1});
  llvm::for_each(llvm::reverse(sides), add);
  count = product(counts);
}

Space Space::ofVectors(const Stage &stage, unsigned begin, unsigned end) {
  std::optional<unsigned> loop = findVectorLoop(stage);
  if (!loop || *loop < begin || *loop >= end)
    return {stage, begin, end, {}};
  return {stage, begin, end, {{*loop, chooseLength(stage, *loop)}}};
}

GroupSchedule::GroupSchedule(Emitter &b, ArrayRef<Stage> stages,
                             unsigned sharedCount)
    : b(b), stages(stages), sharedCount(sharedCount), shared(chooseLayout()) {}

Index GroupSchedule::floorToPowerOfTwo(Index value, int64_t most) {
  Index result = 1;
  for (int64_t power = 2; power <= most; power *= 2)
    result = select(b, b.isLess(value, power), result, power);
  return result;
}

/// A second side follows a view that lies across `loop`, so that both that and
/// the others are accessed in vectors.
Sides GroupSchedule::chooseSharedSides(unsigned loop) const {
  Side along{loop, chooseLength(stages, loop)};
  auto isLong = [&](unsigned each) {
    return estimate(stages[0].sizes[each]) >= 8;
  };
  if (!isLong(loop) || llvm::any_of(stages, [&](const Stage &stage) {
        return stage.sizes.size() > sharedCount;
      }))
    return {along};
  for (const Stage &stage : stages)
    for (const View &view :
         llvm::concat<const View>(stage.inputs, ArrayRef(stage.output)))
      for (unsigned across = 0; across < sharedCount; ++across)
        if (across != loop && isLong(across) && view.strides[across].is(1) &&
            !view.strides[loop].is(0) && !view.strides[loop].is(1))
          return {{loop, std::min<int64_t>(along.length, 4)},
                  {across, std::min<int64_t>(chooseLength(stages, across), 4)}};
  return {along};
}

Space GroupSchedule::chooseLayout() {
  auto getInner = [&](const Stage &stage) {
    return ArrayRef(stage.sizes).drop_front(sharedCount);
  };
  const Stage &heaviest =
      *llvm::max_element(stages, [&](const Stage &lhs, const Stage &rhs) {
        return estimate(getInner(lhs)) < estimate(getInner(rhs));
      });
  std::optional<unsigned> loop = findVectorLoop(heaviest);
  alongRows = loop >= sharedCount;
  Space space(heaviest, 0, sharedCount,
              loop && !alongRows ? chooseSharedSides(*loop) : Sides());
  Index inner = product(getInner(heaviest));
  Index toFill = kBusyThreads / max(space.count, 1);
  if (!alongRows) {
    if (!inner.is(1))
      members =
          floorToPowerOfTwo(min(toFill, inner / 8), kThreads / kWarpAlong);
    return space;
  }
  // A warp for a short row, and four patches for each thread of a long one.
  Index patches =
      Space::ofVectors(heaviest, sharedCount, heaviest.sizes.size()).count;
  Index wanted = max(min(2 * patches - 1, kWarpSize), patches / 4);
  if (toFill.getConstant() || !patches.getConstant())
    wanted = max(wanted, min(patches, toFill));
  wanted = select(b, b.isLess(kShortRow, inner), wanted, 1);
  members =
      floorToPowerOfTwo(wanted, wanted.getConstant() ? kMaxThreads : kThreads);
  threads = std::max(kThreads, members.getConstant().value_or(0));
  return space;
}

/// With two sides, the patches of a warp are a rectangle.
Indices GroupSchedule::getSlotCounts() const {
  Indices counts = shared.counts;
  if (shared.sides.size() == 2) {
    Index along = counts.pop_back_val(), across = counts.pop_back_val();
    counts.append({ceilDiv(across, kWarpAcross), ceilDiv(along, kWarpAlong),
                   kWarpAcross, kWarpAlong});
  }
  return counts;
}

void GroupSchedule::findPoint(Index slot) {
  Indices counts = getSlotCounts();
  Index total = product(counts), slots = threads / members;
  Index number = b.getBlock() * slots + slot;
  isActive = b.getTrue();
  if (!slots.getConstant() || !total.isMultipleOf(estimate(slots))) {
    isActive = b.isLess(number, total);
    number = min(number, total - 1);
  }
  Indices position = delinearize(number, counts);
  if (shared.sides.size() == 2) {
    Indices parts(ArrayRef(position).take_back(4));
    position.pop_back_n(4);
    position.append(
        {parts[0] * kWarpAcross + parts[2], parts[1] * kWarpAlong + parts[3]});
    for (size_t side = position.size() - 2; side < position.size(); ++side) {
      isActive =
          b.both(isActive, b.isLess(position[side], shared.counts[side]));
      position[side] = min(position[side], shared.counts[side] - 1);
    }
  }
  point.resize(sharedCount);
  shared.place(point, position);
}

/// A local buffer with inner loops goes to shared memory if it fits, and else
/// stays whole in the GPU's.
void GroupSchedule::placeLocal(size_t index, Index slot) {
  View output = stages[index].output;
  Index block =
      product(stages[index].getParallelSizes().drop_front(sharedCount));
  std::optional<int64_t> count = (block * (threads / members)).getConstant();
  Type element = output.getElementType();
  if (!alongRows || !count ||
      b.getSharedInUse() + *count * getByteSize(element) > kMaxLocalBytes)
    return b.placeInGlobalMemory(
        output.buffer.getDefiningOp<kernel::BufferOp>());
  b.bind(output.buffer, b.allocateShared(element, *count));
  for (Stage &stage : stages) {
    for (View &view :
         llvm::concat<View>(stage.inputs, MutableArrayRef(stage.output))) {
      if (view.buffer != output.buffer)
        continue;
      view.offset = slot * block;
      std::fill_n(view.strides.begin(), sharedCount, 0);
    }
  }
}

Values
GroupSchedule::share(const Space &space, Indices base, bool isShared,
                     ValueRange carried,
                     function_ref<Values(const Indices &, ValueRange)> body) {
  Index first = isShared ? member : 0, step = isShared ? members : 1,
        count = space.count;
  auto visit = [&](Index number, ValueRange values) {
    space.place(base, delinearize(space.first + number, space.counts));
    return body(base, values);
  };
  if (!step.getConstant() || !count.isMultipleOf(estimate(step)))
    return b.loop(first, count, step, carried, visit);
  // All threads take as many turns, which lets LLVM unroll them.
  return b.loop(0, count / step, 1, carried,
                [&](Index turn, ValueRange values) {
                  return visit(turn * step + first, values);
                });
}

Value GroupSchedule::combine(const Stage &stage, Value lhs, Value rhs) {
  Operation *op = b.clone(*stage.combiner);
  op->setOperands({lhs, rhs});
  return op->getResult(0);
}

/// Each member ends with the totals of all: those in its warp through shuffles,
/// and those in other warps through shared memory.
Values GroupSchedule::combineMembers(const Stage &stage, Values totals) {
  Index span = memberStride * members;
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2) {
    Value pairsMembers =
        b.both(b.isLess(memberStride, bit + 1), b.isLess(bit, span));
    totals = b.choose(
        pairsMembers,
        [&] {
          return llvm::map_to_vector<4>(totals, [&](Value total) {
            return combine(stage, total, b.shuffle(total, bit));
          });
        },
        [&] { return totals; });
  }
  Index step = max(memberStride, kWarpSize), parts = span / step;
  return b.choose(
      b.isLess(1, parts),
      [&] {
        Memory memory = b.allocateShared(totals.front().getType(),
                                         threads * int64_t(totals.size()));
        for (auto [lane, total] : llvm::enumerate(totals))
          b.store(memory, thread + int64_t(lane) * threads, total);
        b.barrier();
        Index first = thread - thread / step % parts * step;
        Values identities(totals.size(),
                          arith::ConstantOp::create(b, stage.identity));
        return b.loop(
            0, parts, 1, identities, [&](Index part, ValueRange sofar) {
              Values next;
              for (auto [lane, total] : llvm::enumerate(sofar))
                next.push_back(
                    combine(stage, total,
                            b.load(memory, first + part * step +
                                               int64_t(lane) * threads)
                                .front()));
              return next;
            });
      },
      [&] { return totals; });
}

/// The stage's results for the shared patch at a point of its parallel loops.
/// `isShared` says that all members work on that.
Values GroupSchedule::compute(const Stage &stage, const Indices &at,
                              bool isShared) {
  if (!stage.combiner)
    return Patch(b, stage, at, shared.sides).evaluate(registers);
  unsigned begin = stage.parallelCount, end = stage.sizes.size();
  Space space = alongRows ? Space::ofVectors(stage, begin, end)
                          : Space(stage, begin, end, {});
  const Sides &sides = alongRows ? space.sides : shared.sides;
  Value identity = arith::ConstantOp::create(b, stage.identity);
  Values identities(Patch::countLanes(sides), identity);
  auto accumulate = [&](const Space &part) {
    return share(part, at, isShared, identities,
                 [&](const Indices &inner, ValueRange sofar) {
                   Patch patch(b, stage, inner, sides);
                   Values terms = patch.evaluate(registers);
                   for (auto [lane, term] : llvm::enumerate(terms))
                     term = combine(
                         stage, sofar[lane],
                         b.createOrFold<arith::SelectOp>(
                             patch.isReal(int64_t(lane)), term, identity));
                   return terms;
                 });
  };
  // Each stretch of a long sum starts afresh, which keeps its rounding error
  // small.
  Index stretch = (isShared ? members : 1) * kMaxTerms, count = space.count;
  Values totals =
      b.loop(0, ceilDiv(count, stretch), 1, identities,
             [&](Index number, ValueRange sofar) {
               space.first = number * stretch;
               space.count = Emitter::getExtent(count, stretch, space.first);
               Values own = accumulate(space);
               for (auto [total, before] : llvm::zip(own, sofar))
                 total =
                     before == identity ? total : combine(stage, before, total);
               return own;
             });
  for (size_t half = totals.size() / 2; alongRows && half > 0; half /= 2) {
    for (size_t lane = 0; lane < half; ++lane)
      totals[lane] = combine(stage, totals[lane], totals[lane + half]);
    totals.truncate(half);
  }
  return isShared ? combineMembers(stage, totals) : totals;
}

void GroupSchedule::emitStage(size_t index) {
  const Stage &stage = stages[index];
  Indices base = point;
  base.resize(stage.sizes.size());
  auto storeOnce = [&](const Indices &at, ValueRange values) {
    b.branch(members.is(1) ? isActive : b.both(isActive, b.isLess(member, 1)),
             [&] { Patch(b, stage, at, shared.sides).store(values); });
  };
  if (stage.parallelCount == sharedCount) {
    Values values = compute(stage, base, /*isShared=*/true);
    if (!isLocal(stage))
      storeOnce(base, values);
    registers[stage.output.buffer] = values;
    return;
  }

  bool usesVectors = alongRows && !stage.combiner;
  Space space = usesVectors
                    ? Space::ofVectors(stage, sharedCount, stage.parallelCount)
                    : Space(stage, sharedCount, stage.parallelCount, {});
  if (stage.combiner && !members.is(1) &&
      findVectorLoop(stage) >= stage.parallelCount &&
      estimate(stage.getReductionSizes()) > kShortRow) {
    // The group takes one result after another.
    share(space, base, /*isShared=*/false, {},
          [&](const Indices &at, ValueRange) {
            storeOnce(at, compute(stage, at, /*isShared=*/true));
            b.barrier();
            return Values();
          });
    return;
  }
  b.branch(isActive, [&] {
    share(space, base, /*isShared=*/true, {},
          [&](const Indices &at, ValueRange) {
            Patch patch(b, stage, at, usesVectors ? space.sides : shared.sides);
            patch.store(stage.combiner ? compute(stage, at, /*isShared=*/false)
                                       : patch.evaluate(registers));
            return Values();
          });
  });
  bool isReadLater = llvm::any_of(
      llvm::drop_begin(stages, index + 1), [&](const Stage &later) {
        return llvm::any_of(later.inputs, [&](const View &input) {
          return input.buffer == stage.output.buffer;
        });
      });
  if (isReadLater && !members.is(1))
    b.barrier();
}

void GroupSchedule::emit() {
  Index slots = threads / members;
  b.launch(ceilDiv(product(getSlotCounts()), slots), threads, isNarrow(stages),
           [&] {
             thread = b.getThread();
             memberStride = alongRows ? 1 : slots;
             member = members.is(1) ? 0
                      : alongRows   ? thread % members
                                    : thread / slots;
             Index slot = alongRows ? thread / members : thread % slots;
             findPoint(slot);
             // An idle group reads locals that it never stored.
             b.restrictChecks(isActive);
             for (auto [index, stage] : llvm::enumerate(stages)) {
               if (stage.body)
                 b.setLoc(stage.body->getParentOp()->getLoc());
               if (isLocal(stage) && stage.parallelCount > sharedCount)
                 placeLocal(index, slot);
               emitStage(index);
             }
           });
}

void emitGroups(Emitter &b, ArrayRef<Stage> stages, unsigned sharedCount) {
  GroupSchedule(b, stages, sharedCount).emit();
}

} // namespace tenon::cuda
