#include "HostTensor.h"

#include "tenon/Dialect/Promotion.h"

using namespace llvm;

namespace tenon {

Expected<HostTensor> HostTensor::allocate(TenonDtype dtype,
                                          ArrayRef<int64_t> sizes) {
  if (int64_t(sizes.size()) > kMaxRank)
    return createStringError("its rank is above " + Twine(kMaxRank));
  HostTensor tensor;
  tensor.value.dtype = dtype;
  tensor.value.rank = int32_t(sizes.size());
  int64_t span = 1;
  for (size_t dim = sizes.size(); dim-- > 0;) {
    tensor.value.sizes[dim] = sizes[dim];
    tensor.value.strides[dim] = span;
    if (sizes[dim] < 0)
      return createStringError("it has a negative size");
    if (MulOverflow(span, std::max<int64_t>(sizes[dim], 1), span) ||
        span > kMaxElements)
      return createStringError("it has more than 2^48 elements");
  }
  tensor.memory.reset(
      runtime::allocate(tensor.getCount() * runtime::getByteSize(dtype)));
  if (!tensor.memory)
    return createStringError("it does not fit in memory");
  tensor.value.data = tensor.memory.get();
  return tensor;
}

HostTensor HostTensor::adopt(const TenonValue &result) {
  if (result.rank != TenonNumberRank)
    return {result, runtime::OwnedMemory(result.data)};
  HostTensor tensor = cantFail(allocate(result.dtype, {}));
  std::memcpy(tensor.value.data, result.parts,
              runtime::getByteSize(result.dtype));
  return tensor;
}

std::optional<TenonValue> HostTensor::asNumber() const {
  if (value.rank != 0 ||
      !is_contained({TenonBool, TenonInt64, TenonFloat64, TenonComplex128},
                    value.dtype))
    return std::nullopt;
  TenonValue number{value.dtype, TenonNumberRank};
  std::memcpy(number.parts, value.data, runtime::getByteSize(value.dtype));
  return number;
}

int64_t HostTensor::getCount() const { return product_of(getSizes()); }

void HostTensor::forEach(function_ref<void(char *)> visit) const {
  std::array<int64_t, kMaxRank> point{};
  int64_t bytes = runtime::getByteSize(value.dtype), offset = 0;
  for (int64_t left = getCount(); left > 0; --left) {
    visit(static_cast<char *>(value.data) + offset * bytes);
    for (int32_t dim = value.rank; dim-- > 0; point[dim] = 0) {
      offset += value.strides[dim];
      if (++point[dim] < value.sizes[dim])
        break;
      offset -= value.sizes[dim] * value.strides[dim];
    }
  }
}

} // namespace tenon
