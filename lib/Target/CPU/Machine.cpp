#include "tenon/Target/CPU/Machine.h"

#include "tenon/Runtime/ABI.h"
#include "tenon/Runtime/Model.h"
#include "tenon/Support/NativeCode.h"
#include "llvm/ExecutionEngine/Orc/JITTargetMachineBuilder.h"
#include "llvm/MC/MCSubtargetInfo.h"

#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

#include <unistd.h>

using namespace llvm;

namespace tenon::cpu {

Expected<std::unique_ptr<TargetMachine>> createTargetMachine(StringRef name) {
  if (Error error = initializeNativeTarget())
    return error;
  auto builder = orc::JITTargetMachineBuilder::detectHost();
  if (!builder)
    return builder.takeError();
  builder->setRelocationModel(Reloc::PIC_).setCodeModel(CodeModel::Small);
  // A multiplication is fused with an add only where the IR says that it may
  // be.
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

std::string listFeatures(const TargetMachine &target) {
  std::string features;
  for (const SubtargetFeatureKV &feature :
       target.getMCSubtargetInfo()->getEnabledProcessorFeatures())
    features.append(feature.Key).append(" ");
  return features;
}

Error checkRunsHere(StringRef name) {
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

static int64_t getHostL2Bytes() {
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

Expected<Machine> Machine::get(StringRef name, StringRef instructions) {
  instructions = instructions.empty() ? name : instructions;
  auto target = createTargetMachine(name);
  if (!target)
    return target.takeError();
  auto runner = createTargetMachine(instructions);
  if (!runner)
    return runner.takeError();
  Machine machine;
  if (name == "host")
    machine.l2Bytes = getHostL2Bytes();
  if (!(*target)->getTargetTriple().isX86()) {
    machine.vectorRegisters = 32;
    return machine;
  }
  const MCSubtargetInfo &shape = *(*target)->getMCSubtargetInfo(),
                        &usable = *(*runner)->getMCSubtargetInfo();
  if (!shape.checkFeatures("+avx512bw")) {
    bool isWide = shape.checkFeatures("+avx2");
    machine.vectorBytes = isWide ? 32 : 16;
    machine.hasWordDot = usable.checkFeatures(isWide ? "+avx2" : "+sse2");
    machine.hasSaturatingByteDot =
        usable.checkFeatures(isWide ? "+avx2" : "+ssse3");
    if (shape.checkFeatures("+avxvnni")) {
      machine.int8 = Int8::InQuads;
      machine.hasByteDot = usable.checkFeatures("+avxvnni");
    }
    return machine;
  }
  machine.vectorBytes = 64;
  machine.vectorRegisters = 32;
  machine.hasWordDot = machine.hasSaturatingByteDot =
      usable.checkFeatures("+avx512bw");
  auto hasTiles = [&](StringRef feature) {
    return shape.checkFeatures(feature) && usable.checkFeatures(feature) &&
           (instructions != "host" || runtime::enableMatrixTiles());
  };
  if (shape.checkFeatures("+avx512vnni")) {
    machine.int8 = hasTiles("+amx-int8") ? Int8::InTiles : Int8::InQuads;
    machine.hasByteDot = usable.checkFeatures("+avx512vnni");
  }
  machine.hasBf16Dot = usable.checkFeatures("+avx512bf16");
  if (hasTiles("+amx-bf16"))
    machine.bf16 = Bf16::InTiles;
  else if (shape.checkFeatures("+avx512bf16"))
    machine.bf16 = Bf16::InPairs;
  return machine;
}

} // namespace tenon::cpu
