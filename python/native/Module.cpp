#include "Bindings.h"

namespace nb = nanobind;
using namespace tenon::python;

NB_MODULE(_native, module) {
  // PyTorch's caches keep compiled functions until after the interpreter ends.
  nb::set_leak_warnings(false);
  nb::exception<CompileError> compileError(module, "CompileError",
                                           PyExc_RuntimeError);
  nb::exception<RefusalError> refusalError(module, "RefusalError",
                                           compileError);
  nb::exception<ExecutionError> executionError(module, "ExecutionError",
                                               PyExc_RuntimeError);
  nb::exception<BadIndexError> badIndexError(
      module, "BadIndexError",
      nb::make_tuple(executionError, nb::handle(PyExc_IndexError)));
  nb::exception<MatrixError> matrixError(module, "MatrixError", executionError);
  nb::exception<LoadError> loadError(module, "LoadError", PyExc_RuntimeError);
  bindCalls(module);
  bindIR(module);
  bindOptions(module);
  lendIreeRuntime();
}
