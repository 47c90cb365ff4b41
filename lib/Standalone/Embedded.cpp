#include "Embedded.h"

// The assembler looks for each file where the compiler does for headers.
#define TENON_EMBED(name, path)                                                \
  asm(".pushsection .rodata\n" #name "Begin: .incbin \"" path "\"\n" #name     \
      "End:\n.popsection");                                                    \
  extern "C" [[gnu::visibility("hidden")]] const char name##Begin[], name##End[]

TENON_EMBED(embeddedRuntime, "tenon/Standalone/Runtime.o");
TENON_EMBED(embeddedValue, "tenon/Runtime/Value.h");
TENON_EMBED(embeddedDescription, "tenon/Runtime/Description.h");
TENON_EMBED(embeddedErrorCode, "tenon/Runtime/ErrorCode.h");
TENON_EMBED(embeddedGpuResources, "tenon/Runtime/GpuResources.h");

namespace tenon::standalone {

llvm::StringRef getRuntimeObject() {
  return {embeddedRuntimeBegin,
          size_t(embeddedRuntimeEnd - embeddedRuntimeBegin)};
}

std::string getTypeHeaders() {
  return std::string(embeddedValueBegin, embeddedValueEnd) + "\n" +
         std::string(embeddedDescriptionBegin, embeddedDescriptionEnd) + "\n" +
         std::string(embeddedErrorCodeBegin, embeddedErrorCodeEnd) + "\n" +
         std::string(embeddedGpuResourcesBegin, embeddedGpuResourcesEnd);
}

} // namespace tenon::standalone
