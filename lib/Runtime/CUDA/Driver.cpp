#include "tenon/Runtime/CUDA/Driver.h"

#include <dlfcn.h>

namespace tenon::runtime::cuda {

std::string Driver::describe(Status status) const {
  const char *text = nullptr;
  bool isKnown = getErrorString(status, &text) == kSuccess && text;
  return std::string(isKnown ? text : "no reason given") + " (CUDA error " +
         std::to_string(status) + ")";
}

static std::string load(Driver &driver) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    return std::string("the target 'cuda' needs NVIDIA's driver: ") + dlerror();
  const char *missing = nullptr;
  auto find = [&]<typename Function>(Function &function, const char *name) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    if (!function &&
        !std::is_same_v<Function, decltype(driver.encodeTensorMap)>)
      missing = name;
  };
#define TENON_FIND(member, symbol, parameters) find(driver.member, #symbol);
  TENON_CUDA_FUNCTIONS(TENON_FIND)
#undef TENON_FIND
  if (missing)
    return std::string("NVIDIA's driver is too old: it lacks ") + missing;
  Status status = driver.init(0);
  if (status == kNoDevice)
    return "the target 'cuda' needs a GPU, and NVIDIA's driver finds none";
  return status == kSuccess
             ? ""
             : "NVIDIA's driver does not start: " + driver.describe(status);
}

const Driver &Driver::getInstalled() {
  // Never destroyed, since results may outlive everything else.
  static const Driver &installed = *[] {
    auto *driver = new Driver;
    driver->error = load(*driver);
    return driver;
  }();
  return installed;
}

} // namespace tenon::runtime::cuda
