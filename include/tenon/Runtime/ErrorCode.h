// Why a call failed. This header is C.

#ifndef TENON_RUNTIME_ERRORCODE_H
#define TENON_RUNTIME_ERRORCODE_H

typedef enum TenonErrorCode {
  TenonOk,
  /// The call does not fit the function: its name, the number of arguments, or
  /// an argument's dtype, shape or strides.
  TenonArgumentError,
  /// An index is out of range.
  TenonIndexError,
  /// An op's sizes do not fit together.
  TenonSizeError,
  /// An integer is divided by zero.
  TenonDivisionError,
  /// Any other check of the program's failed.
  TenonValueError,
  /// There is no more memory or stack.
  TenonMemoryError,
  /// The processor, the GPU or its driver cannot run the code.
  TenonDeviceError,
  /// A matrix is singular, or is not positive definite.
  TenonMatrixError,
} TenonErrorCode;

#endif // TENON_RUNTIME_ERRORCODE_H
