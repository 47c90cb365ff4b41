#include "CompilerFlags.h"

#include "tenon/CAPI/Tenon.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Standalone/Library.h"
#include "llvm/Support/InitLLVM.h"

using namespace llvm;
using namespace tenon;

int tenonCompileMain(int argc, char **argv) {
  InitLLVM initialization(argc, argv);
  CompilerFlags flags;
  flags.target.setDescription("cpu or cuda");
  cl::opt<std::string> output(
      "o", cl::Required, flags.listed,
      cl::desc("The .so to write, with a .h beside it"));
  cl::opt<std::string> prefix(
      "prefix", flags.listed,
      cl::desc("What the C names start with (default: the file's stem)"));
  cl::opt<std::string> header("header", flags.listed,
                              cl::desc("Where to write the .h instead"));
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles a Tenon module to a library that stands alone\n");
  ExitOnError check("tensor-compile: error: ");
  InputModule input(check(readSource(flags.path)));
  CompileOptions options = flags.getOptions();
  options.prefix = prefix;
  options.header = header;
  // The linker resets every flag in the process.
  return input.get() && succeeded(standalone::writeLibrary(input.get(), options,
                                                           std::string(output)))
             ? EXIT_SUCCESS
             : EXIT_FAILURE;
}
