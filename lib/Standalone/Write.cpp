#include "tenon/Standalone/Library.h"

#include "../Compiler/Cache.h"
#include "Header.h"
#include "Link.h"

#include "mlir/IR/Verifier.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace tenon::standalone {

static Error writeFiles(const Artifact &artifact, StringRef cpu,
                        StringRef path) {
  SmallString<128> header(path);
  sys::path::replace_extension(header, "h");
  auto library = link(artifact, cpu, sys::path::filename(path));
  if (!library)
    return library.takeError();
  // The library takes its place only once the header has.
  return writeToOutput(path, [&](raw_ostream &out) {
    out << (*library)->getBuffer();
    return writeToOutput(header, [&](raw_ostream &text) {
      printHeader(text, getPrefix(path), artifact.manifest.functions);
      return Error::success();
    });
  });
}

LogicalResult writeLibrary(mlir::ModuleOp module, const CompileOptions &options,
                           StringRef path) {
  auto refuse = [&](const Twine &cause) {
    return report(module, createStringError(cause));
  };
  if (options.target != "cpu" && options.target != "cuda")
    return refuse("a library is for the target 'cpu' or 'cuda', not '" +
                  options.target + "'");
  if (sys::path::extension(path) != ".so")
    return refuse("a library's name ends in .so, and '" + path + "' does not");
  if (failed(mlir::verify(module)))
    return failure();
  FailureOr<Artifact> artifact = compileWithCache(module, options);
  if (failed(artifact))
    return failure();
  if (artifact->manifest.functions.empty())
    return refuse("the module has no public function");
  return report(module, writeFiles(*artifact, options.cpu, path));
}

} // namespace tenon::standalone
