#include "ControlFlow.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Layout.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::interpreter {

/// Of regions and calls together.
static constexpr unsigned kMaxDepth = 1000;

namespace {
/// After a failure it runs nothing more, and what it returns means nothing.
class Machine {
public:
  Tensors call(func::FuncOp function, const Tensors &arguments) {
    Environment own;
    llvm::SaveAndRestore entered(environment, &own);
    return run(function.getBody(), arguments);
  }

  std::optional<runtime::Failure> error;

private:
  /// Returns the operands of the terminator that leaves it.
  Tensors run(Region &region, Tensors arguments);
  Tensors run(Operation *op);
  Tensors runFor(scf::ForOp op);
  Tensors runWhile(scf::WhileOp op);
  Tensors runExternal(func::CallOp op);
  Tensors evaluate(Evaluation &e);
  unsigned chooseSuccessor(Operation *branch) const;

  Tensors read(ValueRange values) const {
    return llvm::map_to_vector<2>(
        values, [&](Value value) { return environment->at(value); });
  }
  int64_t readInteger(Value value) const {
    return environment->at(value).item().getInteger();
  }
  void bind(ValueRange values, const Tensors &tensors) {
    for (auto [value, tensor] : llvm::zip(values, tensors))
      (*environment)[value] = tensor;
  }

  Environment *environment = nullptr;
  SymbolTableCollection symbols;
  unsigned depth = 0;
};
} // namespace

unsigned Machine::chooseSuccessor(Operation *branch) const {
  if (auto choice = dyn_cast<cf::SwitchOp>(branch);
      choice && choice.getCaseValues())
    for (auto [index, value] :
         llvm::enumerate(choice.getCaseValues()->getValues<APInt>()))
      if (value == APInt(64, readInteger(choice.getFlag()))
                       .zextOrTrunc(value.getBitWidth()))
        return index + 1;
  auto test = dyn_cast<cf::CondBranchOp>(branch);
  return test && !readInteger(test.getCondition());
}

Tensors Machine::run(Region &region, Tensors arguments) {
  llvm::SaveAndRestore deeper(depth, depth + 1);
  if (depth > kMaxDepth)
    error.emplace(TenonMemoryError, "calls nest too deep for the stack");
  for (Block *block = region.empty() ? nullptr : &region.front();
       block && !error;) {
    bind(block->getArguments(), arguments);
    for (Operation &op : block->without_terminator())
      if (bind(op.getResults(), run(&op)); error)
        return {};
    Operation *last = block->getTerminator();
    auto branch = dyn_cast<BranchOpInterface>(last);
    if (!branch)
      return read(last->getOperands());
    unsigned next = chooseSuccessor(last);
    arguments = read(branch.getSuccessorOperands(next).getForwardedOperands());
    block = last->getSuccessor(next);
  }
  return {};
}

Tensors Machine::runFor(scf::ForOp op) {
  Tensors carried = read(op.getInitArgs());
  Evaluation e(op, *environment);
  int64_t end = readInteger(op.getUpperBound()),
          step = readInteger(op.getStep());
  e.require(step > 0 && !op.getUnsignedCmp(),
            "needs a signed counter and a positive step");
  for (int64_t index = readInteger(op.getLowerBound());
       index < end && !error && !e.error;) {
    carried.insert(carried.begin(), e.generate(
                                        {}, [&](Point) { return index; },
                                        toDtype(op.getStep().getType())));
    carried = run(op.getRegion(), carried);
    if (llvm::AddOverflow(index, step, index))
      break;
  }
  error = error ? error : e.error;
  return carried;
}

Tensors Machine::runWhile(scf::WhileOp op) {
  Tensors carried = read(op.getInits());
  while (carried = run(op.getBefore(), carried), !error) {
    bool holds = carried.front().item().isTrue();
    carried.erase(carried.begin());
    if (!holds)
      break;
    carried = run(op.getAfter(), carried);
  }
  return carried;
}

Tensors Machine::runExternal(func::CallOp op) {
  SmallVector<TenonValue, 0> arguments, results;
  for (const Tensor &tensor : read(op.getOperands()))
    arguments.push_back(
        runtime::makeRowMajor(tensor.dtype, tensor.shape, tensor.data.get()));
  for (Type type : op.getResultTypes()) {
    ArrayRef<int64_t> shape = getShapeOf(type);
    results.push_back({toDtype(type), int32_t(shape.size())});
    llvm::copy(shape, results.back().sizes);
  }
  error =
      runtime::callExternal(op.getCallee().str().c_str(), arguments, results);
  if (error)
    return {};
  return llvm::map_to_vector<2>(results, [](const TenonValue &result) {
    return Tensor{result.dtype,
                  Shape(result.sizes, result.sizes + result.rank),
                  {result.data, runtime::release}};
  });
}

Tensors Machine::evaluate(Evaluation &e) {
  auto hasDtype = [](Type type) { return findDtype(type).has_value(); };
  bool isKnown =
      llvm::all_of(e.op->getResultTypes(), hasDtype) &&
      (evaluateElementwise(e) || evaluateShapeOp(e) || evaluateIndexing(e) ||
       evaluateReduction(e) || evaluateLayer(e) || evaluateFourier(e) ||
       evaluateMatrixOp(e) || evaluateRandom(e) || evaluateNumberOp(e));
  e.require(isKnown, "has no rule in the interpreter", TenonValueError);
  error = e.error;
  return e.results;
}

Tensors Machine::run(Operation *op) {
  Evaluation e(op, *environment);
  return TypeSwitch<Operation *, Tensors>(op)
      .Case([&](scf::ForOp loop) { return runFor(loop); })
      .Case([&](scf::WhileOp loop) { return runWhile(loop); })
      .Case([&](scf::ExecuteRegionOp) { return run(op->getRegion(0), {}); })
      .Case([&](scf::IfOp choice) {
        return run(op->getRegion(!readInteger(choice.getCondition())), {});
      })
      .Case([&](scf::IndexSwitchOp choice) {
        ArrayRef<int64_t> cases = choice.getCases();
        size_t index =
            llvm::find(cases, readInteger(choice.getArg())) - cases.begin();
        return run(index < cases.size() ? choice.getCaseRegions()[index]
                                        : choice.getDefaultRegion(),
                   {});
      })
      .Case([&](func::CallOp site) {
        auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
            site, site.getCalleeAttr());
        if (callee->hasAttr(kExternalAttr))
          return runExternal(site);
        e.require(!callee.isExternal(), "calls a function that has no body",
                  TenonValueError);
        error = e.error;
        return call(callee, read(site.getOperands()));
      })
      .Case([&](cf::AssertOp check) {
        if (!readInteger(check.getArg()))
          error.emplace(getErrorCode(check), check.getMsg().str());
        return Tensors();
      })
      .Case([&](CheckOp check) {
        auto values = llvm::map_to_vector(
            check.getValues(), [&](Value value) { return readInteger(value); });
        if (!readInteger(check.getHolds()))
          error = runtime::Failure::format(getErrorCode(check),
                                           check.getMessage().str(),
                                           check.getDetail(), values);
        return Tensors();
      })
      .Default([&](Operation *) { return evaluate(e); });
}

std::optional<runtime::Failure>
runFunction(func::FuncOp function, const Tensors &arguments, Tensors &results) {
  Machine machine;
  results = machine.call(function, arguments);
  return machine.error;
}

} // namespace tenon::interpreter
