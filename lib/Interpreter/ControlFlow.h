#ifndef TENON_LIB_INTERPRETER_CONTROLFLOW_H
#define TENON_LIB_INTERPRETER_CONTROLFLOW_H

#include "Evaluation.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon::interpreter {

/// Returns the error of the op that failed, or else fills `results`.
std::optional<runtime::Failure> runFunction(mlir::func::FuncOp function,
                                            const Tensors &arguments,
                                            Tensors &results);

} // namespace tenon::interpreter

#endif // TENON_LIB_INTERPRETER_CONTROLFLOW_H
