#include "tenon/Standalone/Library.h"

#include "Header.h"
#include "Link.h"

#include "mlir/IR/Verifier.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"

using namespace llvm;

namespace tenon::standalone {

std::optional<StringRef> getStem(StringRef path) {
  while (!path.consume_back(".so")) {
    auto [rest, version] = path.rsplit('.');
    if (version.empty() || !all_of(version, isDigit))
      return std::nullopt;
    path = rest;
  }
  return path;
}

/// A library goes to other machines, so its errors name files without folders.
static void dropFolders(mlir::ModuleOp module) {
  mlir::AttrTypeReplacer replacer;
  replacer.addReplacement([](mlir::FileLineColRange loc) {
    return mlir::FileLineColRange::get(loc.getContext(),
                                       sys::path::filename(loc.getFilename()),
                                       loc.getStartLine(), loc.getStartColumn(),
                                       loc.getEndLine(), loc.getEndColumn());
  });
  module.getContext()->getOrLoadDialect<TenonDialect>();
  convertAssertsToChecks(module);
  module.walk([&](CheckOp check) {
    StringRef message = check.getMessage();
    std::string line = formatSourceLine(check.getLoc());
    // A name in the place of a line may have slashes too.
    if (check.getLoc()->findInstanceOf<mlir::FileLineColRange>() &&
        message.consume_front(line))
      check.setMessage((sys::path::filename(line) + message).str());
  });
  replacer.recursivelyReplaceElementsIn(module, /*replaceAttrs=*/false,
                                        /*replaceLocs=*/true);
}

static bool isUsersFile(StringRef path) {
  if (!sys::fs::is_regular_file(path))
    return false;
  auto text = MemoryBuffer::getFile(path);
  // An editor may have put a byte-order mark first.
  return !text ||
         !(*text)->getBuffer().ltrim("\xEF\xBB\xBF").starts_with(kHeaderMark);
}

static Error writeFiles(const Variants &variants, StringRef triple,
                        StringRef path, StringRef header, StringRef prefix) {
  const Artifact &artifact = variants.front().artifact;
  Names names(prefix, artifact.manifest.functions);
  auto library = link(variants, triple, sys::path::filename(path), names);
  if (!library)
    return library.takeError();
  // The library takes its place only once the header has.
  return writeToOutput(path, [&](raw_ostream &out) {
    out << (*library)->getBuffer();
    return writeToOutput(header, [&](raw_ostream &text) {
      printHeader(text, names, artifact.manifest.functions);
      return Error::success();
    });
  });
}

LogicalResult writeLibrary(mlir::ModuleOp module, const CompileOptions &options,
                           StringRef path) {
  auto refuse = [&](const Twine &cause) {
    return report(module, createStringError(cause));
  };
  const Target *target = findTarget(module, options);
  if (!target)
    return failure();
  if (!target->writesLibraries()) {
    auto able =
        filter_to_vector(getTargets(), std::mem_fn(&Target::writesLibraries));
    return refuse(
        "a library is for the target '" +
        join(map_range(able, std::mem_fn(&Target::getName)), "' or '") +
        "', not '" + options.target + "'");
  }
  std::optional<StringRef> stem = getStem(path);
  if (!stem)
    return refuse(
        "a library's name ends in .so, or in .so and a version, and '" + path +
        "' does not");
  std::string prefix = options.prefix.empty() ? getDefaultPrefix(*stem)
                                              : options.prefix,
              header =
                  options.header.empty() ? stem->str() + ".h" : options.header;
  if (!isIdentifier(prefix))
    return refuse("the prefix '" + prefix + "' is no C identifier");
  if (header == path)
    return refuse("the library and its header are both named '" + path + "'");
  if (isUsersFile(header))
    return refuse("'" + header +
                  "' exists, and Tenon did not write it; give the "
                  "library another name, or use the option 'header'");
  if (failed(mlir::verify(module)))
    return failure();
  mlir::OwningOpRef<mlir::ModuleOp> portable = module.clone();
  dropFolders(*portable);
  FailureOr<Variants> variants = compileVariants(*portable, *target, options);
  if (failed(variants))
    return failure();
  if (variants->front().artifact.manifest.functions.empty())
    return refuse("the module has no public function");
  return report(module,
                writeFiles(*variants, options.triple, path, header, prefix));
}

} // namespace tenon::standalone
