#ifndef TENON_LIB_INTERPRETER_CONTROLFLOW_H
#define TENON_LIB_INTERPRETER_CONTROLFLOW_H

#include "Evaluation.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::interpreter {

/// Returns the message of the op that failed, or else fills `results`.
std::optional<std::string> runFunction(mlir::func::FuncOp function,
                                       const Tensors &arguments,
                                       Tensors &results);

} // namespace tenon::interpreter

#endif // TENON_LIB_INTERPRETER_CONTROLFLOW_H
