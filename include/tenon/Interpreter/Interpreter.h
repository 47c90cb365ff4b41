// The plain meaning of each op, element by element. It shares no code with the
// lowerings, so that each can be held against the other.

#ifndef TENON_INTERPRETER_INTERPRETER_H
#define TENON_INTERPRETER_INTERPRETER_H

#include "mlir/IR/BuiltinOps.h"
#include "tenon/Runtime/Function.h"

namespace tenon::interpreter {

/// Makes the calls of a verified module's functions, one at a time, from a copy
/// of its own. On failure it emits diagnostics and returns null.
std::unique_ptr<runtime::Delegate> create(mlir::ModuleOp module);

} // namespace tenon::interpreter

#endif // TENON_INTERPRETER_INTERPRETER_H
