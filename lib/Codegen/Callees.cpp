#include "tenon/Codegen/Callees.h"

#include "mlir/Analysis/CallGraph.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/SCCIterator.h"

using namespace mlir;

namespace tenon {

void separateCallees(ModuleOp module) {
  SymbolTable table(module);
  DenseMap<Operation *, func::FuncOp> clones;
  SmallVector<func::FuncOp> work(module.getOps<func::FuncOp>());
  while (!work.empty()) {
    func::FuncOp function = work.pop_back_val();
    if (!function.isPublic() && !function.isExternal()) {
      function.removeArgAttrsAttr();
      function.removeResAttrsAttr();
    }
    function.walk([&](func::CallOp call) {
      auto callee = table.lookup<func::FuncOp>(call.getCallee());
      if (!callee.isPublic())
        return;
      func::FuncOp &clone = clones[callee];
      if (!clone) {
        clone = callee.clone();
        clone.setPrivate();
        table.insert(clone);
        work.push_back(clone);
      }
      call.setCallee(clone.getSymName());
    });
  }
}

void keepOneEntry(ModuleOp module, StringRef name) {
  separateCallees(module);
  SymbolTable symbols(module);
  llvm::SetVector<Operation *> needed;
  needed.insert(symbols.lookup(name));
  for (size_t index = 0; index < needed.size(); ++index)
    needed[index]->walk([&](func::CallOp call) {
      needed.insert(symbols.lookup(call.getCallee()));
    });
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!needed.contains(function))
      function.erase();
}

Operation *findRecursion(ModuleOp module) {
  const CallGraph graph(module);
  for (auto component = llvm::scc_begin(&graph); !component.isAtEnd();
       ++component)
    if (component.hasCycle())
      return component->front()->getCallableRegion()->getParentOp();
  return nullptr;
}

} // namespace tenon
