// Whatever reads as a .npy file is written, and read back as the same.

#include "../../lib/Tools/HostTensor.h"

using namespace llvm;

static std::string print(const tenon::HostTensor &tensor) {
  std::string bytes;
  raw_string_ostream out(bytes);
  cantFail(tenon::printNpy(out, tensor));
  return bytes;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (auto tensor = expectedToOptional(tenon::parseNpy({data, size}))) {
    std::string once = print(*tensor);
    auto again = expectedToOptional(tenon::parseNpy(once));
    if (!again || print(*again) != once)
      abort();
  }
  return 0;
}
