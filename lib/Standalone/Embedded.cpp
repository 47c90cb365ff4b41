#include "Embedded.h"

#include "tenon/Target/CPU/Processor.h"

// The assembler looks for each file where the compiler does for headers.
#define TENON_EMBED(name, path)                                                \
  asm(".pushsection .rodata\n" #name "Begin: .incbin \"" path "\"\n" #name     \
      "End:\n.popsection");                                                    \
  extern "C" [[gnu::visibility("hidden")]] const char name##Begin[], name##End[]

TENON_EMBED(embeddedRuntime, "tenon/Standalone/Runtime.o");
TENON_EMBED(embeddedAArch64, "tenon/Standalone/Runtime-aarch64.o");
TENON_EMBED(embeddedRunner, "tenon/Standalone/Runner-aarch64");
TENON_EMBED(embeddedValue, "tenon/Runtime/Value.h");
TENON_EMBED(embeddedDescription, "tenon/Runtime/Description.h");
TENON_EMBED(embeddedErrorCode, "tenon/Runtime/ErrorCode.h");
TENON_EMBED(embeddedGpuResources, "tenon/Runtime/GpuResources.h");

namespace tenon::standalone {

static llvm::StringRef between(const char *begin, const char *end) {
  return {begin, size_t(end - begin)};
}

llvm::StringRef getRuntimeObject(llvm::StringRef triple) {
  if (!cpu::isForeign(triple))
    return between(embeddedRuntimeBegin, embeddedRuntimeEnd);
  return cpu::isAArch64(triple)
             ? between(embeddedAArch64Begin, embeddedAArch64End)
             : "";
}

llvm::StringRef getAArch64Runner() {
  return between(embeddedRunnerBegin, embeddedRunnerEnd);
}

std::string getTypeHeaders() {
  return std::string(embeddedValueBegin, embeddedValueEnd) + "\n" +
         std::string(embeddedDescriptionBegin, embeddedDescriptionEnd) + "\n" +
         std::string(embeddedErrorCodeBegin, embeddedErrorCodeEnd) + "\n" +
         std::string(embeddedGpuResourcesBegin, embeddedGpuResourcesEnd);
}

} // namespace tenon::standalone
