#include "Torch.h"

#include "Storage.h"

#include <bit>
#include <stdexcept>

namespace nb = nanobind;

namespace tenon::python {

Torch &Torch::get() {
  // The import may release the GIL, so a guarded static could deadlock.
  static Torch torch;
  if (torch.api)
    return torch;
  nb::object module = nb::module_::import_("torch");
  auto keep = [](nb::object object) { return object.release(); };
  torch.tensorClass = keep(module.attr("Tensor"));
  torch.isNeg = keep(torch.tensorClass.attr("is_neg"));
  torch.storageAddress = keep(module.attr("_C").attr("_storage_address"));
  torch.profiler = keep(module.attr("autograd").attr("profiler"));
  torch.profilerFlag = PyUnicode_InternFromString("_is_profiler_enabled");
  const auto *api = static_cast<const dlpack::ExchangeApi *>(
      nb::cast<nb::capsule>(torch.tensorClass.attr("__dlpack_c_exchange_api__"))
          .data("dlpack_exchange_api"));
  if (api->version.major != 1)
    throw std::runtime_error(
        "this PyTorch has another version of DLPack than 1");
  torch.api = api;
  return torch;
}

bool Torch::isTensor(nb::handle object) {
  static bool isImported = false;
  isImported =
      isImported || PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  return isImported &&
         PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject *>(
                                              get().tensorClass.ptr()));
}

nb::object Torch::resolve(nb::handle tensor,
                          std::optional<int32_t> &gpu) const {
  dlpack::Tensor view;
  if (api->view(tensor.ptr(), &view) != 0)
    throw nb::python_error();
  if (view.device.device_type == nb::device::cuda::value)
    gpu = view.device.device_id;
  nb::object resolved = isNeg(tensor).is(Py_True) ? tensor.attr("resolve_neg")()
                                                  : nb::borrow(tensor);
  bool isComplex = view.dtype.code == uint8_t(nb::dlpack::dtype_code::Complex);
  return isComplex ? resolved.attr("resolve_conj")() : resolved;
}

bool Torch::isProfiling() const {
  return nb::getattr(profiler, profilerFlag).is(Py_True);
}

Storage &Torch::getStorage(nb::handle tensor) const {
  return *std::bit_cast<Storage *>(nb::cast<uintptr_t>(storageAddress(tensor)));
}

/// PyTorch's allocator for the CPU, from a storage that it made.
/// Null unless the two storages read as `Storage` says that they should.
void *Torch::findAllocator(nb::handle tensor) {
  if (cpuAllocator)
    return *cpuAllocator;
  nb::object sample = tensor.attr("new_empty")(3);
  const Storage &own = getStorage(sample), &foreign = getStorage(tensor);
  bool isKnown = own.bytes == nb::cast<int64_t>(sample.attr("nbytes")) &&
                 own.isResizable && !own.materializer && !foreign.isResizable &&
                 !foreign.allocator;
  return cpuAllocator.emplace(isKnown ? own.allocator : nullptr);
}

/// DLPack gives a storage of fixed size, and PyTorch has no call that changes
/// this. With an allocator it grows as any other: the elements move to new
/// memory, and the old is released.
nb::object Torch::adopt(dlpack::ManagedTensor *managed) {
  bool isOnCpu = managed->tensor.device.device_type == nb::device::cpu::value;
  void *object = nullptr;
  if (api->fromManaged(managed, &object) != 0)
    throw nb::python_error();
  nb::object tensor = nb::steal(static_cast<PyObject *>(object));
  if (void *allocator = isOnCpu ? findAllocator(tensor) : nullptr) {
    Storage &storage = getStorage(tensor);
    storage.allocator = allocator;
    storage.isResizable = true;
  }
  return tensor;
}

} // namespace tenon::python
