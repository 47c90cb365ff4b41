#include "Tools.h"

#include "tenon/Target/IREE/Program.h"
#include "llvm/ADT/StringMap.h"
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
  bool usesSPIRV = false;
};
} // namespace

static constexpr std::array<Target, 5> kTargets{{
    {"iree-cpu", "local", "local-task", "", ""},
    {"iree-vulkan", "vulkan", "vulkan", "--iree-vulkan-target=", "", true},
    {"iree-cuda", "cuda", "cuda", "--iree-cuda-target=", "sm_80"},
    {"iree-hip", "hip", "hip", "--iree-rocm-target=", "gfx942"},
    {"iree-metal", "metal", "metal", "--iree-metal-target-platform=", "macos",
     true},
}};

/// Any desktop GPU, whatever the size of its subgroups. IREE's default has no
/// 16-bit types, and gives wrong numbers for them.
static constexpr StringLiteral kPortableVulkan =
    R"(#hal.device.target<"vulkan", [#hal.executable.target<"vulkan-spirv", "vulkan-spirv-fb", )"
    R"({iree_codegen.target_info = #iree_gpu.target<arch = "", features = "spirv:v1.3,cap:Shader", )"
    "wgp = <compute = fp32|fp16|int64|int32|int16|int8, storage = "
    "b64|b32|b16|b8, subgroup = none, "
    "subgroup_size_choices = [32], max_workgroup_sizes = [128, 128, 64], "
    "max_thread_count_per_workgroup = 128, "
    "max_workgroup_memory_bytes = 16384, max_workgroup_counts = [65535, 65535, "
    "65535]>>}>]>";
static constexpr StringLiteral kFastLevel = "--iree-opt-level=O2";
static constexpr StringLiteral kDataTiling = "--iree-opt-data-tiling";
static constexpr StringLiteral kSystemLibrary =
    "--iree-llvmcpu-link-embedded=false";

SmallVector<StringRef> getTargetNames() {
  return map_to_vector(
      kTargets, [](const Target &target) { return StringRef(target.name); });
}

bool usesSPIRV(StringRef name) {
  return any_of(kTargets, [&](const Target &target) {
    return target.name == name && target.usesSPIRV;
  });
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
  Flags flags{"--iree-input-type=none", kFastLevel.str(),
              "--iree-vm-target-index-bits=64",
              // IREE's defaults would change results, or drop checks.
              "--iree-input-demote-f64-to-f32=false",
              "--iree-vm-target-truncate-unsupported-floats=false",
              "--iree-opt-strip-assertions=false"};
  const Target &target = getTarget(options);
  StringRef chip = options.chip.empty() ? StringRef(target.chip) : options.chip;
  auto describe = [&](const Target &each, const Twine &ordinal) {
    return each.device == "vulkan" && chip.empty()
               ? kPortableVulkan.str()
               : (each.device + ordinal).str();
  };
  if (devices.empty())
    flags.push_back("--iree-hal-target-device=" + describe(target, ""));
  StringMap<unsigned> counts;
  for (const std::string &device : devices) {
    const Target &own = getTarget(options, device);
    flags.push_back("--iree-hal-target-device=" + device + "=" +
                    describe(own, "[" + Twine(counts[own.name]++) + "]"));
  }
  if (!target.chipFlag.empty() && !chip.empty())
    flags.push_back((target.chipFlag + chip).str());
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
  if (flags.size() < count)
    return true;
  // The fusions of O2 make some kernels that IREE cannot then distribute.
  auto *level = find(flags, kFastLevel);
  if (level == flags.end())
    return false;
  *level = "--iree-opt-level=O1";
  return true;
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
    found = sys::findProgramByName(name, sys::path::parent_path(own));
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
