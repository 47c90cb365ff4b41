// What it takes to call compiled code, in a form that is stored beside it.

#ifndef TENON_RUNTIME_MANIFEST_H
#define TENON_RUNTIME_MANIFEST_H

#include "tenon/Runtime/Function.h"
#include "tenon/Runtime/Model.h"

namespace tenon::runtime {

struct Manifest {
  std::vector<Signature> functions;
  /// The first GPU that the program names, if it names one, and the rest.
  std::optional<int64_t> gpuIndex;
  std::vector<int64_t> otherGpus;

  std::string encode() const;
  /// Reads what a library of version `abi` stores. Gives nothing if `bytes` are
  /// cut short or run on.
  static std::optional<Manifest> decode(std::string_view bytes,
                                        int64_t abi = kModelAbi);
};

} // namespace tenon::runtime

#endif // TENON_RUNTIME_MANIFEST_H
