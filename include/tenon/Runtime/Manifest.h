// What it takes to call compiled code, in a form that is stored beside it.

#ifndef TENON_RUNTIME_MANIFEST_H
#define TENON_RUNTIME_MANIFEST_H

#include "tenon/Runtime/Function.h"

namespace tenon::runtime {

struct Manifest {
  std::vector<Signature> functions;
  /// The GPU that the program names, if it names one.
  std::optional<int64_t> gpuIndex;

  std::string encode() const;
  /// Nothing, if `bytes` are cut short or run on.
  static std::optional<Manifest> decode(std::string_view bytes);
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MANIFEST_H
