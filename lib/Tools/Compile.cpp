#include "CompilerFlags.h"

#include "tenon/CAPI/Tenon.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Standalone/Library.h"
#include "llvm/Support/InitLLVM.h"

using namespace llvm;
using namespace tenon;

int tenonCompileMain(int argc, char **argv) {
  InitLLVM initialization(argc, argv);
  CompilerFlags flags(OptionInfo::TensorCompile);
  cl::opt<std::string> output(
      "o", cl::Required, flags.listed,
      cl::desc("The .so to write, with a .h beside it"));
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles a Tenon module to a library that stands alone\n");
  ExitOnError check("tensor-compile: error: ");
  InputModule input(check(readSource(flags.path)));
  // The linker resets every flag in the process.
  CompileOptions options = flags.options;
  return input.get() && succeeded(standalone::writeLibrary(input.get(), options,
                                                           std::string(output)))
             ? EXIT_SUCCESS
             : EXIT_FAILURE;
}
