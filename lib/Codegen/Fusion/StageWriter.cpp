#include "StageWriter.h"

#include "../KernelBuilder.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Ops.h"

using namespace mlir;

namespace tenon::fusion {

static Value writeExpr(KernelBuilder &b, const Expr &expr, ValueRange operands,
                       Index position) {
  switch (expr.kind) {
  case Expr::Kind::Load:
    if (!operands.empty())
      position = Index(b, operands[0]) + position;
    return memref::LoadOp::create(b, expr.access.buffer, position.get(b));
  case Expr::Kind::Position:
    return position.get(b);
  case Expr::Kind::Scalar:
    return expr.scalar;
  case Expr::Kind::Compute:
    return b
        .create(expr.origin ? Location(expr.origin) : b.getLoc(),
                expr.name->getIdentifier(), operands, expr.type,
                expr.attributes.getValue())
        ->getResult(0);
  case Expr::Kind::Checked:
    CheckOp::create(b, TypeRange(), operands.drop_front(),
                    expr.attributes.getValue());
    return operands[0];
  }
  llvm_unreachable("unknown kind of expression");
}

Value writeElement(KernelBuilder &b, const Expr *root,
                   ArrayRef<Index> indices) {
  DenseMap<const Expr *, Value> values;
  for (const Expr *part : flatten(root)) {
    auto operands = llvm::map_to_vector(
        part->operands, [&](const Expr *operand) { return values[operand]; });
    Value value = writeExpr(b, *part, operands,
                            part->hasAccess() ? b.locate(part->access, indices)
                                              : Index());
    values[part] = value;
  }
  return values[root];
}

static llvm::SetVector<Value> getCaptured(Region &region) {
  llvm::SetVector<Value> captured;
  getUsedValuesDefinedAbove(region, captured);
  return captured;
}

bool isScalarFormula(Region &region) {
  return llvm::all_of(
             getCaptured(region),
             [](Value value) { return matchPattern(value, m_Constant()); }) &&
         llvm::all_of(region.front().without_terminator(), [](Operation &op) {
           return op.hasTrait<OpTrait::Elementwise>() ||
                  isa<arith::ConstantOp>(op);
         });
}

SmallVector<Value, 4> inlineFormula(OpBuilder &b, Region &region,
                                    ValueRange arguments) {
  IRMapping constants;
  for (Value constant : getCaptured(region))
    b.clone(*constant.getDefiningOp(), constants);
  return inlineBlock(b, region.front(), arguments, constants);
}

static void writeCombiner(KernelBuilder &b, kernel::StageOp stage,
                          const Reducer &reducer) {
  stage.setIdentityAttr(
      b.getArrayAttr(llvm::to_vector_of<Attribute>(reducer.identities)));
  Block *block = b.createBlock(&stage.getCombiner());
  for (TypedAttr identity :
       llvm::concat<const TypedAttr>(reducer.identities, reducer.identities))
    block->addArgument(identity.getType(), b.getLoc());
  kernel::YieldOp::create(b, reducer.combine(b, block->getArguments()));
}

void writeStage(ImplicitLocOpBuilder &host, ExprPool &pool, SizeTable &sizes,
                StringAttr device, const Store &store) {
  Nest nest{.sizes = store.sizes,
            .parallelCount = store.parallelCount,
            .outputs = store.outputs,
            .causal = store.causal,
            .contraction = store.contraction,
            .isScan = store.isScan};
  if (product(nest.getParallelSizes()).is(0))
    return;
  for (Access &output : nest.outputs)
    output.strides.resize(nest.sizes.size());
  Exprs roots, views, indices;
  llvm::SetVector<const Expr *> parts;
  for (const Expr *value : store.values) {
    // Loads that differ only along a dimension of size 1 become one.
    roots.push_back(pool.mapAccesses(value, [&](Access &access) {
      for (auto [size, stride] : llvm::zip(nest.sizes, access.strides))
        stride = size.is(1) ? 0 : stride;
    }));
    parts.insert_range(flatten(roots.back()));
  }
  for (const Expr *part : parts) {
    if (part->isView()) {
      views.push_back(part);
      nest.inputs.push_back(part->access);
    } else if (part->hasAccess() && !part->access.isConstant()) {
      indices.push_back(part);
      nest.indices.push_back({{}, part->access.offset, part->access.strides});
    }
  }
  nest.reorder(store.order);
  nest.simplify();

  KernelBuilder b(host, sizes, device, nest.parallelCount);
  kernel::StageOp stage = b.addStage(nest);
  ValueRange arguments = stage.getBody()->getArguments();
  DenseMap<const Expr *, Value> values, positions;
  for (auto [view, argument] : llvm::zip(views, arguments))
    values[view] = argument;
  for (auto [index, argument] :
       llvm::zip(indices, arguments.drop_front(views.size())))
    positions[index] = argument;
  for (const Expr *part : parts) {
    if (part->isView())
      continue;
    auto operands = llvm::map_to_vector(
        part->operands, [&](const Expr *operand) { return values[operand]; });
    Value position = positions.lookup(part);
    Value value =
        writeExpr(b, *part, operands,
                  position ? Index(b, position) : b.get(part->access.offset));
    values[part] = value;
  }
  kernel::YieldOp::create(b, llvm::map_to_vector(roots, [&](const Expr *root) {
                            return values[root];
                          }));
  if (store.reducer)
    writeCombiner(b, stage, *store.reducer);
  if (!store.copyReason.empty() && stage.isCopy())
    stage.setCopyReason(store.copyReason);
}

} // namespace tenon::fusion
