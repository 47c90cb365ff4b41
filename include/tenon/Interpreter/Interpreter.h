// The plain meaning of each op, element by element. It shares no code with the
// lowerings, so that each can be held against the other.

#ifndef TENON_INTERPRETER_INTERPRETER_H
#define TENON_INTERPRETER_INTERPRETER_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Runtime/Function.h"

namespace tenon::interpreter {

/// Makes the calls of a verified module's functions, one at a time. `load` puts
/// the module in the interpreter's own context. Null if that gives none.
std::unique_ptr<runtime::Delegate> create(
    llvm::function_ref<mlir::OwningOpRef<mlir::ModuleOp>(mlir::MLIRContext &)>
        load);

} // namespace tenon::interpreter

#endif // TENON_INTERPRETER_INTERPRETER_H
