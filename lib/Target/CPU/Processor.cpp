#include "tenon/Target/CPU/Processor.h"

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Model.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Machine.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/CodeGen/TargetPassConfig.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/RegisterTargetPassConfigCallback.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <unistd.h>

using namespace llvm;

namespace tenon::cpu {

static Triple parseTriple(StringRef triple) {
  return Triple(triple.empty() ? sys::getProcessTriple()
                               : Triple::normalize(triple));
}

bool isForeign(StringRef triple) {
  return parseTriple(triple).getArch() != parseTriple({}).getArch();
}

bool isAArch64(StringRef triple) { return parseTriple(triple).isAArch64(); }

static Error checkTriple(StringRef triple) {
  Triple parsed = parseTriple(triple);
  if (is_contained({Triple::x86_64, Triple::aarch64}, parsed.getArch()) &&
      parsed.isOSLinux() &&
      (!parsed.hasEnvironment() || parsed.getEnvironment() == Triple::GNU))
    return Error::success();
  return createStringError("Tenon compiles for x86_64-linux-gnu and "
                           "aarch64-linux-gnu, and not for '" +
                           triple + "'");
}

/// A register tile uses 31 of the 32 vector registers, in an order that fits
/// them. LLVM's scheduler would move its loads up, and then spill.
static void keepSourceOrderOnAArch64() {
  static const RegisterTargetPassConfigCallback callback(
      [](TargetMachine &target, PassManagerBase &, TargetPassConfig *passes) {
        if (target.getTargetTriple().isAArch64())
          passes->disablePass(&MachineSchedulerID);
      });
}

static Expected<std::unique_ptr<TargetMachine>>
create(orc::JITTargetMachineBuilder builder) {
  builder.setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  // A multiplication is fused with an add only where the IR says that it may
  // be.
  builder.getOptions().AllowFPOpFusion = FPOpFusion::Standard;
  // The schedules are for NEON. The rest would gain nothing, and a library that
  // used it would run on fewer systems.
  if (builder.getTargetTriple().isAArch64()) {
    builder.addFeatures({"-sve", "-sme", "-sha3", "-cssc", "-mops"});
    // To load two vectors at once, LLVM would spill from a register tile.
    builder.addFeatures({"+slow-paired-128"});
    keepSourceOrderOnAArch64();
  }
  return builder.createTargetMachine();
}

Expected<std::unique_ptr<TargetMachine>> createTargetMachine(StringRef name,
                                                             StringRef triple) {
  if (Error error = joinErrors(initializeNativeTarget(), checkTriple(triple)))
    return error;
  if (name == "host" && !isForeign(triple)) {
    auto host = orc::JITTargetMachineBuilder::detectHost();
    if (!host)
      return host.takeError();
    return create(std::move(*host));
  }
  orc::JITTargetMachineBuilder builder(parseTriple(triple));
  auto baseline =
      create(builder.setCPU(isAArch64(triple) ? "generic" : "x86-64"));
  if (!baseline || name == "host")
    return baseline;
  if (!(*baseline)->getMCSubtargetInfo()->isCPUStringValid(name))
    return createStringError("'" + name +
                             "' is no processor that LLVM knows for " +
                             builder.getTargetTriple().getArchName());
  auto named = create(builder.setCPU(name.str()));
  if (named && !isAArch64(triple) &&
      !(*named)->getMCSubtargetInfo()->checkFeatures("+64bit"))
    return createStringError("'" + name + "' is no 64-bit processor");
  return named;
}

std::string listFeatures(const TargetMachine &target) {
  std::string features;
  for (const SubtargetFeatureKV &feature :
       target.getMCSubtargetInfo()->getEnabledProcessorFeatures())
    features.append(feature.Key).append(" ");
  return features;
}

Error checkRunsHere(StringRef name, StringRef triple) {
  if (Error error = checkTriple(triple))
    return error;
  if (isForeign(triple))
    return createStringError("code for '" + triple +
                             "' cannot run here; write a library for it");
  if (name.contains(','))
    return createStringError("only a library holds code for several "
                             "processors, as '" +
                             name + "' asks");
  if (name == "host")
    return Error::success();
  auto target = createTargetMachine(name);
  if (!target)
    return target.takeError();
  if (auto missing = runtime::findMissingFeature(listFeatures(**target)))
    return createStringError("code for '" + name +
                             "' cannot run here, since this processor lacks " +
                             *missing);
  return Error::success();
}

int64_t getHostL2Bytes() {
  long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
  return bytes > 0 ? std::clamp<int64_t>(bytes, 256 << 10, 2 << 20)
                   : Machine().l2Bytes;
}

std::string describeHost() {
  std::vector<std::string> parts{sys::getHostCPUName().str(),
                                 std::to_string(getHostL2Bytes())};
  for (const auto &[feature, isPresent] : sys::getHostCPUFeatures())
    if (isPresent &&
        (!feature.starts_with("amx") || runtime::enableMatrixTiles()))
      parts.push_back(feature.str());
  sort(parts);
  return join(parts, ",");
}

} // namespace tenon::cpu
