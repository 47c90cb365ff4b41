#include "Structured.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Dialect/Structured/Ops.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Support/Index.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"

using namespace mlir;
using namespace tenon::iree;

namespace tenon {

#define GEN_PASS_DEF_IREECONVERTSTRUCTUREDPASS
#include "tenon/Target/IREE/Passes.h.inc"

namespace {
class StructuredConverter {
public:
  StructuredConverter(Operation *op, ArrayRef<OpFoldResult> given)
      : b(op->getLoc(), op), sizes(toIndices(b, given)),
        device(op->getDiscardableAttr(kDeviceAttr)) {}

  Value convert(structured::ScanOp op);
  Value convert(structured::ScatterOp op);
  bool isEmpty() { return product(sizes).is(0); }

private:
  Value tabulate(Type element, Value input,
                 function_ref<Value(ValueRange, Value)> compute) {
    Value tensor = iree::tabulate(b, sizes, element, input, compute);
    place(tensor.getDefiningOp());
    return tensor;
  }
  Value reshape(Value tensor, ArrayRef<Index> shape);
  /// Fills the region of one of IREE's ops.
  void addCombiner(Operation *op, Type type,
                   function_ref<Value(Value, Value)> combine);
  void place(Operation *op) {
    if (device)
      op->setDiscardableAttr(kDeviceAttr, device);
  }

  ImplicitLocOpBuilder b;
  Indices sizes;
  Attribute device;
};
} // namespace

Value iree::tabulate(ImplicitLocOpBuilder &b, ArrayRef<Index> sizes,
                     Type element, Value input,
                     function_ref<Value(ValueRange, Value)> compute) {
  Value empty = tensor::EmptyOp::create(b, foldAll(b, sizes), element);
  SmallVector<AffineMap> maps(input ? 2 : 1,
                              b.getMultiDimIdentityMap(sizes.size()));
  auto op = linalg::GenericOp::create(
      b, empty.getType(), input ? ValueRange(input) : ValueRange(), empty, maps,
      SmallVector(sizes.size(), utils::IteratorType::parallel));
  OpBuilder::InsertionGuard guard(b);
  auto types = llvm::map_to_vector(
      op->getOperands(), [](Value each) { return getElementTypeOrSelf(each); });
  Block *body = b.createBlock(&op.getRegion(), {}, types,
                              SmallVector<Location>(types.size(), b.getLoc()));
  SmallVector<Value> point;
  for (size_t dim = 0; dim < sizes.size(); ++dim)
    point.push_back(linalg::IndexOp::create(b, dim));
  linalg::YieldOp::create(b, compute(point, body->getArgument(0)));
  return op.getResult(0);
}

Value StructuredConverter::reshape(Value tensor, ArrayRef<Index> shape) {
  auto type =
      RankedTensorType::get(decomposeMixedValues(foldAll(b, shape)).first,
                            getElementTypeOrSelf(tensor));
  Value list = tensor::FromElementsOp::create(
      b, RankedTensorType::get(int64_t(shape.size()), b.getIndexType()),
      getAll(b, shape));
  return tensor::ReshapeOp::create(b, type, tensor, list);
}

void StructuredConverter::addCombiner(
    Operation *op, Type type, function_ref<Value(Value, Value)> combine) {
  place(op);
  OpBuilder::InsertionGuard guard(b);
  Block *body = b.createBlock(&op->getRegion(0), {}, {type, type},
                              {b.getLoc(), b.getLoc()});
  createForeign(b, "iree_linalg_ext.yield",
                combine(body->getArgument(0), body->getArgument(1)), {});
}

/// IREE's op scatters a list of updates into a flat tensor.
Value StructuredConverter::convert(structured::ScatterOp op) {
  Type element = op.getType().getElementType();
  Indices shape =
      toIndices(b, tensor::getMixedSizes(b, b.getLoc(), op.getDest()));
  Value positions =
      tabulate(b.getI64Type(), {}, [&](ValueRange point, Value) -> Value {
        Indices position = toIndices(
            b, getAsOpFoldResult(structured::locateUpdate(b, op, point)));
        return arith::IndexCastOp::create(b, b.getI64Type(),
                                          linearize(position, shape).get(b));
      });
  Value elements = tabulate(element, {}, [&](ValueRange point, Value) -> Value {
    return tensor::ExtractOp::create(b, op.getUpdates(), point);
  });
  Index count = product(sizes);
  // Fused into the scatter, these would be put on its stack.
  Value updates = reshape(createBarrier(b, elements), count),
        places = reshape(createBarrier(b, positions), count),
        flat = reshape(op.getDest(), product(shape));
  Operation *scatter = createForeign(
      b, "iree_linalg_ext.scatter", {updates, places, flat}, flat.getType(),
      {{"dimension_map", b.getDenseI64ArrayAttr(0)},
       {"unique_indices", b.getBoolAttr(false)}},
      /*regions=*/1);
  addCombiner(scatter, element, [&](Value update, Value old) {
    return structured::applyCombiner(b, op.getCombiner(), old, update);
  });
  return b.createOrFold<tensor::CastOp>(op.getType(),
                                        reshape(scatter->getResult(0), shape));
}

/// IREE's op has no identity, and accumulates in the type of its elements.
Value StructuredConverter::convert(structured::ScanOp op) {
  Type element = op.getType().getElementType(),
       wide = op.getIdentity().getType();
  auto dim = int64_t(op.getDim());
  auto combine = [&](Value lhs, Value rhs) {
    return structured::applyCombiner(b, op.getCombiner(), lhs, rhs);
  };
  // The first element is combined with the identity too: 0.0 + -0.0 is 0.0.
  Value elements = tabulate(wide, {}, [&](ValueRange point, Value) -> Value {
    Value next = tensor::ExtractOp::create(b, op.getInput(), point);
    if (wide != element)
      next = arith::ExtFOp::create(b, wide, next);
    Value first = combine(arith::ConstantOp::create(b, op.getIdentity()), next);
    Value isFirst =
        compare(b, arith::CmpIPredicate::eq, Index(b, point[dim]), 0);
    return arith::SelectOp::create(b, isFirst, first, next);
  });
  Indices rows = sizes;
  rows.erase(rows.begin() + dim);
  Value all = tensor::EmptyOp::create(b, foldAll(b, sizes), wide);
  Value last = tensor::EmptyOp::create(b, foldAll(b, rows), wide);
  Operation *scan =
      createForeign(b, "iree_linalg_ext.scan", {elements, all, last},
                    {all.getType(), last.getType()},
                    {{"dimension", b.getI64IntegerAttr(dim)},
                     {"inclusive", b.getBoolAttr(true)}},
                    /*regions=*/1);
  addCombiner(scan, wide, combine);
  // A result that is unused would be put on the stack.
  createBarrier(b, scan->getResult(1));
  Value result =
      tabulate(element, createBarrier(b, scan->getResult(0)),
               [&](ValueRange, Value accumulator) -> Value {
                 return wide == element
                            ? accumulator
                            : arith::TruncFOp::create(b, element, accumulator);
               });
  return b.createOrFold<tensor::CastOp>(op.getType(), result);
}

namespace {
struct IREEConvertStructuredPass
    : impl::IREEConvertStructuredPassBase<IREEConvertStructuredPass> {
  void runOnOperation() override {
    auto refuse = [](Operation *op) {
      if (op->hasAttr(kExternalAttr))
        emitRefusal(op->getLoc()) << "the external function '"
                                  << SymbolTable::getSymbolName(op).strref()
                                  << "' has no lowering to IREE";
      else if (isa<structured::MersenneTwisterOp>(op))
        emitRefusal(op->getLoc())
            << "'" << findOrigin(getOriginLoc(op)).getName().strref()
            << "' op has no lowering to IREE, which has no serial kernels";
      else
        return WalkResult::advance();
      return WalkResult::interrupt();
    };
    if (getOperation()->walk(refuse).wasInterrupted())
      return signalPassFailure();
    upgradeExpandedLoops(getOperation());
    auto convert = [](auto op, Value unchanged) {
      StructuredConverter converter(op, op.getSizes());
      // IREE crashes on a scan of nothing.
      op.replaceAllUsesWith(converter.isEmpty() ? unchanged
                                                : converter.convert(op));
      op.erase();
    };
    getOperation()->walk([&](Operation *op) {
      if (auto scan = dyn_cast<structured::ScanOp>(op))
        convert(scan, scan.getInput());
      else if (auto scatter = dyn_cast<structured::ScatterOp>(op))
        convert(scatter, scatter.getDest());
    });
  }
};
} // namespace

} // namespace tenon
