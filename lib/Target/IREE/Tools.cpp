#include "Tools.h"

#include "tenon/Target/IREE/Program.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Program.h"

using namespace llvm;

namespace tenon::iree {

namespace {
struct Target {
  StringLiteral name;
  /// IREE's names for its device, and for the driver that runs it.
  StringLiteral device, driver;
  /// The flag that takes the option `chip`, and its default.
  StringLiteral chipFlag, chip;
};
} // namespace

static constexpr std::array<Target, 5> kTargets{{
    {"iree-cpu", "local", "local-task", "", ""},
    {"iree-vulkan", "vulkan", "vulkan",
     "--iree-vulkan-target=", "vp_android_baseline_2022"},
    {"iree-cuda", "cuda", "cuda", "--iree-cuda-target=", "sm_80"},
    {"iree-hip", "hip", "hip", "--iree-rocm-target=", "gfx942"},
    {"iree-metal", "metal", "metal", "--iree-metal-target-platform=", "macos"},
}};

static constexpr StringLiteral kDataTiling = "--iree-opt-data-tiling";
static constexpr StringLiteral kSystemLibrary =
    "--iree-llvmcpu-link-embedded=false";

SmallVector<StringRef> getTargetNames() {
  return map_to_vector(
      kTargets, [](const Target &target) { return StringRef(target.name); });
}

/// Of a device that a module names: the host's CPU, or one of the target's.
static const Target &getTarget(const CompileOptions &options,
                               StringRef device = {}) {
  return device == "cpu" ? kTargets.front()
                         : *find_if(kTargets, [&](const Target &target) {
                             return target.name == options.target;
                           });
}

Flags getCompileFlags(const CompileOptions &options,
                      ArrayRef<std::string> devices) {
  Flags flags{"--iree-input-type=none", "--iree-opt-level=O2",
              "--iree-vm-target-index-bits=64",
              // IREE's defaults would change results, or drop checks.
              "--iree-input-demote-f64-to-f32=false",
              "--iree-vm-target-truncate-unsupported-floats=false",
              "--iree-opt-strip-assertions=false"};
  const Target &target = getTarget(options);
  if (devices.empty())
    flags.push_back(("--iree-hal-target-device=" + target.device).str());
  for (auto [number, device] : enumerate(devices))
    flags.push_back(("--iree-hal-target-device=" + device + "=" +
                     getTarget(options, device).device + "[" +
                     Twine(count_if(devices.take_front(number),
                                    [&](StringRef other) {
                                      return &getTarget(options, other) ==
                                             &getTarget(options, device);
                                    })) +
                     "]")
                        .str());
  if (!target.chipFlag.empty())
    flags.push_back(
        (target.chipFlag + (options.chip.empty() ? StringRef(target.chip)
                                                 : StringRef(options.chip)))
            .str());
  if (target.chipFlag.empty() || is_contained(devices, "cpu"))
    flags.append({"--iree-hal-local-target-device-backends=llvm-cpu",
                  "--iree-llvmcpu-target-cpu=" + options.cpu,
                  "--iree-llvmcpu-skip-intermediate-roundings=false"});
  if (target.chipFlag.empty())
    flags.emplace_back(kDataTiling);
  if (const char *extra = std::getenv("TENON_IREE_FLAGS"))
    for (StringRef flag : split(extra, ' '))
      if (!flag.empty())
        flags.emplace_back(flag);
  return flags;
}

bool retreat(Flags &flags, StringRef message) {
  // IREE's portable format has only a part of libm.
  if (message.contains("undefined symbol") &&
      !is_contained(flags, kSystemLibrary)) {
    flags.insert(flags.begin(), kSystemLibrary.str());
    return true;
  }
  // Data tiling fails on some dynamic shapes.
  size_t count = flags.size();
  erase(flags, kDataTiling);
  return flags.size() < count;
}

Flags getDeviceFlags(const CompileOptions &options,
                     ArrayRef<std::string> devices) {
  if (devices.empty())
    return {("--device=" + getTarget(options).driver).str()};
  return map_to_vector(devices, [&](StringRef device) {
    const Target &target = getTarget(options, device);
    StringRef index = device.rsplit('_').second;
    return ("--device=" + target.driver +
            (target.chipFlag.empty() ? "" : "://" + index))
        .str();
  });
}

Expected<std::string> findTool(StringRef name, const CompileOptions &options) {
  std::string own = sys::fs::getMainExecutable(nullptr, nullptr);
  auto found = options.ireeTools.empty()
                   ? sys::findProgramByName(name)
                   : sys::findProgramByName(name, StringRef(options.ireeTools));
  if (!found && options.ireeTools.empty())
    found = sys::findProgramByName(
        name, {sys::path::parent_path(own), TENON_PYTHON_SCRIPTS});
  if (!found)
    return createStringError("the target '" + options.target + "' needs " +
                             name + ", which is not " +
                             (options.ireeTools.empty()
                                  ? "on the PATH"
                                  : "in " + options.ireeTools) +
                             "; pip install 'tenon-mlir[iree]' brings it");
  return *found;
}

Expected<std::string> runTool(StringRef tool, ArrayRef<std::string> flags) {
  SmallString<128> log;
  if (std::error_code error = sys::fs::createTemporaryFile("tenon", "log", log))
    return errorCodeToError(error);
  FileRemover remover(log);
  SmallVector<StringRef> command{tool};
  append_range(command, flags);
  std::string trouble;
  int status =
      sys::ExecuteAndWait(tool, command, std::nullopt,
                          {{""}, log.str(), log.str()}, 0, 0, &trouble);
  auto printed = MemoryBuffer::getFile(log);
  if (!printed)
    return errorCodeToError(printed.getError());
  if (status != 0)
    return createStringError(((*printed)->getBuffer() + trouble).str());
  return (*printed)->getBuffer().str();
}

std::string formatCommand(StringRef tool, ArrayRef<std::string> flags) {
  std::string text;
  raw_string_ostream out(text);
  sys::printArg(out, tool, /*Quote=*/false);
  for (const std::string &flag : flags)
    sys::printArg(out << ' ', flag, /*Quote=*/StringRef(flag).contains('['));
  return text;
}

} // namespace tenon::iree
