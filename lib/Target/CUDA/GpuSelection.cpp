#include "GpuSelection.h"

#include "tenon/Runtime/ABI.h"
#include "tenon/Support/Index.h"
#include "tenon/Target/CUDA/Chip.h"

using namespace mlir;

namespace tenon::cuda {

std::optional<int64_t> getGpu(StringAttr on) {
  StringRef name = on ? on.strref() : StringRef();
  if (name == kTargetName)
    return runtime::kFirstGpu;
  uint32_t index = 0;
  if (name.consume_front(kTargetName) && name.consume_front(":") &&
      !name.getAsInteger(10, index))
    return index;
  return std::nullopt;
}

void withGpu(ImplicitLocOpBuilder &b, SymbolTable &symbols, StringAttr on,
             function_ref<void()> body) {
  int64_t gpu = getGpu(on).value_or(runtime::kFirstGpu);
  if (gpu == runtime::kFirstGpu)
    return body();
  callRuntime(b, symbols, "tenonCudaSelect", Index(gpu).get(b));
  body();
  callRuntime(b, symbols, "tenonCudaSelect", Index(runtime::kFirstGpu).get(b));
}

} // namespace tenon::cuda
