#include "tenon/Compiler/Executable.h"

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

llvm::Error Executable::link(ModuleOp module,
                             std::vector<runtime::Signature> signatures,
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

std::unique_ptr<Executable> Executable::compile(ModuleOp source,
                                                const CompileOptions &given) {
  auto fail = [&](const Twine &message) {
    emitError(UnknownLoc::get(source.getContext()), message);
    return nullptr;
  };
  CompileOptions options = given;
  const runtime::cuda::Driver *driver = nullptr;
  if (options.target == "cuda")
    driver = &runtime::cuda::Driver::getInstalled();
  else if (options.target == "cuda-emulated")
    driver = &cuda::getEmulator();
  else if (options.target != "cpu")
    return fail("unknown target '" + options.target +
                "'; Tenon has cpu, cuda and cuda-emulated");
  if (driver) {
    llvm::Expected<cuda::Chip> present = cuda::Chip::of(*driver, 0);
    if (!present)
      return fail(toString(present.takeError()));
    if (options.chip.empty())
      options.chip = present->name;
  }
  if (llvm::Error error = cpu::checkRunsHere(options.cpu))
    return fail(toString(std::move(error)));
  if (failed(verify(source)))
    return nullptr;
  std::vector<runtime::Signature> signatures;
  for (auto function : source.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    FailureOr<runtime::Signature> signature = getSignature(function);
    if (failed(signature))
      return nullptr;
    signatures.push_back(std::move(*signature));
  }

  OwningOpRef<ModuleOp> module = source.clone();
  PassManager passes(source.getContext());
  (driver ? buildToNVVMPipeline : buildToLLVMPipeline)(passes, options);
  if (failed(passes.run(*module)))
    return nullptr;
  auto jit = load(*module, options.cpu);
  if (!jit)
    return fail(toString(jit.takeError()));

  std::unique_ptr<Executable> executable(new Executable);
  executable->jit = std::move(*jit);
  if (llvm::Error error =
          executable->link(*module, std::move(signatures), driver))
    return fail(toString(std::move(error)));
  return executable;
}

} // namespace tenon
