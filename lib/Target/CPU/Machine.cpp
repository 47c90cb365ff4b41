#include "tenon/Target/CPU/Machine.h"

#include "tenon/Runtime/ABI.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace tenon::cpu {

using Int8 = Machine::Int8;

static Machine describeX86(const MCSubtargetInfo &shape,
                           const MCSubtargetInfo &usable, bool mayUseTiles) {
  Machine machine;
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
           mayUseTiles;
  };
  if (shape.checkFeatures("+avx512vnni")) {
    machine.int8 = hasTiles("+amx-int8") ? Int8::InTiles : Int8::InQuads;
    machine.hasByteDot = usable.checkFeatures("+avx512vnni");
  }
  machine.hasBf16Dot = usable.checkFeatures("+avx512bf16");
  if (hasTiles("+amx-bf16"))
    machine.bf16 = Machine::Bf16::InTiles;
  else if (shape.checkFeatures("+avx512bf16"))
    machine.bf16 = Machine::Bf16::InPairs;
  return machine;
}

/// Every processor has the same registers.
static Machine describeNeon(const MCSubtargetInfo &usable) {
  Machine machine{.isNeon = true, .vectorRegisters = 32};
  if (usable.checkFeatures("+dotprod"))
    machine.int8 =
        usable.checkFeatures("+i8mm") ? Int8::InBlocks : Int8::InEqualQuads;
  machine.hasBf16Dot = usable.checkFeatures("+bf16");
  if (machine.hasBf16Dot)
    machine.bf16 = Machine::Bf16::InPairs;
  return machine;
}

Expected<Machine> Machine::get(StringRef name, StringRef instructions,
                               StringRef triple) {
  instructions = instructions.empty() ? name : instructions;
  auto target = createTargetMachine(name, triple);
  if (!target)
    return target.takeError();
  auto runner = createTargetMachine(instructions, triple);
  if (!runner)
    return runner.takeError();
  const MCSubtargetInfo &usable = *(*runner)->getMCSubtargetInfo();
  Machine machine =
      isAArch64(triple)
          ? describeNeon(usable)
          : describeX86(*(*target)->getMCSubtargetInfo(), usable,
                        instructions != "host" || runtime::enableMatrixTiles());
  if (name == "host" && !isForeign(triple))
    machine.l2Bytes = getHostL2Bytes();
  return machine;
}

} // namespace tenon::cpu
