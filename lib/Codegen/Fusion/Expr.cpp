#include "Expr.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace tenon::fusion {

void Expr::Profile(llvm::FoldingSetNodeID &id) const {
  auto addSize = [&](const Size &size) {
    id.AddInteger(size.getFactor());
    id.AddInteger(size.getSymbols().size());
    for (unsigned symbol : size.getSymbols())
      id.AddInteger(symbol);
  };
  id.AddInteger(llvm::to_underlying(kind));
  id.AddPointer(type.getAsOpaquePointer());
  id.AddPointer(scalar.getAsOpaquePointer());
  id.AddPointer(name ? name->getAsOpaquePointer() : nullptr);
  id.AddPointer(attributes.getAsOpaquePointer());
  id.AddPointer(access.buffer.getAsOpaquePointer());
  id.AddInteger(operands.size());
  for (const Expr *operand : operands)
    id.AddPointer(operand);
  addSize(access.offset);
  llvm::for_each(access.strides, addSize);
}

static void visit(const Expr *expr, llvm::SmallPtrSetImpl<const Expr *> &seen,
                  SmallVectorImpl<const Expr *> &order) {
  if (!seen.insert(expr).second)
    return;
  for (const Expr *operand : expr->operands)
    visit(operand, seen, order);
  order.push_back(expr);
}

SmallVector<const Expr *> flatten(const Expr *root) {
  llvm::SmallPtrSet<const Expr *, 32> seen;
  SmallVector<const Expr *> order;
  visit(root, seen, order);
  return order;
}

SmallVector<const Expr *> getLoads(const Expr *root) {
  SmallVector<const Expr *> parts = flatten(root);
  llvm::erase_if(
      parts, [](const Expr *part) { return part->kind != Expr::Kind::Load; });
  return parts;
}

Sizes getLeadingStrides(const Expr *root, unsigned rank) {
  SmallVector<Access, 4> views;
  for (const Expr *load : getLoads(root))
    if (load->isView())
      views.push_back(load->access);
  return getLeadingStrides(views, rank);
}

const Expr *ExprPool::intern(Expr expr) {
  expr.SetNextInBucket(nullptr);
  llvm::FoldingSetNodeID id;
  expr.Profile(id);
  void *slot = nullptr;
  if (Expr *found = unique.FindNodeOrInsertPos(id, slot))
    return found;
  unique.InsertNode(&storage.emplace_back(std::move(expr)), slot);
  return &storage.back();
}

const Expr *ExprPool::load(Access access, const Expr *shift) {
  Expr expr{{},
            Expr::Kind::Load,
            getElementTypeOrSelf(access.buffer),
            {},
            std::move(access)};
  if (shift)
    expr.operands.push_back(shift);
  return intern(std::move(expr));
}

const Expr *ExprPool::position(Access access) {
  access.buffer = nullptr;
  return intern({{},
                 Expr::Kind::Position,
                 builder.getIndexType(),
                 {},
                 std::move(access)});
}

const Expr *ExprPool::index(unsigned dim, unsigned rank) {
  Access access{nullptr, 0, Sizes(rank)};
  access.strides[dim] = 1;
  return position(access);
}

const Expr *ExprPool::offset(Size value, unsigned rank) {
  return position({nullptr, std::move(value), Sizes(rank)});
}

const Expr *ExprPool::constant(TypedAttr value) {
  return compute<arith::ConstantOp>(value.getType(), {}, {{"value", value}});
}

const Expr *ExprPool::scalar(Value value, unsigned rank) {
  if (value.getType().isIndex())
    return offset(sizes.get(value), rank);
  TypedAttr known;
  if (matchPattern(value, m_Constant(&known)))
    return constant(known);
  return intern({{}, Expr::Kind::Scalar, value.getType(), {}, {}, value});
}

const Expr *ExprPool::compute(OperationName name, DictionaryAttr attributes,
                              Type type, ArrayRef<const Expr *> operands) {
  Expr expr{
      {},   Expr::Kind::Compute, type,  llvm::to_vector<3>(operands), {}, {},
      name, attributes,          origin};
  if (operands.size() != 2 || !llvm::all_of(operands, [](const Expr *operand) {
        return operand->kind == Expr::Kind::Position;
      }))
    return intern(std::move(expr));

  const Expr *lhs = operands[0], *rhs = operands[1];
  unsigned rank = lhs->access.strides.size();
  if (expr.is<arith::AddIOp>())
    return add(lhs, rhs);
  if (expr.is<arith::SubIOp>())
    return add(lhs, multiply(rhs, -1, rank));
  if (expr.is<arith::MulIOp>() && rhs->access.isConstant())
    return multiply(lhs, rhs->access.offset, rank);
  if (expr.is<arith::MulIOp>() && lhs->access.isConstant())
    return multiply(rhs, lhs->access.offset, rank);
  return intern(std::move(expr));
}

const Expr *ExprPool::checked(const Expr *value,
                              ArrayRef<const Expr *> operands,
                              DictionaryAttr check) {
  Expr expr{{}, Expr::Kind::Checked, value->type, {value}};
  llvm::append_range(expr.operands, operands);
  expr.attributes = check;
  return intern(std::move(expr));
}

const Expr *ExprPool::add(const Expr *lhs, const Expr *rhs) {
  if (lhs->kind != Expr::Kind::Position || rhs->kind != Expr::Kind::Position)
    return compute<arith::AddIOp>(lhs->type, {lhs, rhs});
  Access sum = lhs->access;
  sum.offset = sizes.add(sum.offset, rhs->access.offset);
  for (auto [stride, other] : llvm::zip_equal(sum.strides, rhs->access.strides))
    stride = sizes.add(stride, other);
  return position(sum);
}

const Expr *ExprPool::multiply(const Expr *lhs, const Size &factor,
                               unsigned rank) {
  if (factor.is(0) || factor.is(1))
    return factor.is(0) ? offset(0, rank) : lhs;
  if (lhs->kind != Expr::Kind::Position)
    return compute<arith::MulIOp>(lhs->type, {lhs, offset(factor, rank)});
  Access scaled = lhs->access;
  scaled.offset = scaled.offset * factor;
  for (Size &stride : scaled.strides)
    stride = stride * factor;
  return position(scaled);
}

const Expr *
ExprPool::rewrite(const Expr *root,
                  function_ref<const Expr *(const Expr &)> replace) {
  llvm::SmallDenseMap<const Expr *, const Expr *, 32> replaced;
  for (const Expr *part : flatten(root)) {
    Expr expr = *part;
    for (const Expr *&operand : expr.operands)
      operand = replaced[operand];
    replaced[part] = expr.hasAccess() ? replace(expr) : intern(std::move(expr));
  }
  return replaced[root];
}

const Expr *ExprPool::mapAccesses(const Expr *root,
                                  function_ref<void(Access &)> update) {
  return rewrite(root, [&](Expr expr) {
    update(expr.access);
    return intern(std::move(expr));
  });
}

const Expr *ExprPool::evaluateAt(const Expr *root,
                                 ArrayRef<const Expr *> indices,
                                 unsigned rank) {
  return rewrite(root, [&](const Expr &expr) {
    const Expr *linear = offset(expr.access.offset, rank);
    const Expr *shift = expr.operands.empty() ? nullptr : expr.operands.front();
    for (auto [index, stride] : llvm::zip_equal(indices, expr.access.strides)) {
      const Expr *term = multiply(index, stride, rank);
      if (term->kind == Expr::Kind::Position)
        linear = add(linear, term);
      else
        shift = shift ? add(shift, term) : term;
    }
    if (expr.kind == Expr::Kind::Position)
      return shift ? add(shift, linear) : linear;
    Access access = linear->access;
    access.buffer = expr.access.buffer;
    return load(access, shift);
  });
}

} // namespace tenon::fusion
