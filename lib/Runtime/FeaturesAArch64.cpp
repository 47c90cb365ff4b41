#include "tenon/Runtime/Model.h"

#ifdef __aarch64__
#include <sys/auxv.h>

namespace tenon::runtime {

namespace {
/// As Linux reports it.
struct Capability {
  std::string_view name;
  unsigned long word, bit;
};
} // namespace

/// The newest come first, since their names say the most.
static constexpr Capability kCapabilities[] = {
    {"i8mm", AT_HWCAP2, HWCAP2_I8MM},
    {"bf16", AT_HWCAP2, HWCAP2_BF16},
    {"fptoint", AT_HWCAP2, HWCAP2_FRINT},
    {"fp16fml", AT_HWCAP, HWCAP_ASIMDFHM},
    {"complxnum", AT_HWCAP, HWCAP_FCMA},
    {"dotprod", AT_HWCAP, HWCAP_ASIMDDP},
    {"fullfp16", AT_HWCAP, HWCAP_ASIMDHP},
    {"rdm", AT_HWCAP, HWCAP_ASIMDRDM},
    {"lse", AT_HWCAP, HWCAP_ATOMICS},
};

std::optional<std::string_view> findMissingFeature(std::string_view features) {
  for (const auto &[name, word, bit] : kCapabilities)
    if (isListed(name, features) && !(getauxval(word) & bit))
      return name;
  return std::nullopt;
}

} // namespace tenon::runtime
#endif
