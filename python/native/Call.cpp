// Calls with PyTorch's tensors and other arrays, which pass in both directions
// without a copy.

#include "Bindings.h"
#include "GpuResources.h"
#include "Torch.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace nb = nanobind;

namespace tenon::python {

namespace {
struct FrozenState {
  explicit FrozenState(bool watches = false)
      : handle(watches ? tenonFrozenStateCreateWatching()
                       : tenonFrozenStateCreate(),
               tenonFrozenStateDestroy) {}

  std::unique_ptr<TenonFrozenState, decltype(&tenonFrozenStateDestroy)> handle;
};

/// A result while Python holds it.
struct Result {
  dlpack::ManagedTensor managed{};
  TenonValue value;
  bool ownsMemory;

  explicit Result(const TenonValue &value, bool ownsMemory = true)
      : value(value), ownsMemory(ownsMemory) {}
  Result(const Result &) = delete;
  Result &operator=(const Result &) = delete;
  ~Result() {
    if (ownsMemory && value.rank != TenonNumberRank)
      tenonFree(value.data);
  }
};

class Function {
public:
  Function(Executable executable, const std::string &name);
  /// With PyTorch's tensors. With a `gpu`, which must be one of the program's,
  /// what that places on a GPU is a CUDA tensor. With no `observer`, PyTorch's
  /// profiler is one. `external` runs the external functions.
  nb::list call(const nb::list &arguments, FrozenState *state,
                std::optional<int32_t> gpu, nb::object observer,
                nb::object external) const;

  /// With those, or with any arrays of DLPack. It returns one result as it is,
  /// and several as a tuple.
  nb::object callDirectly(const nb::args &positional, const nb::kwargs &named);

private:
  nb::tuple bind(const nb::args &positional, const nb::kwargs &named) const;
  /// With any arrays of DLPack on the CPU. It returns NumPy's.
  nb::list callWithArrays(const nb::list &arguments, FrozenState *state) const;
  using Results = std::vector<std::unique_ptr<Result>>;
  Results run(TenonValue *values, size_t count, FrozenState *state,
              GpuResources *gpus) const;

  Executable executable;
  const TenonFunction *function;
  /// For direct calls.
  FrozenState own;
};

/// While it lives, this thread's calls pass a Python function the label of each
/// kernel. That gets None at the end.
class Observation {
public:
  explicit Observation(nb::object observer) : observer(std::move(observer)) {
    tenonObserveKernels(notify, this);
  }
  Observation(const Observation &) = delete;
  Observation &operator=(const Observation &) = delete;
  ~Observation() {
    tenonObserveKernels(nullptr, nullptr);
    notify(this, nullptr);
  }

private:
  /// No exception can pass through generated code.
  static void notify(void *self, const char *label) noexcept {
    nb::gil_scoped_acquire acquire;
    PyObject *observer = static_cast<Observation *>(self)->observer.ptr();
    if (!nb::steal(PyObject_CallFunction(observer, "z", label)).is_valid())
      PyErr_WriteUnraisable(observer);
  }

  nb::object observer;
};

/// While it lives, a Python function runs this thread's external functions. It
/// takes a name and a list of tensors that it must not keep, and returns a
/// list.
class ExternalCalls {
public:
  explicit ExternalCalls(nb::object function)
      : function(std::move(function)),
        outer(tenonHandleExternalCalls({run, this})) {}
  ExternalCalls(const ExternalCalls &) = delete;
  ExternalCalls &operator=(const ExternalCalls &) = delete;
  ~ExternalCalls() { tenonHandleExternalCalls(outer); }

  /// No exception can pass through generated code, so it waits here.
  std::exception_ptr error;

private:
  static const char *run(void *self, const char *name,
                         const TenonValue *arguments, size_t argumentCount,
                         TenonValue *results, size_t resultCount) noexcept;

  nb::object function;
  nb::list lastResults;
  TenonExternalHandler outer;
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
      function(tenonExecutableLookup(executable.handle.get(), wrap(name))) {
  if (!function)
    throw nb::key_error(("no public function is named " + name).c_str());
}

static void readTensor(const dlpack::Tensor &tensor, nb::dlpack::device device,
                       TenonValue &value) {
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
}

static void readNumber(PyObject *number, TenonValue &value) {
  value.rank = TenonNumberRank;
  if (PyLong_Check(number)) {
    value.dtype = PyBool_Check(number) ? TenonBool : TenonInt64;
    value.integer = PyLong_AsLongLong(number);
  } else {
    value.dtype = PyComplex_Check(number) ? TenonComplex128 : TenonFloat64;
    Py_complex parts = PyComplex_AsCComplex(number);
    value.parts[0] = parts.real;
    value.parts[1] = parts.imag;
  }
  if (PyErr_Occurred())
    throw nb::python_error();
}

static nb::object writeNumber(const TenonValue &value) {
  if (value.dtype == TenonComplex128)
    return nb::steal(PyComplex_FromDoubles(value.parts[0], value.parts[1]));
  if (value.dtype == TenonFloat64)
    return nb::float_(value.parts[0]);
  return value.dtype == TenonBool ? nb::cast(value.integer != 0)
                                  : nb::cast(value.integer);
}

static nb::object writeTensor(std::unique_ptr<Result> result,
                              nb::dlpack::device device) {
  TenonValue &value = result->value;
  auto destroy = [](dlpack::ManagedTensor *self) {
    delete static_cast<Result *>(self->context);
  };
  result->managed = {{1, 0},
                     result.get(),
                     destroy,
                     0,
                     {value.data, device, value.rank, kDtypes[value.dtype],
                      value.sizes, value.strides, 0}};
  return Torch::get().adopt(&result.release()->managed);
}

/// What NumPy has no dtype for is an object that DLPack takes.
static nb::object writeArray(std::unique_ptr<Result> result) {
  TenonValue value = result->value;
  nb::capsule owner(result.release(), [](void *own) noexcept {
    delete static_cast<Result *>(own);
  });
  std::vector<size_t> shape(value.sizes, value.sizes + value.rank);
  auto make = [&]<typename Framework>() {
    return nb::cast(nb::ndarray<Framework>(value.data, shape.size(),
                                           shape.data(), owner, value.strides,
                                           kDtypes[value.dtype]));
  };
  bool isNumpys = value.dtype != TenonBFloat16 &&
                  value.dtype != TenonComplex32 &&
                  value.dtype != TenonBComplex32;
  return isNumpys ? make.operator()<nb::numpy>()
                  : make.operator()<nb::array_api>();
}

const char *ExternalCalls::run(void *self, const char *name,
                               const TenonValue *arguments,
                               size_t argumentCount, TenonValue *results,
                               size_t resultCount) noexcept {
  nb::gil_scoped_acquire acquire;
  ExternalCalls &calls = *static_cast<ExternalCalls *>(self);
  nb::dlpack::device cpu{nb::device::cpu::value, 0};
  try {
    nb::list tensors;
    for (const TenonValue &argument : std::span(arguments, argumentCount))
      tensors.append(writeTensor(
          std::make_unique<Result>(argument, /*ownsMemory=*/false), cpu));
    calls.lastResults = nb::list(calls.function(name, tensors));
    if (calls.lastResults.size() != resultCount)
      return "it gives another number of results than it declares";
    for (size_t index = 0; index < resultCount; ++index) {
      dlpack::Tensor view;
      if (Torch::get().api->view(calls.lastResults[index].ptr(), &view) != 0)
        throw nb::python_error();
      readTensor(view, cpu, results[index]);
    }
    return nullptr;
  } catch (...) {
    calls.error = std::current_exception();
    return "it raised an exception";
  }
}

/// `values` has room for the results after the arguments.
Function::Results Function::run(TenonValue *values, size_t count,
                                FrozenState *state, GpuResources *gpus) const {
  const char *error = nullptr;
  {
    nb::gil_scoped_release release;
    tenonUseGpuResources(gpus ? &gpus->callbacks : nullptr);
    error = tenonFunctionCallInStream(function, values, count, values + count,
                                      state ? state->handle.get() : nullptr,
                                      gpus ? &gpus->stream : nullptr);
    tenonUseGpuResources(nullptr);
  }
  Results results(error ? 0 : tenonFunctionGetResultCount(function));
  for (size_t index = 0; index < results.size(); ++index)
    results[index] = std::make_unique<Result>(values[count + index]);
  if (gpus)
    gpus->rethrow();
  if (error && tenonGetLastErrorCode() == TenonIndexError)
    throw BadIndexError(error);
  if (error && tenonGetLastErrorCode() == TenonMatrixError)
    throw MatrixError(error);
  if (error)
    throw ExecutionError(error);
  return results;
}

nb::list Function::call(const nb::list &arguments, FrozenState *state,
                        std::optional<int32_t> gpu, nb::object observer,
                        nb::object external) const {
  const Torch &torch = Torch::get();
  if (observer.is_none() && torch.isProfiling())
    observer = nb::module_::import_("tenon.profiling").attr("ProfilerRanges")();
  std::optional<Observation> observation;
  if (!observer.is_none())
    observation.emplace(std::move(observer));
  std::optional<GpuResources> gpus;
  if (gpu)
    gpus.emplace(*gpu);
  auto getDevice = [&](auto isOnGpu, auto getGpu,
                       size_t index) -> nb::dlpack::device {
    if (!gpu || !isOnGpu(function, index))
      return {nb::device::cpu::value, 0};
    int32_t named = getGpu(function, index);
    return {nb::device::cuda::value, named < 0 ? *gpu : named};
  };
  size_t count = arguments.size();
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would clear them all.
  auto values = std::make_unique_for_overwrite<TenonValue[]>(
      count + tenonFunctionGetResultCount(function));
  for (size_t index = 0; index < count; ++index) {
    PyObject *argument = arguments[index].ptr();
    dlpack::Tensor tensor;
    if (!Torch::isTensor(argument))
      readNumber(argument, values[index]);
    else if (torch.api->view(argument, &tensor) == 0)
      readTensor(tensor,
                 getDevice(tenonFunctionTakesOnGpu, tenonFunctionGetArgumentGpu,
                           index),
                 values[index]);
    else
      throw nb::python_error();
  }
  std::optional<ExternalCalls> calls;
  if (!external.is_none())
    calls.emplace(std::move(external));
  Results made;
  try {
    made = run(values.get(), count, state, gpus ? &*gpus : nullptr);
  } catch (const ExecutionError &) {
    std::rethrow_exception(calls && calls->error ? calls->error
                                                 : std::current_exception());
  }
  nb::list results;
  for (std::unique_ptr<Result> &result : made) {
    const TenonValue &value = result->value;
    nb::object written = value.rank == TenonNumberRank ? writeNumber(value)
                         : gpus                        ? gpus->findTensor(value)
                                                       : nb::object();
    results.append(written ? written
                           : writeTensor(std::move(result),
                                         getDevice(tenonFunctionReturnsOnGpu,
                                                   tenonFunctionGetResultGpu,
                                                   results.size())));
  }
  return results;
}

nb::list Function::callWithArrays(const nb::list &arguments,
                                  FrozenState *state) const {
  std::vector<TenonValue> values(arguments.size() +
                                 tenonFunctionGetResultCount(function));
  std::vector<nb::ndarray<nb::ro>> arrays;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (!nb::hasattr(arguments[index], "__dlpack__")) {
      readNumber(arguments[index].ptr(), values[index]);
      continue;
    }
    auto &array = arrays.emplace_back();
    if (!nb::try_cast(arguments[index], array))
      throw ExecutionError("argument " + std::to_string(index) +
                           " cannot be passed through DLPack");
    if (nb::ndarray<> writable;
        tenonFunctionMutates(function, index) &&
        !nb::try_cast(arguments[index], writable, false))
      throw ExecutionError("argument " + std::to_string(index) +
                           " is updated, but is read-only");
    readTensor({const_cast<void *>(array.data()),
                {array.device_type(), array.device_id()},
                int32_t(array.ndim()),
                array.dtype(),
                const_cast<int64_t *>(array.shape_ptr()),
                const_cast<int64_t *>(array.stride_ptr()),
                0},
               {nb::device::cpu::value, 0}, values[index]);
  }
  nb::list results;
  for (std::unique_ptr<Result> &result :
       run(values.data(), arguments.size(), state, nullptr))
    results.append(result->value.rank == TenonNumberRank
                       ? writeNumber(result->value)
                       : writeArray(std::move(result)));
  return results;
}

/// All arguments in order, by the names that the program gives them.
nb::tuple Function::bind(const nb::args &positional,
                         const nb::kwargs &named) const {
  const TenonSignature &signature = *tenonFunctionGetSignature(function);
  nb::list names, all(positional);
  for (const TenonParameter &parameter :
       std::span(signature.arguments, signature.argumentCount))
    names.append(parameter.name);
  auto fail = [&](const char *format, nb::handle name) {
    nb::str cause = nb::str(format).format(name);
    return nb::type_error(nb::str("{}() {}; its arguments are {}")
                              .format(signature.name, cause, names)
                              .c_str());
  };
  for (auto [name, value] : named) {
    if (PySequence_Contains(names.ptr(), name.ptr()) != 1)
      throw fail("has no argument {!r}", name);
    if (nb::cast<size_t>(names.attr("index")(name)) < positional.size())
      throw fail("got {!r} twice", name);
  }
  for (size_t index = positional.size(); index < names.size(); ++index) {
    if (!named.contains(names[index]))
      throw fail("is missing {!r}", names[index]);
    all.append(named[names[index]]);
  }
  return nb::tuple(all);
}

nb::object Function::callDirectly(const nb::args &positional,
                                  const nb::kwargs &named) {
  nb::tuple given = named.empty() ? nb::borrow<nb::tuple>(positional)
                                  : bind(positional, named);
  nb::list arguments;
  bool hasTensors = false, hasOthers = false;
  std::optional<int32_t> gpu;
  for (nb::handle argument : given) {
    nb::object ready = nb::borrow(argument);
    if (Torch::isTensor(argument)) {
      hasTensors = true;
      ready = Torch::get().resolve(argument, gpu);
    } else {
      hasOthers = hasOthers || nb::hasattr(argument, "__dlpack__");
    }
    arguments.append(ready);
  }
  nb::list results = hasTensors && !hasOthers
                         ? call(arguments, &own, gpu, nb::none(), nb::none())
                         : callWithArrays(arguments, &own);
  return results.size() == 1 ? nb::object(results[0]) : nb::tuple(results);
}

/// The addresses of some tensors in a list, as a key for a dictionary.
static nb::bytes listAddresses(const nb::list &tensors,
                               const nb::bytes &positions) {
  std::span wanted(static_cast<const int64_t *>(positions.data()),
                   positions.size() / sizeof(int64_t));
  std::vector<char *> addresses;
  addresses.reserve(wanted.size());
  for (int64_t position : wanted) {
    dlpack::Tensor view;
    if (Torch::get().api->view(tensors[position].ptr(), &view) != 0)
      throw nb::python_error();
    addresses.push_back(static_cast<char *>(view.data) + view.byte_offset);
  }
  return nb::bytes(static_cast<const void *>(addresses.data()),
                   addresses.size() * sizeof(char *));
}

void bindCalls(nb::module_ &scope) {
  using nb::literals::operator""_a;
  nb::class_<FrozenState>(scope, "FrozenState")
      .def(nb::init<bool>(), "watches"_a = false);
  nb::class_<Function>(scope, "Function")
      .def("__call__", &Function::call, "arguments"_a, "state"_a = nb::none(),
           "gpu"_a = nb::none(), "observer"_a = nb::none(),
           "external"_a = nb::none())
      .def("call_directly", &Function::callDirectly);
  nb::class_<Executable>(scope, "Executable")
      .def("__getitem__",
           [](const Executable &self, const std::string &name) {
             return Function(self, name);
           })
      .def("trim", [](const Executable &self) {
        tenonExecutableTrim(self.handle.get());
      });
  scope.def("open_library", [](const nb::bytes &path) -> Executable {
    TenonExecutable *executable = nullptr;
    if (const char *error =
            tenonOpenLibrary({path.c_str(), path.size()}, &executable))
      throw LoadError(error);
    return {{executable, tenonExecutableDestroy}};
  });
  scope.def("list_addresses", listAddresses);
  scope.def("bytes_in_use", tenonGetBytesInUse);
  scope.def("trim_memory", tenonTrimMemory);
}

} // namespace tenon::python
