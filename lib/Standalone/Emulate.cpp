// Targets that run AArch64 code on another machine: they link a library, and
// start QEMU for each call.

#include "tenon/Standalone/Library.h"

#include "Embedded.h"
#include "Link.h"

#include "tenon/Runtime/Layout.h"
#include "tenon/Runtime/Transfer.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <fstream>

using namespace llvm;

namespace tenon::standalone {

/// Where Debian's cross compiler has the system's libraries.
static constexpr StringLiteral kSystemRoot = "/usr/aarch64-linux-gnu";

namespace {
struct Emulation {
  /// The target's name, the processor's in LLVM, and the nearest in QEMU.
  StringLiteral name, cpu, model;
};

class Emulator : public runtime::Delegate {
public:
  ~Emulator() override { (void)sys::fs::remove_directories(folder); }

  Error prepare(StringRef model, MemoryBufferRef library);
  std::optional<runtime::Failure> call(const runtime::Signature &signature,
                                       std::span<const TenonValue> arguments,
                                       std::span<TenonValue> results,
                                       std::shared_ptr<void> &,
                                       const TenonStream *) override;

private:
  std::string locate(const Twine &name) const {
    return (folder + "/" + name).str();
  }

  SmallString<128> folder;
  std::vector<std::string> command;
  std::atomic<uint64_t> calls = 0;
};

class EmulatedTarget : public Target {
public:
  explicit EmulatedTarget(Emulation emulation) : emulation(emulation) {}

  StringRef getName() const override { return emulation.name; }
  void buildPipeline(mlir::OpPassManager &passes,
                     const CompileOptions &options) const override {
    buildToLLVMPipeline(passes, retarget(options));
  }
  std::unique_ptr<LoadedModule>
  load(mlir::ModuleOp module, const CompileOptions &options) const override;

private:
  CompileOptions retarget(CompileOptions options) const {
    options.triple = "aarch64-linux-gnu";
    options.cpu = emulation.cpu;
    options.tune.clear();
    return options;
  }

  Emulation emulation;
};
} // namespace

Error Emulator::prepare(StringRef model, MemoryBufferRef library) {
  ErrorOr<std::string> qemu = sys::findProgramByName("qemu-aarch64");
  if (!qemu || !sys::fs::exists(kSystemRoot) || getAArch64Runner().empty())
    return createStringError(
        "emulating AArch64 on x86-64 needs qemu-aarch64 and the system's "
        "libraries: on Debian, install qemu-user and libstdc++6-arm64-cross");
  if (std::error_code error = sys::fs::createUniqueDirectory("tenon", folder))
    return createFileError(folder, error);
  std::string runner = locate("runner"), path = locate("model.so");
  command = {*qemu, "-L", kSystemRoot.str(), "-cpu", model.str(), runner, path};
  if (Error error = joinErrors(writeBytes(runner, getAArch64Runner()),
                               writeBytes(path, library.getBuffer())))
    return error;
  return errorCodeToError(sys::fs::setPermissions(runner, sys::fs::owner_all));
}

static std::optional<runtime::Failure>
readAnswer(std::istream &answer, const runtime::Signature &signature,
           std::span<const TenonValue> arguments,
           std::span<TenonValue> results) {
  if (auto code = TenonErrorCode(answer.get()); code != TenonOk)
    return runtime::Failure(code, {std::istreambuf_iterator(answer), {}});
  for (auto [parameter, argument] : zip_equal(signature.arguments, arguments)) {
    if (!parameter.isMutated)
      continue;
    runtime::OwnedMemory memory;
    std::optional<TenonValue> updated = runtime::readValue(answer, memory);
    if (!updated)
      return runtime::Failure::outOfMemory();
    runtime::copyElements(*updated, argument);
  }
  std::vector<runtime::OwnedMemory> memory(results.size());
  for (auto [result, own] : zip_equal(results, memory)) {
    std::optional<TenonValue> value = runtime::readValue(answer, own);
    if (!value)
      return runtime::Failure::outOfMemory();
    result = *value;
  }
  // The caller owns the results now.
  for (runtime::OwnedMemory &own : memory)
    std::ignore = own.release();
  return std::nullopt;
}

std::optional<runtime::Failure>
Emulator::call(const runtime::Signature &signature,
               std::span<const TenonValue> arguments,
               std::span<TenonValue> results, std::shared_ptr<void> &,
               const TenonStream *) {
  std::string request = locate(Twine(++calls)), answer = request + ".answer";
  scope_exit cleanup([&] {
    (void)sys::fs::remove(request);
    (void)sys::fs::remove(answer);
  });
  std::ofstream out(request, std::ios::binary);
  for (const TenonValue &argument : arguments)
    runtime::writeValue(out, argument);
  SmallVector<StringRef> words(command.begin(), command.end());
  words.append({signature.name, request, answer});
  std::string cause = "it could not make the call";
  if (!out.flush() || sys::ExecuteAndWait(words.front(), words, std::nullopt,
                                          {}, 0, 0, &cause) != 0)
    return runtime::Failure(TenonDeviceError, "QEMU failed: " + cause);
  std::ifstream in(answer, std::ios::binary);
  return readAnswer(in, signature, arguments, results);
}

std::unique_ptr<LoadedModule>
EmulatedTarget::load(mlir::ModuleOp module, const CompileOptions &given) const {
  CompileOptions options = retarget(given);
  mlir::FailureOr<Variants> variants = compileVariants(module, *this, options);
  if (failed(variants))
    return nullptr;
  std::vector<runtime::Signature> &functions =
      variants->front().artifact.manifest.functions;
  std::unique_ptr<MemoryBuffer> library;
  auto emulator = std::make_unique<Emulator>();
  if (failed(report(module, link(*variants, options.triple, "model.so",
                                 Names("model", functions))
                                .moveInto(library))) ||
      failed(report(module, emulator->prepare(emulation.model, *library))))
    return nullptr;
  return LoadedModule::of(std::move(emulator), std::move(functions));
}

void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    tenon::registerTargets();
    // One for each way to multiply bytes.
    for (Emulation emulation :
         {Emulation{"qemu-cortex-a53", "cortex-a53", "cortex-a53"},
          {"qemu-neoverse-n1", "neoverse-n1", "neoverse-n1"},
          {"qemu-neoverse-v1", "neoverse-v1", "max,sve=off,pauth=off"}})
      registerTarget(std::make_unique<EmulatedTarget>(emulation));
  });
}

} // namespace tenon::standalone
