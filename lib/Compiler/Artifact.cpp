#include "tenon/Compiler/Artifact.h"

#include "Dump.h"
#include "Object.h"
#include "Signature.h"

#include "mlir/Pass/PassManager.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Target/CPU/Passes.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon {

LogicalResult report(ModuleOp module, llvm::Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(module.getContext()),
                   toString(std::move(error)));
}

const Target *findTarget(ModuleOp module, const CompileOptions &options) {
  registerTargets();
  const Target *target = lookupTarget(options.target);
  if (!target)
    emitError(UnknownLoc::get(module.getContext()))
        << "unknown target '" << options.target << "'; Tenon has "
        << llvm::join(
               llvm::map_range(getTargets(), std::mem_fn(&Target::getName)),
               ", ");
  return target;
}

LogicalResult runPipeline(ModuleOp module, const Target &target,
                          const CompileOptions &options) {
  PassManager passes(module.getContext());
  target.buildPipeline(passes, options);
  if (options.explain)
    forwardRemarks(module.getContext());
  if (StringRef folder = getDumpFolder(options);
      !folder.empty() &&
      failed(report(module, dumpStages(passes, module, folder))))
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
  auto parameters =
      llvm::concat<runtime::Parameter>(signature.arguments, signature.results);
  if (auto list = function->getAttrOfType<DenseI8ArrayAttr>(kResidenceAttr))
    for (auto [parameter, residence] :
         llvm::zip_equal(parameters, list.asArrayRef()))
      parameter.residence = runtime::Residence(residence);
  if (auto list =
          function->getAttrOfType<DenseI64ArrayAttr>(kDeviceIndicesAttr))
    for (auto [parameter, gpu] : llvm::zip_equal(parameters, list.asArrayRef()))
      parameter.gpu = gpu;
}

FailureOr<Artifact> Artifact::compile(ModuleOp source, const Target &target,
                                      const CompileOptions &options) {
  Artifact artifact;
  runtime::Manifest &manifest = artifact.manifest;
  OwningOpRef<ModuleOp> module = source.clone();
  if (failed(getSignatures(source, manifest.functions)) ||
      failed(runPipeline(*module, target, options)) ||
      failed(report(source,
                    emitObjects(*module, options).moveInto(artifact.objects))))
    return failure();
  SymbolTable symbols(*module);
  for (runtime::Signature &signature : manifest.functions)
    complete(signature, symbols.lookup(kHostPrefix.str() + signature.name));
  if (auto index = (*module)->getAttrOfType<IntegerAttr>(kDeviceIndexAttr))
    manifest.gpuIndex = index.getInt();
  if (auto others =
          (*module)->getAttrOfType<DenseI64ArrayAttr>(kOtherDevicesAttr))
    manifest.otherGpus = others.asArrayRef().vec();
  return artifact;
}

} // namespace tenon
