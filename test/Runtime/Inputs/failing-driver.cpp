// A libcuda.so.1 with one H100, whose calls do nothing. The one that the
// environment's FAILS names returns STATUS.

#include "tenon/Runtime/CUDA/Driver.h"

#include <cstdlib>
#include <cstring>

using namespace tenon::runtime::cuda;

static Status answer(const char *name) {
  const char *failing = std::getenv("FAILS"), *status = std::getenv("STATUS");
  return failing && status && std::strcmp(name, failing) == 0
             ? Status(std::strtol(status, nullptr, 10))
             : kSuccess;
}

/// Gives a call's first parameter a plausible value, if it is for a result.
static void fill(auto...) {}
static void fill(int *value, auto...) { *value = 1; }
static void fill(int *value, int attribute, int) {
  *value = attribute == kCapabilityMajor   ? 9
           : attribute == kCapabilityMinor ? 0
                                           : 227 << 10;
}
static void fill(Handle *handle, auto...) {
  *handle = static_cast<void *>(handle);
}
static void fill(Address *address, size_t) {
  static Address next = 0;
  *address = next += Address(1) << 32;
}
static void fill(Status, const char **text) { *text = "it failed"; }

template <const char *Name, typename... Parameters>
static Status call(Parameters... parameters) {
  fill(parameters...);
  return answer(Name);
}

// NOLINTBEGIN: each symbol is resolved to an instance of `call`.
#define DEFINE(member, symbol, parameters)                                     \
  static constexpr char symbol##Name[] = #symbol;                              \
  extern "C" decltype(Driver::member) symbol##Resolver() {                     \
    return call<symbol##Name>;                                                 \
  }                                                                            \
  extern "C" Status symbol parameters                                          \
      __attribute__((ifunc(#symbol "Resolver")));
TENON_CUDA_FUNCTIONS(DEFINE)
// NOLINTEND
