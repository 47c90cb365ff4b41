#include "tenon/Runtime/Model.h"

#ifdef __x86_64__
#include <array>
#include <cpuid.h>

namespace tenon::runtime {

namespace {
enum Register : uint8_t { Eax, Ebx, Ecx, Edx };
/// The bits of XCR0 by which the system promises to save the registers.
enum State : uint32_t {
  None = 0,
  Ymm = 0x6,
  Zmm = 0xe6,
  Tiles = 0x60000,
  Apx = 0x80000
};

struct Feature {
  std::string_view name;
  uint32_t leaf, subleaf;
  Register where;
  uint32_t bit;
  State state = None;
};
} // namespace

static constexpr uint32_t kExtended = 0x80000001;
/// The newest come first, since their names say the most.
static constexpr Feature kFeatures[] = {
    {"amx-bf16", 7, 0, Edx, 22, Tiles},
    {"amx-tile", 7, 0, Edx, 24, Tiles},
    {"egpr", 7, 1, Edx, 21, Apx},
    {"avx10.1", 7, 1, Edx, 19, Zmm},
    {"avx512f", 7, 0, Ebx, 16, Zmm},
    {"avx512dq", 7, 0, Ebx, 17, Zmm},
    {"avx512ifma", 7, 0, Ebx, 21, Zmm},
    {"avx512cd", 7, 0, Ebx, 28, Zmm},
    {"avx512bw", 7, 0, Ebx, 30, Zmm},
    {"avx512vl", 7, 0, Ebx, 31, Zmm},
    {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
    {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
    {"avx512vnni", 7, 0, Ecx, 11, Zmm},
    {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
    {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
    {"avx512fp16", 7, 0, Edx, 23, Zmm},
    {"avx512bf16", 7, 1, Eax, 5, Zmm},
    {"avxvnni", 7, 1, Eax, 4, Ymm},
    {"avxifma", 7, 1, Eax, 23, Ymm},
    {"avxvnniint8", 7, 1, Edx, 4, Ymm},
    {"avxneconvert", 7, 1, Edx, 5, Ymm},
    {"avxvnniint16", 7, 1, Edx, 10, Ymm},
    {"gfni", 7, 0, Ecx, 8},
    {"avx2", 7, 0, Ebx, 5, Ymm},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"lzcnt", kExtended, 0, Ecx, 5},
    {"sse4a", kExtended, 0, Ecx, 6},
    {"xop", kExtended, 0, Ecx, 11, Ymm},
    {"fma4", kExtended, 0, Ecx, 16, Ymm},
    {"tbm", kExtended, 0, Ecx, 21},
    {"fma", 1, 0, Ecx, 12, Ymm},
    {"f16c", 1, 0, Ecx, 29, Ymm},
    {"avx", 1, 0, Ecx, 28, Ymm},
    {"movbe", 1, 0, Ecx, 22},
    {"popcnt", 1, 0, Ecx, 23},
    {"sse4.2", 1, 0, Ecx, 20},
    {"sse4.1", 1, 0, Ecx, 19},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse3", 1, 0, Ecx, 0},
};

static bool isReported(const Feature &feature) {
  std::array<uint32_t, 4> words{};
  return __get_cpuid_count(feature.leaf, feature.subleaf, &words[Eax],
                           &words[Ebx], &words[Ecx], &words[Edx]) &&
         (words[feature.where] >> feature.bit & 1);
}

static uint32_t getSavedState() {
  uint32_t low = 0, high = 0;
  if (isReported({"osxsave", 1, 0, Ecx, 27}))
    asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  return low;
}

std::optional<std::string_view> findMissingFeature(std::string_view features) {
  uint32_t saved = getSavedState();
  for (const Feature &feature : kFeatures)
    if (isListed(feature.name, features) &&
        !(isReported(feature) && (saved & feature.state) == feature.state))
      return feature.name;
  return std::nullopt;
}

} // namespace tenon::runtime
#endif
