#include "tenon/CAPI/Tenon.h"

#include "mlir/CAPI/Diagnostics.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "tenon/CAPI/Iree.h"
#include "tenon/Compiler/Executable.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Standalone/Library.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Support/WatchedMemory.h"
#include "tenon/Target/IREE/Program.h"
#include "llvm/Support/SourceMgr.h"

using namespace tenon;

struct TenonFrozenState : runtime::FrozenState {
  explicit TenonFrozenState(bool watches) : watches(watches) {}

  /// Invalidates the state if an argument that it was derived from has changed.
  void refresh(const runtime::Signature &signature,
               std::span<const TenonValue> arguments);

  const bool watches;
  std::mutex watching;
  std::vector<std::unique_ptr<WatchedMemory>> watched;
};

void TenonFrozenState::refresh(const runtime::Signature &signature,
                               std::span<const TenonValue> arguments) {
  std::scoped_lock lock(watching);
  watched.resize(arguments.size());
  bool hasChanged = false;
  std::optional<WatchedMemory::Moment> moment;
  for (auto [parameter, value, memory] :
       llvm::zip_equal(signature.arguments, arguments, watched)) {
    if (!parameter.isCached)
      continue;
    llvm::ArrayRef bytes(static_cast<const uint8_t *>(value.data),
                         runtime::getSpanBytes(value));
    if (memory && memory->getBytes().data() == bytes.data() &&
        memory->getBytes().size() == bytes.size()) {
      moment = moment ? moment : WatchedMemory::now();
      hasChanged |= memory->hasChanged(*moment);
    } else {
      memory.reset();
      memory = std::make_unique<WatchedMemory>(bytes);
      hasChanged = true;
    }
  }
  if (hasChanged)
    invalidate();
}

static const runtime::Function &unwrap(const TenonFunction *function) {
  return *reinterpret_cast<const runtime::Function *>(function);
}

MlirContext tenonContextCreate() {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  standalone::registerTargets();
  // A pool of threads would not survive a fork, as data loaders make them.
  auto *context =
      new mlir::MLIRContext(registry, mlir::MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  for (llvm::StringRef dialect : {"tenon", "func", "math", "scf"})
    context->getOrLoadDialect(dialect);
  return wrap(context);
}

static MlirModule
parse(MlirContext context,
      llvm::Expected<std::unique_ptr<llvm::MemoryBuffer>> buffer) {
  if (!buffer) {
    emitError(mlir::UnknownLoc::get(unwrap(context)),
              toString(buffer.takeError()));
    return {};
  }
  auto sources = std::make_shared<llvm::SourceMgr>();
  sources->AddNewSourceBuffer(std::move(*buffer), {});
  return wrap(parseSource(sources, unwrap(context)).release());
}

MlirModule tenonModuleParse(MlirContext context, MlirStringRef source,
                            MlirStringRef name) {
  return parse(context, prepareSource(llvm::MemoryBuffer::getMemBufferCopy(
                            unwrap(source), unwrap(name))));
}

MlirModule tenonModuleRead(MlirContext context, MlirStringRef path) {
  return parse(context, readSource(unwrap(path)));
}

void tenonRegisterPasses() { registerPasses(); }

MlirAttribute tenonDiagnosticGetFacts(MlirDiagnostic diagnostic) {
  return wrap(mlir::Attribute(getFacts(unwrap(diagnostic))));
}

bool tenonGetOptionInfo(size_t index, TenonOptionInfo *info) {
  static const auto defaults =
      llvm::map_to_vector(getOptionTable(), [](const OptionInfo &option) {
        return option.getText({});
      });
  if (index >= defaults.size())
    return false;
  const OptionInfo &option = getOptionTable()[index];
  using enum OptionInfo::Taker;
  auto isIn = [&](OptionInfo::Taker taker) {
    return (option.takers & taker) != 0;
  };
  *info = {wrap(option.name), wrap(option.help),   wrap(defaults[index]),
           option.isFlag(),   isIn(CApi),          isIn(Python),
           isIn(TensorRun),   isIn(TensorCompile), isIn(Pipelines)};
  return true;
}

bool tenonGetTargetName(size_t index, MlirStringRef *name) {
  standalone::registerTargets();
  llvm::SmallVector<const Target *> targets = getTargets();
  if (index >= targets.size())
    return false;
  *name = wrap(targets[index]->getName());
  return true;
}

bool tenonTargetTakesCudaTensors(MlirStringRef name) {
  standalone::registerTargets();
  const Target *target = lookupTarget(unwrap(name));
  return target && target->takesCudaTensors();
}

bool tenonTargetReadsOption(MlirStringRef name, MlirStringRef option) {
  standalone::registerTargets();
  const Target *target = lookupTarget(unwrap(name));
  return target && target->readsOption(unwrap(option));
}

static std::optional<CompileOptions>
readOptions(MlirModule module, llvm::ArrayRef<TenonOption> given) {
  CompileOptions options;
  for (auto [name, value] : given) {
    if (options.set(unwrap(name), unwrap(value)))
      continue;
    emitError(mlir::UnknownLoc::get(unwrap(module).getContext()))
        << "there is no option " << unwrap(name) << "=" << unwrap(value);
    return std::nullopt;
  }
  return options;
}

TenonExecutable *tenonCompile(MlirModule module, const TenonOption *given,
                              size_t count) {
  std::optional<CompileOptions> options = readOptions(module, {given, count});
  if (!options)
    return nullptr;
  return reinterpret_cast<TenonExecutable *>(
      Executable::compile(unwrap(module), *options).release());
}

bool tenonWriteLibrary(MlirModule module, const TenonOption *given,
                       size_t count, MlirStringRef path) {
  std::optional<CompileOptions> options = readOptions(module, {given, count});
  return options && succeeded(standalone::writeLibrary(unwrap(module), *options,
                                                       unwrap(path)));
}

const char *tenonOpenLibrary(MlirStringRef path, TenonExecutable **executable) {
  static thread_local std::string error;
  auto opened = Executable::open(unwrap(path));
  if (!opened)
    return error.assign(toString(opened.takeError())).c_str();
  *executable = reinterpret_cast<TenonExecutable *>(opened->release());
  return nullptr;
}

void tenonExecutableDestroy(TenonExecutable *executable) {
  delete reinterpret_cast<Executable *>(executable);
}

void tenonExecutableTrim(const TenonExecutable *executable) {
  reinterpret_cast<const Executable *>(executable)->trim();
}

const TenonFunction *tenonExecutableLookup(const TenonExecutable *executable,
                                           MlirStringRef name) {
  return reinterpret_cast<const TenonFunction *>(
      reinterpret_cast<const Executable *>(executable)->lookup(unwrap(name)));
}

const TenonSignature *tenonFunctionGetSignature(const TenonFunction *function) {
  return &unwrap(function).getDescription();
}

size_t tenonFunctionGetResultCount(const TenonFunction *function) {
  return unwrap(function).getSignature().results.size();
}

bool tenonFunctionMutates(const TenonFunction *function, size_t argument) {
  const auto &arguments = unwrap(function).getSignature().arguments;
  return argument < arguments.size() && arguments[argument].isMutated;
}

const char *tenonFunctionCall(const TenonFunction *function,
                              const TenonValue *arguments, size_t count,
                              TenonValue *results, TenonFrozenState *state) {
  return tenonFunctionCallInStream(function, arguments, count, results, state,
                                   nullptr);
}

static bool isOnGpu(llvm::ArrayRef<runtime::Parameter> parameters,
                    size_t index) {
  return index < parameters.size() &&
         parameters[index].residence == runtime::Residence::Gpu;
}

bool tenonFunctionTakesOnGpu(const TenonFunction *function, size_t argument) {
  return isOnGpu(unwrap(function).getSignature().arguments, argument);
}

bool tenonFunctionReturnsOnGpu(const TenonFunction *function, size_t result) {
  return isOnGpu(unwrap(function).getSignature().results, result);
}

static int32_t getGpu(llvm::ArrayRef<runtime::Parameter> parameters,
                      size_t index) {
  return int32_t(index < parameters.size() ? parameters[index].gpu
                                           : runtime::kFirstGpu);
}

int32_t tenonFunctionGetArgumentGpu(const TenonFunction *function,
                                    size_t argument) {
  return getGpu(unwrap(function).getSignature().arguments, argument);
}

int32_t tenonFunctionGetResultGpu(const TenonFunction *function,
                                  size_t result) {
  return getGpu(unwrap(function).getSignature().results, result);
}

void tenonUseGpuResources(const TenonGpuResources *resources) {
  runtime::useGpuResources(resources);
}

const char *tenonFunctionCallInStream(const TenonFunction *function,
                                      const TenonValue *arguments, size_t count,
                                      TenonValue *results,
                                      TenonFrozenState *state,
                                      const TenonStream *stream) {
  const runtime::Signature &signature = unwrap(function).getSignature();
  // The memory of a call that will be rejected may not be there to read.
  if (state && state->watches &&
      !signature.check({arguments, count}, signature.results.size()))
    state->refresh(signature, {arguments, count});
  return runtime::recordOutcome(unwrap(function).call(
      {arguments, count}, {results, signature.results.size()}, state, stream));
}

TenonErrorCode tenonGetLastErrorCode() { return runtime::getLastErrorCode(); }

void tenonObserveKernels(void (*notify)(void *, const char *), void *context) {
  runtime::observeKernels({notify, context});
}

TenonExternalHandler tenonHandleExternalCalls(TenonExternalHandler handler) {
  return runtime::handleExternalCalls(handler);
}

void tenonSetIreeRuntime(const TenonIreeRuntime *runtime) {
  iree::setRuntime(*runtime);
}

void tenonFree(void *data) { runtime::release(data); }
void tenonTrimMemory() { runtime::trim(); }
int64_t tenonGetBytesInUse() { return runtime::getBytesInUse(); }

TenonFrozenState *tenonFrozenStateCreate() {
  return new TenonFrozenState(/*watches=*/false);
}
TenonFrozenState *tenonFrozenStateCreateWatching() {
  return new TenonFrozenState(/*watches=*/true);
}
void tenonFrozenStateDestroy(TenonFrozenState *state) { delete state; }
