#ifndef TENON_PYTHON_NATIVE_BINDINGS_H
#define TENON_PYTHON_NATIVE_BINDINGS_H

#include "tenon/CAPI/Tenon.h"

#include <nanobind/nanobind.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace tenon::python {

struct CompileError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct RefusalError : CompileError {
  using CompileError::CompileError;
};
struct ExecutionError : std::runtime_error {
  using runtime_error::runtime_error;
};
struct MatrixError : ExecutionError {
  using ExecutionError::ExecutionError;
};
struct BadIndexError : ExecutionError {
  using ExecutionError::ExecutionError;
};
struct LoadError : std::runtime_error {
  using runtime_error::runtime_error;
};

struct Executable {
  std::shared_ptr<TenonExecutable> handle;
};

inline MlirStringRef wrap(std::string_view text) {
  return {text.data(), text.size()};
}

inline std::string unwrap(MlirStringRef text) {
  return {text.data, text.length};
}

void lendIreeRuntime();
void bindOptions(nanobind::module_ &module);
void bindIR(nanobind::module_ &module);
void bindCalls(nanobind::module_ &module);

} // namespace tenon::python

#endif // TENON_PYTHON_NATIVE_BINDINGS_H
