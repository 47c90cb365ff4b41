#include "Artifact.h"

#include "Dump.h"
#include "Signature.h"

#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Target/CPU/Passes.h"

using namespace mlir;

namespace tenon {

LogicalResult report(ModuleOp module, llvm::Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(module.getContext()),
                   toString(std::move(error)));
}

LogicalResult lower(ModuleOp module,
                    void (*build)(OpPassManager &, const CompileOptions &),
                    const CompileOptions &options) {
  PassManager passes(module.getContext());
  build(passes, options);
  if (!options.dump.empty() &&
      failed(report(module, dumpStages(passes, module, options.dump))))
    return failure();
  return passes.run(module);
}

/// What the lowering has decided of how `function` is called.
static void complete(runtime::Signature &signature, Operation *function) {
  if (auto bytes = function->getAttrOfType<IntegerAttr>(kFrozenBytesAttr))
    signature.frozenBytes = bytes.getInt();
  // Fusion may have read a frozen argument in place, or not at all.
  for (runtime::Parameter &argument : signature.arguments)
    argument.isCached = false;
  if (auto cached =
          function->getAttrOfType<DenseI64ArrayAttr>(kCachedArgumentsAttr))
    for (int64_t position : cached.asArrayRef())
      signature.arguments[position].isCached = true;
  if (auto list = function->getAttrOfType<DenseI8ArrayAttr>(kResidenceAttr))
    for (auto [parameter, residence] :
         llvm::zip_equal(llvm::concat<runtime::Parameter>(signature.arguments,
                                                          signature.results),
                         list.asArrayRef()))
      parameter.residence = runtime::Residence(residence);
}

FailureOr<Artifact> Artifact::compile(ModuleOp source,
                                      const CompileOptions &options) {
  Artifact artifact;
  runtime::Manifest &manifest = artifact.manifest;
  OwningOpRef<ModuleOp> module = source.clone();
  if (failed(getSignatures(source, manifest.functions)) ||
      failed(lower(*module,
                   options.target == "cpu" ? buildToLLVMPipeline
                                           : buildToNVVMPipeline,
                   options)) ||
      failed(
          report(source,
                 emitObjects(*module, options.cpu).moveInto(artifact.objects))))
    return failure();
  SymbolTable symbols(*module);
  for (runtime::Signature &signature : manifest.functions)
    complete(signature, symbols.lookup(kHostPrefix.str() + signature.name));
  if (auto index = (*module)->getAttrOfType<IntegerAttr>(kGpuIndexAttr))
    manifest.gpuIndex = index.getInt();
  return artifact;
}

} // namespace tenon
