#ifndef TENON_LIB_CODEGEN_FUSION_TRACER_H
#define TENON_LIB_CODEGEN_FUSION_TRACER_H

#include "Residence.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Structured/Ops.h"

namespace tenon::fusion {

/// Follows the tensor ops of a block, and keeps each result a formula for as
/// long as recomputing it is cheaper than storing it.
class Tracer {
public:
  /// `import` gives the view of a tensor that is in memory from elsewhere.
  Tracer(ExprPool &pool, SizeTable &sizes, Materializer &memory,
         const Residence &residence,
         std::function<LazyTensor(mlir::Value)> import)
      : pool(pool), sizes(sizes), memory(memory), residence(residence),
        import(std::move(import)) {}

  static bool canTrace(mlir::Operation *op);
  llvm::LogicalResult trace(mlir::Operation *op);

  /// The tensor on the materializer's device, to which it is copied if need be.
  LazyTensor get(mlir::Value tensor);
  /// Replaces the formula of `tensor` on that device, and returns `lazy`.
  LazyTensor set(mlir::Value tensor, LazyTensor lazy);

private:
  /// How the user of a tensor goes over its elements.
  enum class Use : uint8_t { Once, Partly, Repeatedly, AsFactor };

  const Expr *read(mlir::Value tensor, llvm::ArrayRef<const Expr *> indices,
                   unsigned rank, Use use);
  void define(mlir::Value result, LazyTensor lazy);
  Sizes getSizes(mlir::Value tensor, mlir::ValueRange dynamic);
  Exprs getIndices(unsigned rank);
  const Expr *getIndex(mlir::AffineExpr expr,
                       llvm::ArrayRef<const Expr *> loops);
  /// The part of a view that a slice covers.
  Access getWindow(const LazyTensor &view, llvm::ArrayRef<Size> offsets,
                   llvm::ArrayRef<Size> steps = {});

  void traceOneResult(mlir::Operation *op);
  llvm::LogicalResult traceLinalg(mlir::linalg::LinalgOp op);
  llvm::LogicalResult
  traceBody(mlir::Block &body, llvm::ArrayRef<const Expr *> loops,
            llvm::ArrayRef<Size> loopSizes,
            llvm::DenseMap<mlir::Value, const Expr *> &values,
            const llvm::DenseSet<mlir::Operation *> &skipped = {});
  Exprs reduce(mlir::linalg::LinalgOp op, const Store &store);
  llvm::LogicalResult
  traceReductions(mlir::linalg::LinalgOp op, Store store,
                  llvm::ArrayRef<const Expr *> loops,
                  llvm::DenseMap<mlir::Value, const Expr *> &values);
  llvm::LogicalResult
  traceJointReduction(mlir::linalg::LinalgOp op, Store store,
                      const llvm::DenseMap<mlir::Value, const Expr *> &values);
  LazyTensor reshape(mlir::Value source, const Sizes &shape);
  LazyTensor traceReshape(mlir::Operation *op);
  LazyTensor traceElements(mlir::tensor::FromElementsOp op);
  LazyTensor traceSlice(mlir::tensor::ExtractSliceOp op);
  /// Whether `tensor` has a buffer that nothing reads after `update`.
  bool canOverwrite(mlir::Value tensor, mlir::Operation *update);
  LazyTensor traceInsert(mlir::tensor::InsertSliceOp op);
  LazyTensor tracePad(mlir::tensor::PadOp op);
  LazyTensor traceConcat(mlir::tensor::ConcatOp op);
  void traceSerialLoop(mlir::scf::ForOp loop);

  /// `tensor` with its dimension `dim` moved last.
  LazyTensor readRows(mlir::Value tensor, unsigned dim);
  llvm::LogicalResult traceScan(structured::ScanOp op);
  LazyTensor traceArgsort(structured::ArgsortOp op);
  /// A view of `tensor` in memory.
  LazyTensor getStored(mlir::Value tensor);
  /// For each row of a mask, the position after the last key that it leaves
  /// visible.
  LazyTensor findEnds(mlir::Value mask, const Size &keys);
  LazyTensor traceAttention(structured::AttentionOp op);
  LazyTensor traceQuantizedMatmul(structured::QuantizedMatmulOp op);
  LazyTensor traceFft(structured::FftOp op);
  void traceAttentionGrad(structured::AttentionGradOp op);
  void traceMersenneTwister(structured::MersenneTwisterOp op);
  /// Makes the kernel op of the same name, on dense operands and results.
  template <typename KernelOp>
  void traceMatrixOp(mlir::Operation *op, const Sizes &shape,
                     llvm::ArrayRef<Sizes> results,
                     llvm::ArrayRef<mlir::NamedAttribute> attributes);
  void traceFactorize(structured::FactorizeOp op);
  void traceTriangularSolve(structured::TriangularSolveOp op);

  ExprPool &pool;
  SizeTable &sizes;
  Materializer &memory;
  const Residence &residence;
  std::function<LazyTensor(mlir::Value)> import;
  /// Each tensor on its own device, and some on the other.
  llvm::DenseMap<mlir::Value, LazyTensor> tensors;
  /// What `findEnds` has given for each mask, since layers share theirs.
  llvm::DenseMap<mlir::Value, LazyTensor> maskEnds;
  /// Copies of tensors, by the name of the device that has them.
  llvm::DenseMap<std::pair<mlir::Value, mlir::Attribute>, LazyTensor> moved;
};

} // namespace tenon::fusion

#endif // TENON_LIB_CODEGEN_FUSION_TRACER_H
