// Tensors and numbers on the command line and in files.

#ifndef TENON_LIB_TOOLS_HOSTTENSOR_H
#define TENON_LIB_TOOLS_HOSTTENSOR_H

#include "tenon/Runtime/Function.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/raw_ostream.h"

namespace tenon {

/// A tensor that owns its memory.
struct HostTensor {
  TenonValue value{};
  runtime::OwnedMemory memory;

  /// Row-major, and not initialized.
  static llvm::Expected<HostTensor> allocate(TenonDtype dtype,
                                             llvm::ArrayRef<int64_t> sizes);
  /// Takes over a call's result. A number becomes a 0-d tensor.
  static HostTensor adopt(const TenonValue &result);
  /// The element of a 0-d tensor as a number, if it has a number's dtype.
  std::optional<TenonValue> asNumber() const;

  llvm::ArrayRef<int64_t> getSizes() const {
    return {value.sizes, size_t(value.rank)};
  }
  int64_t getCount() const;
  /// Visits the elements in row-major order.
  void forEach(llvm::function_ref<void(char *)> visit) const;
};

/// "2x2xf32=1,2,3,4". One element stands for all, and a complex one is two
/// reals.
llvm::Expected<HostTensor> parseLiteral(llvm::StringRef text);
void printLiteral(llvm::raw_ostream &out, const HostTensor &tensor);

/// NumPy's .npy format. bf16 is the 2-byte void type, as ml_dtypes saves it.
llvm::Expected<HostTensor> parseNpy(llvm::StringRef contents);
llvm::Error printNpy(llvm::raw_ostream &out, const HostTensor &tensor);

} // namespace tenon

#endif // TENON_LIB_TOOLS_HOSTTENSOR_H
