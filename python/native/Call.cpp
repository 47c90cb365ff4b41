// Calls with PyTorch tensors, which pass in both directions without a copy.

#include "Bindings.h"
#include "DLPack.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <vector>

namespace nb = nanobind;

namespace tenon::python {

namespace {
struct FrozenState {
  std::unique_ptr<TenonFrozenState, decltype(&tenonFrozenStateDestroy)> handle{
      tenonFrozenStateCreate(), tenonFrozenStateDestroy};
};

/// A result while Python holds it.
struct Result {
  dlpack::ManagedTensor managed{};
  TenonValue value;

  explicit Result(const TenonValue &value) : value(value) {}
  Result(const Result &) = delete;
  Result &operator=(const Result &) = delete;
  ~Result() {
    if (value.rank != TenonNumberRank)
      tenonFree(value.data);
  }
};

class Function {
public:
  Function(Executable executable, const std::string &name);
  /// With a `gpu`, what the program places on one is a tensor of that device.
  nb::list call(const nb::list &arguments, FrozenState *state,
                std::optional<int32_t> gpu) const;

private:
  void read(nb::handle object, nb::dlpack::device device,
            TenonValue &value) const;
  nb::object write(std::unique_ptr<Result> result,
                   nb::dlpack::device device) const;

  Executable executable;
  const TenonFunction *function;
  nb::object tensorClass;
  const dlpack::ExchangeApi *api;
};
} // namespace

static constexpr nb::dlpack::dtype makeDtype(nb::dlpack::dtype_code code,
                                             uint8_t bits) {
  return {uint8_t(code), bits, 1};
}

/// By TenonDtype. DLPack has no complex bf16.
static constexpr auto kDtypes = [] {
  using enum nb::dlpack::dtype_code;
  return std::array{
      makeDtype(Bool, 8),     makeDtype(UInt, 8),     makeDtype(Int, 8),
      makeDtype(Int, 16),     makeDtype(Int, 32),     makeDtype(Int, 64),
      makeDtype(Float, 16),   makeDtype(Bfloat, 16),  makeDtype(Float, 32),
      makeDtype(Float, 64),   makeDtype(Complex, 32), makeDtype(Complex, 0),
      makeDtype(Complex, 64), makeDtype(Complex, 128)};
}();

Function::Function(Executable owner, const std::string &name)
    : executable(std::move(owner)),
      function(tenonExecutableLookup(executable.handle.get(), wrap(name))),
      tensorClass(nb::module_::import_("torch").attr("Tensor")),
      api(static_cast<const dlpack::ExchangeApi *>(
          nb::cast<nb::capsule>(tensorClass.attr("__dlpack_c_exchange_api__"))
              .data("dlpack_exchange_api"))) {
  if (!function)
    throw nb::key_error(("no public function is named " + name).c_str());
  if (api->version.major != 1)
    throw std::runtime_error(
        "this PyTorch has another version of DLPack than 1");
}

void Function::read(nb::handle object, nb::dlpack::device device,
                    TenonValue &value) const {
  PyObject *raw = object.ptr();
  value.rank = TenonNumberRank;
  if (PyObject_TypeCheck(raw,
                         reinterpret_cast<PyTypeObject *>(tensorClass.ptr()))) {
    dlpack::Tensor tensor;
    if (api->view(raw, &tensor) != 0)
      throw nb::python_error();
    const auto *dtype = std::ranges::find(kDtypes, tensor.dtype);
    bool isOnGpu = device.device_type != nb::device::cpu::value;
    if (tensor.device.device_type != device.device_type ||
        (isOnGpu && tensor.device.device_id != device.device_id))
      throw ExecutionError(isOnGpu ? "an argument is not on cuda:" +
                                         std::to_string(device.device_id)
                                   : "an argument is not on the CPU");
    if (dtype == kDtypes.end() || tensor.ndim > TenonMaxRank)
      throw ExecutionError(
          "an argument has a dtype that Tenon lacks, or has a rank above 16");
    value.dtype = TenonDtype(dtype - kDtypes.begin());
    value.rank = tensor.ndim;
    value.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
    std::copy_n(tensor.shape, tensor.ndim, value.sizes);
    std::copy_n(tensor.strides, tensor.ndim, value.strides);
  } else if (PyLong_Check(raw)) {
    value.dtype = PyBool_Check(raw) ? TenonBool : TenonInt64;
    value.integer = PyLong_AsLongLong(raw);
  } else {
    value.dtype = PyComplex_Check(raw) ? TenonComplex128 : TenonFloat64;
    Py_complex number = PyComplex_AsCComplex(raw);
    value.parts[0] = number.real;
    value.parts[1] = number.imag;
  }
  if (value.rank == TenonNumberRank && PyErr_Occurred())
    throw nb::python_error();
}

nb::object Function::write(std::unique_ptr<Result> result,
                           nb::dlpack::device device) const {
  TenonValue &value = result->value;
  if (value.rank == TenonNumberRank) {
    if (value.dtype == TenonComplex128)
      return nb::steal(PyComplex_FromDoubles(value.parts[0], value.parts[1]));
    if (value.dtype == TenonFloat64)
      return nb::float_(value.parts[0]);
    return value.dtype == TenonBool ? nb::cast(value.integer != 0)
                                    : nb::cast(value.integer);
  }
  result->managed = {{1, 0},
                     result.get(),
                     [](dlpack::ManagedTensor *self) {
                       delete static_cast<Result *>(self->context);
                     },
                     0,
                     {value.data, device, value.rank, kDtypes[value.dtype],
                      value.sizes, value.strides, 0}};
  void *object = nullptr;
  if (api->fromManaged(&result.release()->managed, &object) != 0)
    throw nb::python_error();
  return nb::steal(static_cast<PyObject *>(object));
}

nb::list Function::call(const nb::list &arguments, FrozenState *state,
                        std::optional<int32_t> gpu) const {
  TenonStream stream{gpu.value_or(0), nullptr};
  if (gpu && api->getStream(nb::device::cuda::value, *gpu, &stream.handle) != 0)
    throw nb::python_error();
  auto getDevice = [&](auto isOnGpu, size_t index) -> nb::dlpack::device {
    if (gpu && isOnGpu(function, index))
      return {nb::device::cuda::value, *gpu};
    return {nb::device::cpu::value, 0};
  };
  size_t count = arguments.size(),
         resultCount = tenonFunctionGetResultCount(function);
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear them all.
  auto values =
      std::make_unique_for_overwrite<TenonValue[]>(count + resultCount);
  for (size_t index = 0; index < count; ++index)
    read(arguments[index], getDevice(tenonFunctionTakesOnGpu, index),
         values[index]);
  {
    nb::gil_scoped_release release;
    if (const char *error = tenonFunctionCallInStream(
            function, values.get(), count, values.get() + count,
            state ? state->handle.get() : nullptr, gpu ? &stream : nullptr))
      throw ExecutionError(error);
  }
  std::vector<std::unique_ptr<Result>> owned(resultCount);
  for (size_t index = 0; index < resultCount; ++index)
    owned[index] = std::make_unique<Result>(values[count + index]);
  nb::list results;
  for (size_t index = 0; index < resultCount; ++index)
    results.append(write(std::move(owned[index]),
                         getDevice(tenonFunctionReturnsOnGpu, index)));
  return results;
}

void bindCalls(nb::module_ &scope) {
  using nb::literals::operator""_a;
  nb::class_<FrozenState>(scope, "FrozenState").def(nb::init());
  nb::class_<Function>(scope, "Function")
      .def("__call__", &Function::call, "arguments"_a, "state"_a = nb::none(),
           "gpu"_a = nb::none());
  nb::class_<Executable>(scope, "Executable")
      .def("__getitem__", [](const Executable &self, const std::string &name) {
        return Function(self, name);
      });
  scope.def("bytes_in_use", tenonGetBytesInUse);
}

} // namespace tenon::python
