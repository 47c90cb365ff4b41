// A lattice element holds a fact for each context, which is a function with a
// list of facts for its arguments. Upstream's analysis joins elements through
// regions and branches, and so keeps contexts apart without knowing of them;
// calls map one context to another. One run of the solver then does all.

#include "tenon/Analysis/Placement.h"

#include "mlir/Analysis/DataFlow/ConstantPropagationAnalysis.h"
#include "mlir/Analysis/DataFlow/DeadCodeAnalysis.h"
#include "mlir/Analysis/DataFlow/SparseAnalysis.h"

#include <map>

using namespace mlir;
using namespace mlir::dataflow;

namespace tenon {

/// Further calls of a function share the context in which little is known.
static constexpr size_t kMaxContexts = 64;

bool forwardsOperands(Operation *op) {
  return isa<CallOpInterface, RegionBranchOpInterface,
             RegionBranchTerminatorOpInterface, BranchOpInterface,
             SelectLikeOpInterface>(op);
}

static bool isTensorValue(Value value) {
  return isa<TensorType>(value.getType());
}

static auto getReturns(func::FuncOp function) {
  return llvm::make_filter_range(
      llvm::map_range(function.getBody(),
                      [](Block &block) { return block.getTerminator(); }),
      llvm::IsaPred<func::ReturnOp>);
}

namespace {
/// No context, or all of them: what does not depend on the arguments.
constexpr unsigned kEveryContext = ~0U;

class Facts {
public:
  Facts() = default;
  Facts(unsigned context, DeviceFact fact) { add(context, fact); }

  DeviceFact at(unsigned context) const {
    DeviceFact fact;
    for (const auto &[own, each] : entries)
      if (own == context || own == kEveryContext)
        fact = DeviceFact::join(fact, each);
    return fact;
  }
  auto getContexts() const { return llvm::make_first_range(entries); }

  void add(unsigned context, DeviceFact fact) {
    if (!fact.isReached())
      return;
    auto *entry = llvm::partition_point(
        entries, [&](const auto &each) { return each.first < context; });
    if (entry == entries.end() || entry->first != context)
      entries.insert(entry, {context, fact});
    else
      entry->second = DeviceFact::join(entry->second, fact);
  }

  static Facts join(Facts lhs, const Facts &rhs) {
    for (const auto &[context, fact] : rhs.entries)
      lhs.add(context, fact);
    return lhs;
  }
  bool operator==(const Facts &) const = default;
  void print(raw_ostream &out) const {
    for (const auto &[context, fact] : entries)
      out << context << ": " << fact.device << "; ";
  }

private:
  SmallVector<std::pair<unsigned, DeviceFact>, 1> entries;
};

using DeviceLattice = Lattice<Facts>;

/// Tells the dead-code analysis that any branch may be taken and any function
/// called, so that a result does not hang on what happens to fold.
class NoConstants : public DataFlowAnalysis {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(NoConstants)
  using DataFlowAnalysis::DataFlowAnalysis;

  LogicalResult initialize(Operation *top) override {
    top->walk([&](Operation *op) {
      if (auto function = dyn_cast<func::FuncOp>(op);
          function && !function.isExternal()) {
        auto *entry =
            getOrCreate<Executable>(getProgramPointBefore(&function.front()));
        propagateIfChanged(entry, entry->setToLive());
      }
      if (!forwardsOperands(op))
        return;
      for (Value operand : op->getOperands()) {
        auto *lattice = getOrCreate<Lattice<ConstantValue>>(operand);
        propagateIfChanged(lattice,
                           lattice->join(ConstantValue::getUnknownConstant()));
      }
    });
    return success();
  }
  LogicalResult visit(ProgramPoint *) override { return success(); }
};
} // namespace

class Placement::Analysis
    : public SparseForwardDataFlowAnalysis<DeviceLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Analysis)
  Analysis(DataFlowSolver &solver, ModuleOp module, bool mendsConflicts)
      : SparseForwardDataFlowAnalysis(solver), symbols(module),
        mendsConflicts(mendsConflicts) {}

  func::FuncOp resolve(func::CallOp call) const {
    return symbols.lookup<func::FuncOp>(call.getCallee());
  }
  /// Context 0 knows only what the arguments state.
  unsigned findContext(func::CallOp call,
                       function_ref<DeviceFact(Value)> factOf) const {
    func::FuncOp callee = resolve(call);
    if (callee.isExternal())
      return 0;
    const auto &known = contexts.at(callee);
    auto found =
        known.find(getKey(getArguments(callee, call.getOperands(), factOf)));
    return found == known.end() ? 0 : found->second;
  }

  LogicalResult initialize(Operation *top) override {
    for (auto function : cast<ModuleOp>(top).getOps<func::FuncOp>())
      if (!function.isExternal())
        enter(function,
              getArguments(function, function.getArguments(),
                           [](Value) { return DeviceFact::unknown(); }));
    if (failed(SparseForwardDataFlowAnalysis::initialize(top)))
      return failure();
    top->walk([&](func::CallOp call) { visitCall(call); });
    return success();
  }

  /// Upstream skips a call with no results, which still reaches its callee.
  LogicalResult visit(ProgramPoint *point) override {
    auto call = point->isBlockStart()
                    ? nullptr
                    : dyn_cast<func::CallOp>(point->getPrevOp());
    if (!call)
      return SparseForwardDataFlowAnalysis::visit(point);
    visitCall(call);
    return success();
  }

  LogicalResult visitOperation(Operation *op,
                               ArrayRef<const DeviceLattice *> operands,
                               ArrayRef<DeviceLattice *> results) override {
    if (llvm::none_of(op->getResults(), isTensorValue))
      return success();
    Facts facts;
    for (unsigned context : getContexts(operands)) {
      auto factOf = [&](OpOperand &operand) {
        return operands[operand.getOperandNumber()]->getValue().at(context);
      };
      if (isa<SelectLikeOpInterface>(op)) {
        for (OpOperand &operand : op->getOpOperands().drop_front())
          facts.add(context, factOf(operand));
      } else if (DeviceInference inference = inferDevice(op, factOf);
                 mendsConflicts || inference.conflicts.empty()) {
        facts.add(context, inference.result);
      }
    }
    for (DeviceLattice *result : results)
      propagateIfChanged(result, result->join(facts));
    return success();
  }

private:
  using Key = SmallVector<std::pair<DeviceFact::Kind, const void *>>;

  void setToEntryState(DeviceLattice *lattice) override {
    propagateIfChanged(
        lattice, lattice->join(Facts(kEveryContext, DeviceFact::unknown())));
  }
  void visitCallableOperation(CallableOpInterface,
                              ArrayRef<AbstractSparseLattice *>) override {}
  LogicalResult
  visitCallOperation(CallOpInterface call,
                     ArrayRef<const AbstractSparseLattice *>,
                     ArrayRef<AbstractSparseLattice *> results) override {
    if (!isa<func::CallOp>(call))
      AbstractSparseForwardDataFlowAnalysis::setAllToEntryStates(results);
    return success();
  }

  static SmallVector<unsigned, 4>
  getContexts(ArrayRef<const DeviceLattice *> operands) {
    SmallVector<unsigned, 4> all{kEveryContext};
    for (const DeviceLattice *operand : operands)
      llvm::append_range(all, operand->getValue().getContexts());
    llvm::sort(all);
    all.erase(llvm::unique(all), all.end());
    return all;
  }

  /// What an argument states wins over what is passed for it.
  static SmallVector<DeviceFact>
  getArguments(func::FuncOp callee, ValueRange passed,
               function_ref<DeviceFact(Value)> factOf) {
    SmallVector<DeviceFact> facts;
    for (auto [argument, value] : llvm::zip(callee.getArguments(), passed)) {
      DeviceAttr stated = getStatedDevice(argument);
      facts.push_back(stated || !isTensorValue(value)
                          ? DeviceFact::on(stated, argument.getLoc())
                          : factOf(value));
    }
    return facts;
  }

  static Key getKey(ArrayRef<DeviceFact> arguments) {
    return llvm::map_to_vector(arguments, [](const DeviceFact &fact) {
      return std::pair(fact.kind, fact.device.getAsOpaquePointer());
    });
  }

  unsigned enter(func::FuncOp function, ArrayRef<DeviceFact> arguments) {
    auto &known = contexts[function];
    Key key = getKey(arguments);
    if (auto found = known.find(key); found != known.end())
      return found->second;
    if (known.size() == kMaxContexts)
      return 0;
    unsigned context = known.size();
    known[key] = context;
    for (auto [argument, fact] :
         llvm::zip(function.getArguments(), arguments)) {
      DeviceLattice *lattice = getLatticeElement(argument);
      propagateIfChanged(lattice, lattice->join(Facts(context, fact)));
    }
    return context;
  }

  void visitCall(func::CallOp call) {
    ProgramPoint *point = getProgramPointAfter(call);
    auto watch = [&](Value value) {
      return getLatticeElementFor(point, value);
    };
    func::FuncOp callee = resolve(call);
    if (call->getParentOfType<ModuleOp>() != symbols.getOp())
      return;
    if (callee.isExternal()) {
      for (OpResult result : call.getResults()) {
        DeviceAttr stated = DeviceAttr::read(
            callee.getResultAttr(result.getResultNumber(), kDeviceAttr));
        DeviceLattice *lattice = getLatticeElement(result);
        propagateIfChanged(
            lattice,
            lattice->join(
                Facts(kEveryContext, DeviceFact::on(stated, callee.getLoc()))));
      }
      return;
    }
    for (unsigned context :
         getContexts(llvm::map_to_vector(call.getOperands(), watch))) {
      SmallVector<DeviceFact> arguments =
          getArguments(callee, call.getOperands(), [&](Value value) {
            return watch(value)->getValue().at(context);
          });
      if (!llvm::all_of(arguments, std::mem_fn(&DeviceFact::isReached)))
        continue;
      unsigned inner = enter(callee, arguments);
      for (Operation *exit : getReturns(callee)) {
        for (auto [result, value] :
             llvm::zip(call.getResults(), exit->getOperands())) {
          DeviceLattice *lattice = getLatticeElement(result);
          propagateIfChanged(
              lattice, lattice->join(
                           Facts(context, watch(value)->getValue().at(inner))));
        }
      }
    }
  }

  SymbolTable symbols;
  bool mendsConflicts;
  DenseMap<Operation *, std::map<Key, unsigned>> contexts;
};

Placement::Placement(ModuleOp module, bool mendsConflicts)
    : solver(std::make_unique<DataFlowSolver>()) {
  solver->load<NoConstants>();
  solver->load<DeadCodeAnalysis>();
  analysis = solver->load<Analysis>(module, mendsConflicts);
  // None of the three can fail.
  (void)solver->initializeAndRun(module);

  DenseSet<Operation *> called, reached;
  module.walk(
      [&](func::CallOp call) { called.insert(analysis->resolve(call)); });
  DenseSet<std::pair<Operation *, unsigned>> seen;
  auto add = [&](Instance instance) {
    reached.insert(instance.function);
    if (!instance.function.isExternal() &&
        seen.insert({instance.function, instance.context}).second)
      instances.push_back(instance);
  };
  size_t next = 0;
  auto followCalls = [&] {
    for (; next < instances.size(); ++next) {
      Instance caller = instances[next];
      caller.function.walk(
          [&](func::CallOp call) { add(getCallee(call, caller)); });
    }
  };
  for (auto function : module.getOps<func::FuncOp>())
    if (function.isPublic() || !called.contains(function))
      add({function});
  followCalls();
  // What is left is called only by its like.
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!reached.contains(function))
      add({function});
    followCalls();
  }
}

Placement::~Placement() = default;

Instance Placement::getCallee(func::CallOp call, Instance caller) const {
  return {analysis->resolve(call),
          analysis->findContext(
              call, [&](Value value) { return get(value, caller); })};
}

DeviceFact Placement::get(Value tensor, Instance instance) const {
  const auto *lattice = solver->lookupState<DeviceLattice>(tensor);
  return lattice && isTensorValue(tensor)
             ? lattice->getValue().at(instance.context)
             : DeviceFact();
}

DeviceFact Placement::getResult(unsigned index, Instance instance) const {
  DeviceFact fact;
  for (Operation *exit : getReturns(instance.function))
    fact = DeviceFact::join(fact, get(exit->getOperand(index), instance));
  return fact;
}

DeviceInference Placement::infer(Operation *op, Instance instance) const {
  if (forwardsOperands(op))
    return {};
  return inferDevice(
      op, [&](OpOperand &operand) { return get(operand.get(), instance); });
}

void forEachEdge(Operation *op, function_ref<void(OpOperand &, Value)> visit) {
  if (auto regions = dyn_cast<RegionBranchOpInterface>(op)) {
    RegionBranchSuccessorMapping edges;
    regions.getSuccessorOperandInputMapping(edges);
    auto visitOperands = [&](Operation *from) {
      for (OpOperand &operand : from->getOpOperands())
        for (Value input : edges.lookup(&operand))
          visit(operand, input);
    };
    visitOperands(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        visitOperands(block.getTerminator());
  }
  for (OpOperand &operand : op->getOpOperands()) {
    if (isa<SelectLikeOpInterface>(op) && operand.getOperandNumber() > 0)
      visit(operand, op->getResult(0));
    if (auto branch = dyn_cast<BranchOpInterface>(op))
      if (auto argument =
              branch.getSuccessorBlockArgument(operand.getOperandNumber()))
        visit(operand, *argument);
  }
}

} // namespace tenon
