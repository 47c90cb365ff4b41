// Whatever reads as a literal is printed, and read back as the same.

#include "../../lib/Tools/HostTensor.h"

using namespace llvm;

static std::string print(const tenon::HostTensor &tensor) {
  std::string text;
  raw_string_ostream out(text);
  tenon::printLiteral(out, tensor);
  return text;
}

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  auto tensor = expectedToOptional(tenon::parseLiteral({data, size}));
  if (tensor && tensor->getCount() < 100) {
    std::string once = print(*tensor);
    auto again = expectedToOptional(tenon::parseLiteral(once));
    if (!again || print(*again) != once)
      abort();
  }
  return 0;
}
