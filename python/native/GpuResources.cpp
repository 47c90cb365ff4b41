#include "GpuResources.h"

#include <bit>

namespace nb = nanobind;

namespace tenon::python {

static nb::handle getModule() {
  // The import may release the GIL, so a guarded static could deadlock.
  static nb::handle module;
  if (!module)
    module = nb::module_::import_("tenon.gpu_resources").release();
  return module;
}

static void *toPointer(nb::handle address) {
  return std::bit_cast<void *>(nb::cast<uintptr_t>(address));
}

template <typename Body>
void *GpuResources::enterPython(void *context, Body body) noexcept {
  auto &self = *static_cast<GpuResources *>(context);
  nb::gil_scoped_acquire acquire;
  try {
    return body(self);
  } catch (...) {
    self.error = std::current_exception();
    return nullptr;
  }
}

void *GpuResources::getStream(void *context, int32_t device) {
  return enterPython(context, [&](GpuResources &self) {
    return toPointer(self.module.attr("current_stream")(device));
  });
}

void *GpuResources::allocate(void *context, int32_t device, int64_t bytes) {
  return enterPython(context, [&](GpuResources &self) {
    nb::object storage = self.module.attr("allocate")(device, bytes);
    void *memory = toPointer(storage.attr("data_ptr")());
    self.storages.emplace(memory, std::move(storage));
    return memory;
  });
}

void GpuResources::release(void *context, void *memory) {
  enterPython(context, [&](GpuResources &self) {
    self.storages.erase(memory);
    return nullptr;
  });
}

GpuResources::GpuResources(int32_t device)
    : callbacks{this, getStream, allocate, release}, stream{device, nullptr},
      module(getModule()) {
  stream.handle = getStream(this, device);
  rethrow();
}

nb::object GpuResources::findTensor(const TenonValue &result) const {
  auto storage = storages.find(result.data);
  if (storage == storages.end())
    return {};
  nb::list sizes, strides;
  for (int32_t dim = 0; dim < result.rank; ++dim) {
    sizes.append(result.sizes[dim]);
    strides.append(result.strides[dim]);
  }
  return module.attr("make_tensor")(storage->second, int(result.dtype), sizes,
                                    strides);
}

void GpuResources::rethrow() const {
  if (error)
    std::rethrow_exception(error);
}

} // namespace tenon::python
