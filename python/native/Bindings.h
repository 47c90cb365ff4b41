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
struct ExecutionError : std::runtime_error {
  using runtime_error::runtime_error;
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

void lendIreeRuntime();
void bindIR(nanobind::module_ &module);
void bindCalls(nanobind::module_ &module);

} // namespace tenon::python

#endif // TENON_PYTHON_NATIVE_BINDINGS_H
