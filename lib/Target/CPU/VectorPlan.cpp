#include "Stages.h"

#include "Math/Expander.h"
#include "Vectorizer.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;

namespace tenon::cpu {

/// The most terms that one accumulator sums accurately enough.
static constexpr int64_t kMaxJammedTerms = 128;
/// The most ops in a loop body that counts as light. A dot product with two
/// widening casts just fits.
static constexpr size_t kMaxLightOps = 5;
/// Planes are a page of f32 apart, and a few lines of each fit in the L1 cache.
static constexpr int64_t kMinPlaneStride = 1024;
static constexpr int64_t kMaxPlanes = 256;
static constexpr int64_t kFetchDistance = 64;
static constexpr int64_t kUnrolling = 4;
static constexpr size_t kMaxUnrolledOps = 40;

static bool isStrided(Index stride) { return !stride.is(0) && !stride.is(1); }

bool VectorPlan::transposes(const View &input) const {
  return across && isStrided(input.strides[loop]) &&
         input.strides[*across].is(1) &&
         getByteSize(getRegisterType(input.getElementType())) == 4;
}

static bool isInPlanes(const View &view, unsigned loop) {
  return isa<BlockArgument>(view.buffer) &&
         estimate(view.strides[loop]) >= kMinPlaneStride;
}

void VectorPlan::fetchAhead(Emitter &b, const View &view,
                            Index position) const {
  if (planes && isInPlanes(view, *planes))
    b.prefetch(view.buffer, position + kFetchDistance);
}

static std::optional<unsigned> findPlanes(const Stage &stage,
                                          const VectorPlan &plan) {
  if (!plan.across)
    return std::nullopt;
  for (unsigned loop : {plan.loop, *plan.across})
    for (const View &view :
         llvm::concat<const View>(stage.inputs, stage.outputs))
      if (estimate(stage.sizes[loop]) <= kMaxPlanes && isInPlanes(view, loop))
        return loop;
  return std::nullopt;
}

/// For each load in the stage's body, how far it moves from one iteration of
/// `loop` to the next, unless the data decides that.
static SmallVector<std::optional<Index>> getGatherSteps(const Stage &stage,
                                                        unsigned loop) {
  SmallVector<std::optional<Index>> gathers;
  if (!stage.body)
    return gathers;
  DenseMap<Value, std::optional<int64_t>> steps;
  for (auto [argument, view] :
       llvm::zip(stage.body->getArguments(),
                 llvm::concat<const View>(stage.inputs, stage.indices)))
    if (Index stride = view.strides[loop]; !stride.is(0))
      steps[argument] = view.buffer ? std::nullopt : stride.getConstant();
  auto getStep = [&](Value value) { return steps.lookup_or(value, 0); };
  for (Operation &op : *stage.body) {
    if (auto load = dyn_cast<memref::LoadOp>(op))
      gathers.emplace_back(getStep(load.getIndices().front()));
    if (op.getNumResults() == 0 ||
        llvm::all_of(op.getOperands(),
                     [&](Value operand) { return getStep(operand) == 0; }))
      continue;
    std::optional<int64_t> step;
    if (auto sum = dyn_cast<arith::AddIOp>(op))
      if (auto lhs = getStep(sum.getLhs()), rhs = getStep(sum.getRhs());
          lhs && rhs)
        step = *lhs + *rhs;
    steps[op.getResult(0)] = step;
  }
  return gathers;
}

/// Roughly the instructions for each element.
static double getCost(const Stage &stage, const VectorPlan &plan,
                      int64_t width) {
  int64_t size = std::max<int64_t>(estimate(stage.sizes[plan.loop]), 1);
  auto lanes = double(std::min(width, size));
  auto getLoadCost = [&](Index step) {
    return isShortStride(step) ? 2 * double(std::abs(estimate(step)))
           : isStrided(step)   ? 2 * lanes
                               : 1;
  };
  auto cost = double(stage.countOps());
  for (const View &input : stage.inputs)
    cost += plan.transposes(input) ? 5 : getLoadCost(input.strides[plan.loop]);
  for (std::optional<Index> step : getGatherSteps(stage, plan.loop))
    cost += step ? getLoadCost(*step) : 4 * lanes;
  double stores =
      1 / double(std::max<int64_t>(estimate(stage.getReductionSizes()), 1));
  if (plan.loop < stage.parallelCount)
    cost += stores *
            (isStrided(stage.getOutput().strides[plan.loop]) ? 3 * lanes : 1);
  cost *= double(llvm::divideCeil(size, width)) / double(size);
  // A reduction across lanes ends in shuffles.
  return plan.loop < stage.parallelCount ? cost : cost + 8 * stores;
}

static bool isLight(const Stage &stage) {
  return stage.countOps() <= kMaxLightOps;
}

/// Whether to unroll the vector loop. With strided or gathered accesses, which
/// go element by element, that would only lengthen the code.
static bool unrolls(const Stage &stage, const VectorPlan &plan) {
  auto isFast = [&](const View &view) {
    return !isStrided(view.strides[plan.loop]);
  };
  return llvm::all_of(stage.inputs,
                      [&](const View &input) {
                        return isFast(input) || plan.transposes(input);
                      }) &&
         (plan.loop >= stage.parallelCount || isFast(stage.getOutput())) &&
         stage.countOps() <= kMaxUnrolledOps &&
         llvm::all_of(getGatherSteps(stage, plan.loop),
                      [](std::optional<Index> step) {
                        return step && !isStrided(*step);
                      });
}

static std::optional<unsigned> findJammedLoop(const Stage &stage,
                                              unsigned lanes) {
  std::optional<int64_t> terms =
      product(stage.getReductionSizes()).getConstant();
  if (!stage.combiner)
    return std::nullopt;
  bool pays = lanes < stage.parallelCount
                  ? terms && *terms <= kMaxJammedTerms
                  : stage.inputs.size() == 2 && isLight(stage);
  if (!pays)
    return std::nullopt;
  for (unsigned loop : llvm::reverse(llvm::seq(stage.parallelCount)))
    for (const View &input : stage.inputs)
      if (loop != lanes && estimate(stage.sizes[loop]) >= kJammedPoints &&
          input.strides[loop].is(0) && input.strides[lanes].is(1))
        return loop;
  return std::nullopt;
}

VectorPlan VectorPlan::choose(const Emitter &b, const Stage &stage) {
  auto count = unsigned(stage.sizes.size());
  VectorPlan best{count};
  double least = std::numeric_limits<double>::infinity();
  auto consider = [&](VectorPlan plan) {
    double cost = getCost(stage, plan, b.getWidth());
    if (cost < least)
      std::tie(best, least) = std::pair(plan, cost);
  };
  auto isLong = [&](unsigned loop) {
    return 2 * estimate(stage.sizes[loop]) > b.getWidth();
  };
  for (unsigned loop : llvm::reverse(llvm::seq(count))) {
    consider({loop});
    for (unsigned across : llvm::seq(count))
      if (!stage.combiner && across != loop && isLong(loop) && isLong(across))
        consider({loop, across});
  }
  best.jammed = findJammedLoop(stage, best.loop);
  best.isSquare = best.across && b.machine.vectorBytes >= kCacheLine &&
                  isLight(stage) && unrolls(stage, best);
  best.planes = findPlanes(stage, best);
  return best;
}

int64_t getUnrolledWidth(const Emitter &b, const Stage &stage, unsigned loop) {
  if (!unrolls(stage, {loop}))
    return b.getWidth();
  // Such a function's lanes take twice the registers.
  bool isWide =
      stage.body &&
      llvm::any_of(llvm::make_pointer_range(*stage.body), isExpandedInF64);
  return b.getWidth() * (isWide ? kUnrolling / 2 : kUnrolling);
}

} // namespace tenon::cpu
