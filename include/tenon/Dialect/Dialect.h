#ifndef TENON_DIALECT_DIALECT_H
#define TENON_DIALECT_DIALECT_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/Dialect.h"

#include "tenon/Dialect/Dialect.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tenon/Dialect/Attributes.h.inc"

namespace tenon {

/// On a function: dynamic sizes that meet in a broadcast are equal, never 1
/// against another size. This is checked when it runs.
inline constexpr llvm::StringLiteral kExactSizesAttr = "tenon.exact_sizes";
/// On a private function with no body, which takes and returns tensors: the
/// caller of the program runs it, on the host.
inline constexpr llvm::StringLiteral kExternalAttr = "tenon.external";
/// On an argument or a result: its dimensions, from outermost to innermost in
/// dense memory. The default is row-major.
inline constexpr llvm::StringLiteral kDimOrderAttr = "tenon.dim_order";
/// On an argument that is not dense: a `strided<[...]>` layout.
inline constexpr llvm::StringLiteral kStridesAttr = "tenon.strides";
/// On an argument: it keeps its value from call to call.
inline constexpr llvm::StringLiteral kFrozenAttr = "tenon.frozen";
/// On a frozen argument of integers: bounds on its elements. A target that
/// relies on them checks them whenever the argument has changed.
inline constexpr llvm::StringLiteral kValueRangeAttr = "tenon.value_range";
/// On a result: the position of the argument that it is written to.
inline constexpr llvm::StringLiteral kMutatesAttr = "tenon.mutates";
/// On an argument or a result: the name that callers know it by.
inline constexpr llvm::StringLiteral kNameAttr = "tenon.name";
/// On an argument or a result: the least and the greatest size of each
/// dimension. A call checks those of arguments.
inline constexpr llvm::StringLiteral kMinSizesAttr = "tenon.min_sizes",
                                     kMaxSizesAttr = "tenon.max_sizes";
/// On a lowered argument or result: the dtype that its storage stands for.
inline constexpr llvm::StringLiteral kDtypeAttr = "tenon.dtype";
/// On an argument: the device that it is on. On a result or an op: what the
/// analysis last found, in an array if the op has several results. Lowered IR
/// has the device's name instead, which any tool can parse.
inline constexpr llvm::StringLiteral kDeviceAttr = "tenon.device";
/// On an `scf.execute_region`: the device that all of its ops run on.
inline constexpr llvm::StringLiteral kRegionDeviceAttr = "tenon.runs_on";

/// On a lowered `scf.for`: no iteration touches an element that another writes.
inline constexpr llvm::StringLiteral kIndependentAttr = "tenon.independent";
/// On a lowered `scf.for`: its iterations may run in any order, if each update
/// of an element is atomic.
inline constexpr llvm::StringLiteral kUnorderedAttr = "tenon.unordered";
/// On a linalg op of causal attention: the loop over the queries, and the loop
/// over the keys. No point whose key is after its query matters.
inline constexpr llvm::StringLiteral kCausalAttr = "tenon.causal";
/// On a `linalg.reduce`: its body is commutative and associative, and this list
/// has the identity of each accumulator.
inline constexpr llvm::StringLiteral kIdentityAttr = "tenon.identity";
/// On the linalg op that a convolution lowers to. PyTorch allows TF32 for
/// convolutions and for matmuls separately.
inline constexpr llvm::StringLiteral kConvolutionAttr = "tenon.convolution";
/// On a `gpu.func`: all of its indices fit in 32 bits.
inline constexpr llvm::StringLiteral kNarrowAttr = "tenon.narrow_indices";

// What code generation tells the caller of a compiled module.

/// On a module: the target that its kernels run on, besides the host.
inline constexpr llvm::StringLiteral kAcceleratorAttr = "tenon.accelerator";
/// On a module: the index of the first accelerator that it names, and those of
/// the others.
inline constexpr llvm::StringLiteral kDeviceIndexAttr = "tenon.device_index";
inline constexpr llvm::StringLiteral kOtherDevicesAttr = "tenon.other_devices";
/// On a function: the `runtime::Residence` of each argument, and then of each
/// result.
inline constexpr llvm::StringLiteral kResidenceAttr = "tenon.residence";
/// On a function of a module with several accelerators: the index of the one
/// that each of those resides on.
inline constexpr llvm::StringLiteral kDeviceIndicesAttr =
    "tenon.device_indices";
/// On a function: the size of the memory that keeps its frozen buffers.
inline constexpr llvm::StringLiteral kFrozenBytesAttr = "tenon.frozen_bytes";
/// On a function: the positions of the arguments that those are computed from.
inline constexpr llvm::StringLiteral kCachedArgumentsAttr =
    "tenon.cached_arguments";

} // namespace tenon

#endif // TENON_DIALECT_DIALECT_H
