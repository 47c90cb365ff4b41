#ifndef TENON_LIB_DIALECT_IDENTITIES_H
#define TENON_LIB_DIALECT_IDENTITIES_H

#include "mlir/IR/PatternMatch.h"
#include "tenon/Dialect/Ops.h"

namespace tenon {

llvm::LogicalResult dropUnitScale(ElementwiseOp op,
                                  mlir::PatternRewriter &rewriter);
llvm::LogicalResult dropZeroScale(ElementwiseOp op,
                                  mlir::PatternRewriter &rewriter);
llvm::LogicalResult dropZeroTerm(ElementwiseOp op,
                                 mlir::PatternRewriter &rewriter);

} // namespace tenon

#endif // TENON_LIB_DIALECT_IDENTITIES_H
