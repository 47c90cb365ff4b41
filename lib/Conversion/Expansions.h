// Each structured op in upstream's dialects.

#ifndef TENON_LIB_CONVERSION_EXPANSIONS_H
#define TENON_LIB_CONVERSION_EXPANSIONS_H

#include "LinalgBuilder.h"

#include "tenon/Dialect/Structured/Ops.h"

namespace tenon {

mlir::Value expand(LinalgBuilder &b, structured::ArgsortOp op);
mlir::Value expand(LinalgBuilder &b, structured::AttentionOp op);
llvm::SmallVector<mlir::Value> expand(LinalgBuilder &b,
                                      structured::AttentionGradOp op);
/// Replaces an op on 16-bit tensors by one on the scale's type, between casts.
/// Only that form can be expanded.
structured::AttentionGradOp widen(structured::AttentionGradOp op);
mlir::Value expand(LinalgBuilder &b, structured::FftOp op);
llvm::SmallVector<mlir::Value> expand(LinalgBuilder &b,
                                      structured::MersenneTwisterOp op);
mlir::Value expand(LinalgBuilder &b, structured::QuantizedMatmulOp op);
/// Whether that expansion stores no dequantized weight.
bool dequantizesInPlace(structured::QuantizedMatmulOp op);
mlir::Value expand(LinalgBuilder &b, structured::ScanOp op);
mlir::Value expand(LinalgBuilder &b, structured::ScatterOp op);

/// Expands the structured ops under `root`, but for those whose names, without
/// the dialect's, are in `kept`.
/// It refuses one that has no expansion.
llvm::LogicalResult expandStructuredOps(mlir::Operation *root,
                                        llvm::ArrayRef<std::string> kept = {});

} // namespace tenon

#endif // TENON_LIB_CONVERSION_EXPANSIONS_H
