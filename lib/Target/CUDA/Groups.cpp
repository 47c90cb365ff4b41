// Elementwise work and reductions. The members of a group share out the inner
// loops of each stage. They are adjacent threads where memory runs along an
// inner loop, as in a softmax, and lie far apart where it runs along a shared
// one, as in a sum of columns. Without inner loops a group is one thread.
//
// A list of accumulators holds those of one lane after those of another.

#include "Patch.h"
#include "Schedules.h"

#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr int64_t kThreads = 256, kMaxThreads = 512;
/// About as many threads as keep a large GPU's memory busy.
static constexpr int64_t kBusyThreads = 128 << 10;
/// A row of at most this many elements stays with one thread.
static constexpr int64_t kShortRow = 32;
/// The most terms that one accumulator sums.
static constexpr int64_t kMaxTerms = 256;
/// The most shared memory for local buffers. More would let too few blocks
/// share a multiprocessor.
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
    if (stage.getOutput().strides[loop].is(1))
      score += 1 + (stage.combiner
                        ? 0
                        : 2 * getByteSize(stage.getOutput().getElementType()));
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
  /// The range of patch numbers that the space covers.
  Index first = 0, count;

  Space(const Stage &stage, unsigned begin, unsigned end, const Sides &sides);
  /// A space whose patches lie along the stage's vector loop, if that is one of
  /// its loops.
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
  void placeLocal(const Stage &writer, const View &output, Index slot);

  /// Runs `body` on this member's share of `space` if `isShared`, and else on
  /// all of it.
  Values share(const Space &space, Indices base, bool isShared,
               ValueRange carried,
               function_ref<Values(const Indices &, ValueRange)> body);
  Values getIdentities(const Stage &stage, size_t lanes);
  Values combine(const Stage &stage, ValueRange lhs, ValueRange rhs);
  Values combineMembers(const Stage &stage, Values accumulators);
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
         llvm::concat<const View>(stage.inputs, stage.outputs))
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
  Index count = product(counts), slots = threads / members;
  Index number = b.getBlock() * slots + slot;
  isActive = b.getTrue();
  if (!slots.getConstant() || !count.isMultipleOf(estimate(slots))) {
    isActive = b.isLess(number, count);
    number = min(number, count - 1);
  }
  Indices position = delinearize(number, counts);
  if (shared.sides.size() == 2) {
    Indices parts(position.end() - 4, position.end());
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
void GroupSchedule::placeLocal(const Stage &writer, const View &output,
                               Index slot) {
  Index block = product(writer.getParallelSizes().drop_front(sharedCount));
  std::optional<int64_t> count = (block * (threads / members)).getConstant();
  Type element = output.getElementType();
  if (!alongRows || !count ||
      b.getSharedInUse() + *count * getByteSize(element) > kMaxLocalBytes)
    return b.placeInGlobalMemory(
        output.buffer.getDefiningOp<kernel::BufferOp>());
  b.bind(output.buffer, b.allocateShared(element, *count));
  for (Stage &stage : stages) {
    for (View &view : llvm::concat<View>(stage.inputs, stage.outputs)) {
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

/// The values for the output at `position`, from a list of accumulators.
static Values pickOutput(const Stage &stage, ValueRange values,
                         size_t position) {
  Values picked;
  for (; position < values.size(); position += stage.outputs.size())
    picked.push_back(values[position]);
  return picked;
}

Values GroupSchedule::getIdentities(const Stage &stage, size_t lanes) {
  Values once, all;
  for (TypedAttr identity : stage.identities)
    once.push_back(arith::ConstantOp::create(b, identity));
  while (lanes-- > 0)
    all.append(once);
  return all;
}

Values GroupSchedule::combine(const Stage &stage, ValueRange lhs,
                              ValueRange rhs) {
  Values merged;
  for (size_t count = stage.outputs.size(); merged.size() < lhs.size();) {
    Values arguments(lhs.slice(merged.size(), count));
    llvm::append_range(arguments, rhs.slice(merged.size(), count));
    merged.append(inlineBlock(b, *stage.combiner, arguments));
  }
  return merged;
}

/// Each member ends with the accumulators of all: those in its warp through
/// shuffles, and those in other warps through shared memory.
Values GroupSchedule::combineMembers(const Stage &stage, Values accumulators) {
  Index span = memberStride * members;
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2) {
    Value pairsMembers =
        b.both(b.isLess(memberStride, bit + 1), b.isLess(bit, span));
    accumulators = b.choose(
        pairsMembers,
        [&] {
          return combine(
              stage, accumulators,
              llvm::map_to_vector<4>(accumulators, [&](Value accumulator) {
                return b.shuffle(accumulator, bit);
              }));
        },
        [&] { return accumulators; });
  }
  Index step = max(memberStride, kWarpSize), parts = span / step;
  return b.choose(
      b.isLess(1, parts),
      [&] {
        size_t count = stage.outputs.size(),
               lanes = accumulators.size() / count;
        auto memories =
            llvm::map_to_vector(stage.identities, [&](TypedAttr identity) {
              return b.allocateShared(identity.getType(),
                                      threads * int64_t(lanes));
            });
        auto getOffset = [&](size_t index) {
          return int64_t(index / count) * threads;
        };
        for (auto [index, accumulator] : llvm::enumerate(accumulators))
          b.store(memories[index % count], thread + getOffset(index),
                  accumulator);
        b.barrier();
        Index first = thread - thread / step % parts * step;
        return b.loop(0, parts, 1, getIdentities(stage, lanes),
                      [&](Index part, ValueRange sofar) {
                        Values loaded;
                        for (size_t index : llvm::seq(sofar.size()))
                          loaded.append(
                              b.load(memories[index % count],
                                     first + part * step + getOffset(index)));
                        return combine(stage, sofar, loaded);
                      });
      },
      [&] { return accumulators; });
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
  Values identities = getIdentities(stage, Patch::countLanes(sides));
  size_t width = stage.outputs.size();
  auto accumulate = [&](const Space &part) {
    return share(part, at, isShared, identities,
                 [&](const Indices &inner, ValueRange sofar) {
                   Patch patch(b, stage, inner, sides);
                   Values terms = patch.evaluate(registers);
                   for (auto [index, term] : llvm::enumerate(terms))
                     term = b.createOrFold<arith::SelectOp>(
                         patch.isReal(int64_t(index / width)), term,
                         identities[index]);
                   return combine(stage, sofar, terms);
                 });
  };
  // Each stretch of a long sum starts afresh, which keeps its rounding error
  // small.
  Index stretch = (isShared ? members : 1) * kMaxTerms, count = space.count;
  Values accumulators =
      b.loop(0, ceilDiv(count, stretch), 1, identities,
             [&](Index number, ValueRange sofar) {
               space.first = number * stretch;
               space.count = Emitter::getExtent(count, stretch, space.first);
               Values own = accumulate(space);
               return llvm::equal(sofar, identities)
                          ? own
                          : combine(stage, sofar, own);
             });
  while (alongRows && accumulators.size() > width)
    accumulators = combine(
        stage, ArrayRef(accumulators).take_front(accumulators.size() / 2),
        ArrayRef(accumulators).drop_front(accumulators.size() / 2));
  return isShared ? combineMembers(stage, accumulators) : accumulators;
}

void GroupSchedule::emitStage(size_t index) {
  const Stage &stage = stages[index];
  Indices base = point;
  base.resize(stage.sizes.size());
  auto storeOnce = [&](const Indices &at, const View &output,
                       ValueRange values) {
    b.branch(members.is(1) ? isActive : b.both(isActive, b.isLess(member, 1)),
             [&] { Patch(b, stage, at, shared.sides).store(output, values); });
  };
  if (stage.parallelCount == sharedCount) {
    Values values = compute(stage, base, /*isShared=*/true);
    for (auto [position, output] : llvm::enumerate(stage.outputs)) {
      Values own = pickOutput(stage, values, position);
      if (!isLocal(output))
        storeOnce(base, output, own);
      registers[output.buffer] = own;
    }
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
            Values values = compute(stage, at, /*isShared=*/true);
            for (auto [position, output] : llvm::enumerate(stage.outputs))
              storeOnce(at, output, pickOutput(stage, values, position));
            b.barrier();
            return Values();
          });
    return;
  }
  b.branch(isActive, [&] {
    share(space, base, /*isShared=*/true, {},
          [&](const Indices &at, ValueRange) {
            Patch patch(b, stage, at, usesVectors ? space.sides : shared.sides);
            Values values = stage.combiner
                                ? compute(stage, at, /*isShared=*/false)
                                : patch.evaluate(registers);
            for (auto [position, output] : llvm::enumerate(stage.outputs))
              patch.store(output, pickOutput(stage, values, position));
            return Values();
          });
  });
  bool isReadLater = llvm::any_of(
      llvm::drop_begin(stages, index + 1), [&](const Stage &later) {
        return llvm::any_of(later.inputs, [&](const View &input) {
          return llvm::is_contained(
              llvm::map_range(stage.outputs, std::mem_fn(&View::buffer)),
              input.buffer);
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
               for (const View &output : stage.outputs)
                 if (isLocal(output) && stage.parallelCount > sharedCount)
                   placeLocal(stage, output, slot);
               emitStage(index);
             }
           });
}

void emitGroups(Emitter &b, ArrayRef<Stage> stages, unsigned sharedCount) {
  GroupSchedule(b, stages, sharedCount).emit();
}

} // namespace tenon::cuda
