// A tensor or a number, as a call passes it. This header is C.

#ifndef TENON_RUNTIME_VALUE_H
#define TENON_RUNTIME_VALUE_H

#include <stdint.h>

typedef enum TenonDtype {
  TenonBool,
  TenonUInt8,
  TenonInt8,
  TenonInt16,
  TenonInt32,
  TenonInt64,
  TenonFloat16,
  TenonBFloat16,
  TenonFloat32,
  TenonFloat64,
  TenonComplex32,
  TenonBComplex32,
  TenonComplex64,
  TenonComplex128,
} TenonDtype;

enum { TenonMaxRank = 16, TenonNumberRank = -1 };

typedef struct TenonValue {
  TenonDtype dtype;
  /// `TenonNumberRank` for a bool, int64, float64 or complex128 number.
  int32_t rank;
  union {
    /// A tensor's first element.
    void *data;
    int64_t integer;
    /// The real and the imaginary part.
    double parts[2];
  };
  int64_t sizes[TenonMaxRank];
  /// In elements.
  int64_t strides[TenonMaxRank];
} TenonValue;

/// A row-major tensor on the caller's memory.
static inline TenonValue tenonTensor(TenonDtype dtype, int32_t rank,
                                     const int64_t *sizes, void *data) {
  TenonValue tensor = {dtype, rank, {data}, {0}, {0}};
  int64_t stride = 1;
  for (int32_t dim = rank; rank <= TenonMaxRank && dim-- > 0;) {
    tensor.sizes[dim] = sizes[dim];
    tensor.strides[dim] = stride;
    stride *= sizes[dim] > 1 ? sizes[dim] : 1;
  }
  return tensor;
}

/// Where a call's work on a GPU is queued.
typedef struct TenonStream {
  /// The index in `cuda:N`.
  int32_t device;
  /// A `CUstream` of its primary context, or null for the default one.
  void *handle;
} TenonStream;

#endif // TENON_RUNTIME_VALUE_H
