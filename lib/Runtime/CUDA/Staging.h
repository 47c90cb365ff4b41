#ifndef TENON_LIB_RUNTIME_CUDA_STAGING_H
#define TENON_LIB_RUNTIME_CUDA_STAGING_H

#include "Call.h"

#include "tenon/Runtime/Function.h"

namespace tenon::runtime::cuda {

/// Brings a call's arguments to where its kernels want them, and its results to
/// where the caller does. Failures are as in `Call`.
class Staging {
public:
  Staging(Program &program, const TenonStream *stream)
      : call(program, stream), hasStream(stream) {}

  /// Whether the caller has, or gets, the tensor in the GPU's memory.
  bool isCallersOnGpu(const Parameter &parameter) const {
    return hasStream && parameter.residence == Residence::Gpu;
  }
  /// Points `ready`, which has the strides that the kernels want, at the
  /// elements of `given` on the GPU. `given` must last until `finish`.
  bool stageArgument(const Parameter &parameter, const TenonValue &given,
                     TenonValue &ready, bool mustCopy);
  /// After the generated code has run. On failure it frees `results`.
  bool finish(std::span<const Parameter> parameters,
              std::span<TenonValue> results);

  Call call;

private:
  struct Copy {
    OwnedMemory memory;
    const TenonValue *original;
    TenonValue staged;
    int64_t gpu;
    bool isFromHost, isMutated;
  };

  bool transfer(const TenonValue &from, bool isFromHost, const TenonValue &to,
                bool isToHost, bool keepsGaps);
  bool fetch(TenonValue &result);

  bool hasStream;
  std::vector<Copy> copies;
};

} // namespace tenon::runtime::cuda

#endif // TENON_LIB_RUNTIME_CUDA_STAGING_H
