#ifndef TENON_DIALECT_OPS_H
#define TENON_DIALECT_OPS_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tenon/Dialect/Devices.h"
#include "tenon/Dialect/Generator.h"
#include "tenon/Dialect/Inference.h"

namespace tenon {

// The .td files say what these mean.
// NOLINTBEGIN(bugprone-crtp-constructor-accessibility): as all of MLIR's
// traits.
template <typename Op>
struct MayRaise : mlir::OpTrait::TraitBase<Op, MayRaise> {};
template <typename Op>
struct IgnoresZeroSign : mlir::OpTrait::TraitBase<Op, IgnoresZeroSign> {};
template <typename Op>
struct NeverNegativeZero : mlir::OpTrait::TraitBase<Op, NeverNegativeZero> {};

// NOLINTEND(bugprone-crtp-constructor-accessibility)

mlir::Speculation::Speculatability getSpeculatability(mlir::Operation *op);

/// How many windows fit along a dimension.
struct Window {
  int64_t size, stride, padding, dilation;
  bool ceilMode = false;

  int64_t getExtent() const { return dilation * (size - 1) + 1; }
  /// Not positive where the input is too small.
  int64_t count(int64_t input) const;
};

/// Where `index` puts the common shape of its indices, in its result.
int64_t getIndexedPosition(llvm::ArrayRef<int64_t> dims);

} // namespace tenon

#include "tenon/Dialect/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "tenon/Dialect/Ops.h.inc"

#endif // TENON_DIALECT_OPS_H
