// Exact dot products of narrow integers. Every operand is one register of i32
// lanes, and each lane holds a pair of i16 or a quad of bytes.

#ifndef TENON_LIB_TARGET_CPU_INTEGERDOT_H
#define TENON_LIB_TARGET_CPU_INTEGERDOT_H

#include "Emitter.h"

#include "tenon/Support/Term.h"

namespace tenon::cpu {

/// A vector's bits as one of `element`.
Term reinterpret(Emitter &b, mlir::Value vector, mlir::Type element);

Term multiplyPairs(Emitter &b, mlir::Value lhs, mlir::Value rhs);
Term addQuadProducts(Emitter &b, mlir::Value sum, mlir::Value unsignedQuads,
                     mlir::Value signedQuads);

/// With `sdot` or `udot`.
Term addEqualQuadProducts(Emitter &b, mlir::Value sum, mlir::Value lhs,
                          mlir::Value rhs, bool isUnsigned);
/// With I8MM. `lhs` has two rows of eight bytes and `rhs` two columns, and
/// `sum` has their four products by rows. If only `rhs` is unsigned, it has
/// them by columns.
Term addBlockProducts(Emitter &b, mlir::Value sum, mlir::Value lhs,
                      mlir::Value rhs, bool isLhsUnsigned, bool isRhsUnsigned);

/// Sums up to eight products of quads, whose unsigned bytes may be known to be
/// under 16. Such a sum fits in i16, so it is fast without VNNI too.
class QuadSum {
public:
  QuadSum(Emitter &b, mlir::Value start, bool hasNibbles);
  void add(mlir::Value unsignedQuads, mlir::Value signedQuads);
  mlir::Value finish();

private:
  Emitter *b;
  mlir::Value sum, words;
  bool hasNibbles;
};

} // namespace tenon::cpu

#endif // TENON_LIB_TARGET_CPU_INTEGERDOT_H
