#include "tenon/Target/CPU/Machine.h"

#include "tenon/Support/NativeCode.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"

#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace tenon::cpu {

Expected<std::unique_ptr<TargetMachine>> createTargetMachine(StringRef name) {
  if (Error error = initializeNativeTarget())
    return error;
  auto builder = orc::JITTargetMachineBuilder::detectHost();
  if (!builder)
    return builder.takeError();
  builder->setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  // A product is fused with a sum only where the IR says that it may be.
  builder->getOptions().AllowFPOpFusion = FPOpFusion::Standard;
  auto host = builder->createTargetMachine();
  if (!host || name == "host")
    return host;

  if (!(*host)->getMCSubtargetInfo()->isCPUStringValid(name))
    return createStringError("'" + name + "' is no processor that LLVM knows");
  builder->setCPU(name.str()).setFeatures("");
  auto named = builder->createTargetMachine();
  if (named && (*named)->getTargetTriple().isX86_64() &&
      !(*named)->getMCSubtargetInfo()->checkFeatures("+64bit"))
    return createStringError("'" + name + "' is no 64-bit processor");
  return named;
}

Error checkRunsHere(StringRef name) {
  if (name == "host")
    return Error::success();
  auto target = createTargetMachine(name);
  if (!target)
    return target.takeError();
  StringMap<bool> host = sys::getHostCPUFeatures();
  for (const SubtargetFeatureKV &feature :
       (*target)->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    if (auto found = host.find(feature.Key);
        found != host.end() && !found->second)
      return createStringError(
          "code for '" + name +
          "' cannot run here, since this processor lacks " + feature.Key);
  return Error::success();
}

std::string describeHost() {
  std::vector<std::string> parts{sys::getHostCPUName().str()};
  for (const auto &[feature, isPresent] : sys::getHostCPUFeatures())
    if (isPresent)
      parts.push_back(feature.str());
  sort(parts);
  return join(parts, ",");
}

Expected<Machine> Machine::get(StringRef name) {
  auto target = createTargetMachine(name);
  if (!target)
    return target.takeError();
  if (!(*target)->getTargetTriple().isX86())
    return Machine{16, 32};
  const MCSubtargetInfo &features = *(*target)->getMCSubtargetInfo();
  if (features.checkFeatures("+avx512bw"))
    return Machine{64, 32};
  return Machine{features.checkFeatures("+avx2") ? 32 : 16, 16};
}

} // namespace tenon::cpu
