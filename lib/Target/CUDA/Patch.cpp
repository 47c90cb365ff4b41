#include "Patch.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace tenon::cuda {

bool isLocal(const View &output) {
  auto buffer = output.buffer.getDefiningOp<kernel::BufferOp>();
  return buffer && !buffer.getDevice();
}

int64_t chooseLength(ArrayRef<Stage> stages, unsigned loop) {
  int64_t narrowest = kVectorBytes, widest = 1;
  for (const Stage &stage : stages) {
    for (const View &view :
         llvm::concat<const View>(stage.inputs, stage.outputs)) {
      if (!view.strides[loop].is(1))
        continue;
      narrowest = std::min(narrowest, getByteSize(view.getElementType()));
      widest = std::max(widest, getByteSize(view.getElementType()));
    }
  }
  // A warp's accesses to the widest type leave gaps, which two of them fill.
  auto most = std::min<uint64_t>(
      {uint64_t(kVectorBytes / narrowest), uint64_t(2 * kVectorBytes / widest),
       uint64_t(estimate(stages.front().sizes[loop]))});
  return int64_t(llvm::bit_floor(std::max<uint64_t>(most, 1)));
}

Patch::Patch(Emitter &b, const Stage &stage, Indices point, Sides sides)
    : b(b), stage(stage), point(std::move(point)), sides(std::move(sides)),
      laneCount(countLanes(this->sides)) {
  this->point.resize(stage.sizes.size());
}

int64_t Patch::countLanes(ArrayRef<Side> sides) {
  int64_t count = 1;
  for (Side side : sides)
    count *= side.length;
  return count;
}

/// Lanes count along the first side first.
Indices Patch::getPoint(int64_t lane, bool clamps) const {
  Indices result = point;
  for (auto [loop, length] : sides) {
    result[loop] = result[loop] + lane % length;
    if (clamps && lane % length != 0 && !stage.sizes[loop].isMultipleOf(length))
      result[loop] = min(result[loop], stage.sizes[loop] - 1);
    lane /= length;
  }
  return result;
}

Value Patch::isReal(int64_t lane) const {
  Value result = b.getTrue();
  for (auto [loop, length] : sides) {
    if (lane % length != 0 && !stage.sizes[loop].isMultipleOf(length))
      result = b.both(result,
                      b.isLess(point[loop] + lane % length, stage.sizes[loop]));
    lane /= length;
  }
  return result;
}

Value Patch::isWhole() const { return isReal(laneCount - 1); }

/// The conditions on alignment that only the run can decide are added to
/// `isFast`.
Patch::Access Patch::plan(const View &view, Value &isFast) const {
  int64_t step = 1;
  for (auto [loop, length] : sides) {
    if (!view.strides[loop].is(1)) {
      step *= length;
      continue;
    }
    Indices terms{view.offset};
    for (auto [other, stride] : llvm::enumerate(view.strides))
      if (other != loop && !stage.sizes[other].is(1))
        terms.push_back(stride);
    int64_t width =
        std::min(length, kVectorBytes / getByteSize(view.getElementType()));
    // Vectors of i1 are packed in bits.
    if (view.getElementType().isInteger(1))
      width = 1;
    for (Index term : terms)
      while (term.getConstant() && !term.isMultipleOf(width))
        width /= 2;
    for (Index term : terms)
      isFast = b.both(isFast, b.isMultiple(term, width));
    return {width, step};
  }
  return {};
}

/// The first lane that has the same element of `view`.
int64_t Patch::getFirstEqual(const View &view, int64_t lane) const {
  int64_t step = 1;
  for (auto [loop, length] : sides) {
    if (view.strides[loop].is(0))
      lane -= lane / step % length * step;
    step *= length;
  }
  return lane;
}

Values Patch::load(const View &view, Access access, bool isFast) const {
  if (!isFast)
    access = {};
  Memory memory = b.getMemory(view.buffer);
  Values values(laneCount);
  for (int64_t lane = 0; lane < laneCount; ++lane) {
    if (int64_t first = getFirstEqual(view, lane); first != lane) {
      values[lane] = values[first];
    } else if (access.startsAt(lane)) {
      Values loaded =
          b.load(memory, view.locate(getPoint(lane, !isFast)), access.width);
      for (auto [number, value] : llvm::enumerate(loaded))
        values[lane + number * access.step] = value;
    }
  }
  return values;
}

/// All lanes of each input in turn. One branch holds them all, so that they are
/// in flight together.
Values Patch::loadInputs(const Registers &registers) const {
  Value isFast = isWhole();
  auto accesses = llvm::map_to_vector(stage.inputs, [&](const View &view) {
    return registers.contains(view.buffer) ? Access() : plan(view, isFast);
  });
  auto loadAll = [&](bool fast) {
    Values values;
    for (auto [view, access] : llvm::zip(stage.inputs, accesses)) {
      Values held = registers.lookup(view.buffer);
      if (held.size() == 1)
        held.resize(laneCount, held.front());
      values.append(held.empty() ? load(view, access, fast) : held);
    }
    return values;
  };
  if (llvm::all_of(accesses, [](Access access) { return access.width == 1; }))
    return loadAll(false);
  return b.choose(
      isFast, [&] { return loadAll(true); }, [&] { return loadAll(false); });
}

Values Patch::compute(int64_t lane, ValueRange inputs) const {
  if (!stage.body)
    return {inputs[lane]};
  IRMapping values;
  for (size_t index = 0; index < stage.inputs.size(); ++index)
    values.map(stage.body->getArgument(index),
               inputs[index * laneCount + lane]);
  for (auto [index, argument] :
       llvm::zip(stage.indices,
                 stage.body->getArguments().drop_front(stage.inputs.size())))
    values.map(Value(argument), index.locate(getPoint(lane, true)).get(b));
  for (Operation &op : stage.body->without_terminator()) {
    if (auto gather = dyn_cast<memref::LoadOp>(op)) {
      Index position(b, values.lookupOrDefault(gather.getIndices().front()));
      values.map(gather.getResult(),
                 b.load(b.getMemory(gather.getMemRef()), position).front());
    } else if (auto check = dyn_cast<CheckOp>(op)) {
      b.check(check, llvm::map_to_vector(op.getOperands(), [&](Value operand) {
                return values.lookupOrDefault(operand);
              }));
    } else {
      b.clone(op, values);
    }
  }
  return llvm::map_to_vector<4>(
      stage.body->getTerminator()->getOperands(),
      [&](Value result) { return values.lookupOrDefault(result); });
}

Values Patch::evaluate(const Registers &registers) const {
  Values inputs = loadInputs(registers), results;
  for (int64_t lane : llvm::seq(laneCount))
    results.append(compute(lane, inputs));
  return results;
}

void Patch::store(const View &view, ValueRange values) const {
  Memory memory = b.getMemory(view.buffer);
  Value isFast = isWhole();
  Access access = plan(view, isFast);
  auto storeWhole = [&] {
    for (int64_t lane = 0; lane < laneCount; ++lane) {
      if (!access.startsAt(lane))
        continue;
      Values run;
      for (int64_t number = 0; number < access.width; ++number)
        run.push_back(values[lane + number * access.step]);
      b.store(memory, view.locate(getPoint(lane, false)), run);
    }
  };
  auto storeEach = [&] {
    for (int64_t lane = 0; lane < laneCount; ++lane)
      b.branch(isReal(lane), [&] {
        b.store(memory, view.locate(getPoint(lane, false)), values[lane]);
      });
  };
  if (access.width == 1)
    storeEach();
  else
    b.branch(isFast, storeWhole, storeEach);
}

} // namespace tenon::cuda
