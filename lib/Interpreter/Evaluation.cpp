#include "Evaluation.h"

#include "tenon/Dialect/Constants.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Runtime/Layout.h"

using namespace mlir;

namespace tenon::interpreter {

static char *getAddress(const Tensor &tensor, int64_t position) {
  return static_cast<char *>(tensor.data.get()) +
         position * runtime::getByteSize(tensor.dtype);
}

Element Tensor::operator[](int64_t position) const {
  return data ? Element::load(dtype, getAddress(*this, position))
              : Element(0).to(dtype);
}

void Tensor::set(int64_t position, Element value) const {
  if (data)
    value.to(dtype).store(getAddress(*this, position));
}

int64_t Tensor::locate(Point point) const {
  int64_t position = 0;
  for (auto [size, index] : llvm::zip(shape, point.take_back(shape.size())))
    position = position * size + (size == 1 ? 0 : index);
  return position;
}

std::optional<TenonDtype> findDtype(Type type) {
  if (type.isIndex())
    return TenonInt64;
  return runtime::parseDtype(
      formatType(isTensor(type) ? getElementTypeOrSelf(type) : type));
}

Shape Evaluation::getList(Point known, ValueRange dynamic) const {
  Shape list(known);
  auto next = dynamic.begin();
  for (int64_t &entry : list)
    if (ShapedType::isDynamic(entry))
      entry = get(*next++).item().getInteger();
  return list;
}

Element Evaluation::getArgument(Value number, Type dtype) {
  Element value = get(number).item(), converted = value.to(toDtype(dtype));
  auto [lowest, highest] =
      getArgumentRange(getRealDtype(number.getType()), dtype);
  auto fits = [&](Element part) {
    double real = part.getDouble();
    return std::isfinite(real) ? lowest <= real && real <= highest
                               : getCategory(dtype) != Category::Integer;
  };
  require(fits(value.real()) && fits(value.imag()) &&
              !(contains(Domain::Real, dtype) && value.imag().isTrue()),
          "has a number that " + formatType(dtype) + " cannot hold",
          TenonValueError);
  return converted;
}

bool Evaluation::require(bool holds, const Twine &cause, TenonErrorCode code) {
  if (!holds && !error)
    error.emplace(code, (formatSourceLine(op->getLoc()) + "'" +
                         op->getName().getStringRef() + "' op " + cause)
                            .str());
  return !error;
}

Shape Evaluation::broadcast(Point lhs, Point rhs) {
  Shape shape(lhs.size() < rhs.size() ? rhs : lhs);
  for (auto [size, left, right] :
       llvm::zip(llvm::reverse(shape), llvm::reverse(lhs), llvm::reverse(rhs)))
    size = left == 1 ? right : left;
  requireBroadcasts(rhs, shape);
  return shape;
}

void Evaluation::requireBroadcasts(Point from, Point to) {
  for (auto [own, size] : llvm::zip(llvm::reverse(from), llvm::reverse(to)))
    require(own == 1 || own == size, "has sizes that do not broadcast: " +
                                         Twine(own) + " and " + Twine(size));
}

void Evaluation::forEach(Point shape, function_ref<void(Point)> visit) {
  Shape point(shape.size(), 0);
  bool isDone = llvm::is_contained(shape, 0);
  while (!isDone && !error) {
    visit(point);
    size_t dim = shape.size();
    for (; dim > 0 && ++point[dim - 1] == shape[dim - 1]; --dim)
      point[dim - 1] = 0;
    isDone = dim == 0;
  }
}

Tensor Evaluation::allocate(TenonDtype dtype, Point shape) {
  double span = 1;
  for (int64_t size : shape) {
    require(size >= 0, "has a negative size: " + Twine(size));
    span *= double(std::max<int64_t>(size, 1));
  }
  if (!require(span <= double(kMaxElements), "has more than 2^48 elements"))
    return {dtype, Shape(shape.size(), 1)};
  Tensor tensor{dtype, Shape(shape)};
  tensor.data.reset(
      runtime::allocate(tensor.getCount() * runtime::getByteSize(dtype)),
      runtime::release);
  if (!tensor.data)
    error = runtime::Failure::outOfMemory();
  return tensor;
}

Tensor Evaluation::generate(Point shape, function_ref<Element(Point)> rule,
                            std::optional<TenonDtype> dtype) {
  Tensor tensor =
      allocate(dtype ? *dtype : toDtype(op->getResult(0).getType()), shape);
  int64_t position = 0;
  forEach(shape, [&](Point point) { tensor.set(position++, rule(point)); });
  return tensor;
}

Tensor Evaluation::copy(const Tensor &tensor) {
  return generate(tensor.shape, [&](Point point) { return tensor.at(point); });
}

Tensor Evaluation::permute(const Tensor &tensor, Point dims) {
  Shape shape, source(dims.size());
  for (int64_t dim : dims)
    shape.push_back(tensor.shape[dim]);
  auto rule = [&](Point point) {
    for (auto [dim, index] : llvm::zip(dims, point))
      source[dim] = index;
    return tensor.at(source);
  };
  return generate(shape, rule, tensor.dtype);
}

void Evaluation::yield(Tensor result) {
  Type declared = op->getResult(results.size()).getType();
  require(succeeded(verifyCompatibleShape(getShapeOf(declared), result.shape)),
          "gives another shape than it declares");
  results.push_back(std::move(result));
}

} // namespace tenon::interpreter
