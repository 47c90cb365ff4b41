#include "Lowering.h"

#include "mlir/Dialect/Complex/IR/Complex.h"

using namespace mlir;

namespace tenon {

/// Broadcasts `operands`, and gives `body` the stored parts of each.
static Planes mapOperands(Lowering &b, ArrayRef<Value> operands, Type dtype,
                          function_ref<Parts(ArrayRef<Parts>)> body) {
  SmallVector<Planes> tensors;
  Indices sizes;
  for (Value operand : operands) {
    tensors.push_back(b.get(operand));
    sizes = b.broadcast(sizes, tensors.back().sizes);
  }
  Inputs inputs;
  for (const Planes &tensor : tensors)
    inputs.append(b.read(tensor, sizes));
  return b.map(sizes, dtype, inputs, [&](ValueRange elements) {
    SmallVector<Parts> stored;
    for (const Planes &tensor : tensors) {
      stored.emplace_back(elements.take_front(tensor.parts.size()));
      elements = elements.drop_front(tensor.parts.size());
    }
    return body(stored);
  });
}

static Parts fromStorage(Lowering &b, Parts parts, Type dtype) {
  for (Value &part : parts)
    part = fromStorage(b, part, dtype);
  return parts;
}

static Parts toStorage(Lowering &b, Parts parts, Type dtype) {
  for (Value &part : parts)
    part = toStorage(b, part, dtype);
  return parts;
}

/// The product that an add or a sub may fuse with. It is matched here, where
/// the pair is adjacent, since fusion could put the two in different kernels.
static MulOp getContractedProduct(ElementwiseOp op) {
  auto contracts = [](ElementwiseOp candidate) {
    return bitEnumContainsAny(candidate.getFastmath(),
                              arith::FastMathFlags::contract);
  };
  if (!isa<AddOp, SubOp>(op) || !isa<FloatType>(op.getCommonDtype()) ||
      !contracts(op))
    return {};
  auto product = op->getOperand(1).getDefiningOp<MulOp>();
  return product && contracts(product) ? product : MulOp();
}

static LogicalResult lowerFma(Lowering &b, ElementwiseOp op, MulOp product) {
  Type dtype = op.getCommonDtype();
  return b.replace(
      mapOperands(b, {product.getLhs(), product.getRhs(), op->getOperand(0)},
                  dtype, [&](ArrayRef<Parts> stored) -> Parts {
                    auto read = [&](size_t index) {
                      return Term(b, fromStorage(b, stored[index][0], dtype));
                    };
                    Term factor = isa<SubOp>(op) ? -read(0) : read(0);
                    return {toStorage(
                        b, factor.apply<math::FmaOp>(read(1), read(2)), dtype)};
                  }));
}

static LogicalResult lowerWhere(Lowering &b, WhereOp op) {
  return b.replace(mapOperands(
      b, llvm::to_vector(op->getOperands()), getDtype(op.getResult()),
      [&](ArrayRef<Parts> stored) {
        Value condition = fromStorage(b, stored[0][0], b.getI1Type());
        Parts result;
        for (auto [lhs, rhs] : llvm::zip(stored[1], stored[2]))
          result.push_back(arith::SelectOp::create(b, condition, lhs, rhs));
        return result;
      }));
}

static bool isExplicit(ElementwiseOp op) {
  ValueRange operands = op->getOperands();
  Type common = op.getCommonDtype();
  return llvm::all_of(op.getRule().getPromoted(operands),
                      [&](Value operand) {
                        return isTensor(operand.getType()) &&
                               getDtype(operand) == common;
                      }) &&
         isTensor(operands.front().getType());
}

static LogicalResult lowerElementwise(Lowering &b, ElementwiseOp op) {
  if (!isExplicit(op))
    return b.refuse("before --tenon-explicit-promotion");
  if (auto where = dyn_cast<WhereOp>(*op))
    return lowerWhere(b, where);

  Type common = op.getCommonDtype(), dtype = getDtype(op->getResult(0));
  bool isComplex = isa<ComplexType>(common);
  ValueRange operands = op.getRule().getPromoted(ValueRange(op->getOperands()));
  Parts alpha;
  if (operands.size() != op->getNumOperands()) {
    if (!isComplex || !isa<AddOp, SubOp>(op))
      return b.refuse("before --canonicalize");
    alpha = b.convertArgument(op->getOperands().back(), common);
  }
  if (MulOp product = getContractedProduct(op); product && isExplicit(product))
    return lowerFma(b, op, product);

  bool lowered = true;
  Planes result = mapOperands(
      b, llvm::to_vector(operands), dtype, [&](ArrayRef<Parts> stored) {
        SmallVector<Parts> values;
        SmallVector<Value> reals;
        for (const Parts &parts : stored) {
          values.push_back(fromStorage(b, parts, common));
          reals.push_back(values.back().front());
        }
        if (!alpha.empty())
          values.push_back(fromStorage(b, alpha, common));
        Parts parts = isComplex ? lowerComplex(b, op, values)
                                : Parts{lowerReal(b, op, reals)};
        lowered = !parts.empty() && parts.front();
        return lowered ? toStorage(b, parts, dtype) : stored.front();
      });
  if (!lowered)
    return b.refuse(isComplex ? "for complex numbers"
                              : "before --canonicalize");
  return b.replace(result);
}

Planes Lowering::cast(const Planes &tensor, Type dtype) {
  if (tensor.dtype == dtype)
    return tensor;
  return map(
      tensor.sizes, dtype, read(tensor, tensor.sizes), [&](ValueRange stored) {
        Parts value = fromStorage(*this, Parts(stored), tensor.dtype);
        return toStorage(
            *this, convertScalar(*this, value, tensor.dtype, dtype, saturates),
            dtype);
      });
}

static LogicalResult lowerCast(Lowering &b, CastOp op) {
  Value input = op.getInput();
  Type dtype = getDtype(op.getResult());
  if (isTensor(input.getType()))
    return b.replace(b.cast(b.get(input), dtype));
  Parts number = b.getNumber(input);
  return b.replace(b.map({}, dtype, {}, [&](ValueRange) {
    return toStorage(
        b, convertScalar(b, number, input.getType(), dtype, b.saturates),
        dtype);
  }));
}

static LogicalResult lowerBitcast(Lowering &b, BitcastOp op) {
  Type dtype = getDtype(op.getResult());
  return b.replace(mapOperands(b, {op.getInput()}, dtype,
                               [&](ArrayRef<Parts> stored) -> Parts {
                                 return {b.createOrFold<arith::BitcastOp>(
                                     getStorageType(dtype), stored[0][0])};
                               }));
}

static LogicalResult lowerPair(Lowering &b, ComplexOp op) {
  return b.replace(mapOperands(b, {op.getReal(), op.getImag()},
                               getDtype(op.getResult()),
                               [](ArrayRef<Parts> stored) -> Parts {
                                 return {stored[0][0], stored[1][0]};
                               }));
}

static LogicalResult lowerItem(Lowering &b, ItemOp op) {
  // A host may lack the narrow types, and a device f64.
  Type type = op.getType(),
       read = isa<IntegerType>(type) ? type
                                     : getComputeDtype(getDtype(op.getInput()));
  Planes input = b.cast(b.get(op.getInput()), read);
  Parts parts =
      convertScalar(b, fromStorage(b, b.extract(input, {}), read), read, type);
  if (parts.size() == 1)
    return b.replace(parts.front());
  return b.replace(
      complex::CreateOp::create(b, op.getType(), parts[0], parts[1])
          .getResult());
}

void addElementwiseLowerings(LoweringSet &set) {
  set.add(lowerElementwise).add(lowerCast).add(lowerItem);
  set.add(lowerBitcast).add(lowerPair);
}

} // namespace tenon
