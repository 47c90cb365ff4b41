#include "tenon/Compiler/Executable.h"

#include "Dump.h"
#include "Object.h"
#include "Signature.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Runtime/CUDA/Program.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Machine.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CUDA/Chip.h"
#include "tenon/Target/IREE/Program.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

using namespace mlir;
namespace orc = llvm::orc;

namespace tenon {

Executable::Executable() = default;
Executable::~Executable() = default;

const runtime::Function *Executable::lookup(StringRef name) const {
  auto found = llvm::find_if(functions, [&](const runtime::Function &function) {
    return function.getSignature().name == name;
  });
  return found == functions.end() ? nullptr : &*found;
}

static llvm::Expected<std::unique_ptr<orc::LLJIT>> load(ModuleOp module,
                                                        StringRef cpu) {
  auto objects = emitObjects(module, cpu);
  if (!objects)
    return objects.takeError();
#define TENON_PROVIDE(name) {#name, name},
  return loadObjects(*objects, {TENON_RUNTIME_FUNCTIONS(TENON_PROVIDE)});
#undef TENON_PROVIDE
}

/// What the lowering has decided of how `function` is called.
static void complete(runtime::Signature &signature, Operation *function) {
  if (auto bytes = function->getAttrOfType<IntegerAttr>(kFrozenBytesAttr))
    signature.frozenBytes = bytes.getInt();
  if (auto list = function->getAttrOfType<DenseI8ArrayAttr>(kResidenceAttr))
    for (auto [parameter, residence] :
         llvm::zip_equal(llvm::concat<runtime::Parameter>(signature.arguments,
                                                          signature.results),
                         list.asArrayRef()))
      parameter.residence = runtime::Residence(residence);
}

llvm::Error Executable::link(ModuleOp module, Signatures signatures,
                             const runtime::cuda::Driver *driver) {
  if (driver) {
    auto image = jit->lookup(runtime::kCudaImage);
    if (!image)
      return image.takeError();
    auto messages = jit->lookup(runtime::kCudaMessages);
    if (!messages)
      return messages.takeError();
    auto index = module->getAttrOfType<IntegerAttr>(kGpuIndexAttr);
    program = std::make_unique<runtime::cuda::Program>(
        *driver, image->toPtr<const char *>(), messages->toPtr<const char *>(),
        index ? std::optional<int>(index.getInt()) : std::nullopt);
  }
  SymbolTable symbols(module);
  for (runtime::Signature &signature : signatures) {
    complete(signature, symbols.lookup(kHostPrefix.str() + signature.name));
    auto entry = jit->lookup(runtime::kEntryPrefix + signature.name);
    if (!entry)
      return entry.takeError();
    functions.emplace_back(std::move(signature),
                           entry->toPtr<runtime::EntryPoint>(), program.get());
  }
  return llvm::Error::success();
}

static LogicalResult report(ModuleOp module, llvm::Error error) {
  if (!error)
    return success();
  return emitError(UnknownLoc::get(module.getContext()),
                   toString(std::move(error)));
}

static LogicalResult
lower(ModuleOp module, void (*build)(OpPassManager &, const CompileOptions &),
      const CompileOptions &options) {
  PassManager passes(module.getContext());
  build(passes, options);
  StringRef dump =
      options.dump.empty() ? std::getenv("TENON_DUMP") : options.dump.c_str();
  if (!dump.empty() && failed(report(module, dumpStages(passes, module, dump))))
    return failure();
  return passes.run(module);
}

LogicalResult Executable::compileNatively(ModuleOp module,
                                          Signatures signatures,
                                          CompileOptions options) {
  const runtime::cuda::Driver *driver = nullptr;
  if (options.target != "cpu") {
    driver = options.target == "cuda" ? &runtime::cuda::Driver::getInstalled()
                                      : &cuda::getEmulator();
    llvm::Expected<cuda::Chip> present = cuda::Chip::of(*driver, 0);
    if (!present)
      return report(module, present.takeError());
    if (options.chip.empty())
      options.chip = present->name;
  }
  return success(
      succeeded(report(module, cpu::checkRunsHere(options.cpu))) &&
      succeeded(lower(module,
                      driver ? buildToNVVMPipeline : buildToLLVMPipeline,
                      options)) &&
      succeeded(report(module, load(module, options.cpu).moveInto(jit))) &&
      succeeded(report(module, link(module, std::move(signatures), driver))));
}

LogicalResult Executable::compileWithIree(ModuleOp module,
                                          Signatures signatures,
                                          CompileOptions options) {
  auto created = iree::Program::create(options);
  if (!created)
    return report(module, created.takeError());
  options.parameters = (*created)->getConstantsPath();
  options.freezes = true;
  if (failed(lower(module, buildToIREEPipeline, options)) ||
      failed(report(module, (*created)->compile(module))))
    return failure();
  delegate = std::move(*created);
  for (runtime::Signature &signature : signatures)
    functions.emplace_back(std::move(signature), *delegate);
  return success();
}

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const CompileOptions &options) {
  SmallVector<StringRef> targets{"cpu", "cuda", "cuda-emulated"};
  targets.append(iree::getTargetNames());
  if (!llvm::is_contained(targets, options.target)) {
    emitError(UnknownLoc::get(source.getContext()))
        << "unknown target '" << options.target << "'; Tenon has "
        << llvm::join(targets, ", ");
    return nullptr;
  }
  if (failed(verify(source)))
    return nullptr;
  Signatures signatures;
  for (auto function : source.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    FailureOr<runtime::Signature> signature = getSignature(function);
    if (failed(signature))
      return nullptr;
    signatures.push_back(std::move(*signature));
  }
  OwningOpRef<ModuleOp> module = source.clone();
  std::unique_ptr<Executable> executable(new Executable);
  auto method = options.target.starts_with("iree-")
                    ? &Executable::compileWithIree
                    : &Executable::compileNatively;
  return succeeded(std::invoke(method, *executable, *module,
                               std::move(signatures), options))
             ? std::move(executable)
             : nullptr;
}

} // namespace tenon
