// Lends IREE's Python runtime, through tenon/iree.py, to libTenon.

#include "tenon/CAPI/Iree.h"

#include "Bindings.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>

namespace nb = nanobind;

namespace tenon::python {

namespace {
struct Element {
  const char *name;
  int64_t bytes;
};
} // namespace

/// From `TenonInt8` on.
static constexpr std::array<Element, 8> kElements{{{"i8", 1},
                                                   {"i16", 2},
                                                   {"i32", 4},
                                                   {"i64", 8},
                                                   {"f16", 2},
                                                   {"bf16", 2},
                                                   {"f32", 4},
                                                   {"f64", 8}}};

/// Returns null, or the message of what `body` raises.
static const char *attempt(const auto &body) {
  static thread_local std::string message;
  nb::gil_scoped_acquire acquire;
  try {
    body();
    return nullptr;
  } catch (nb::python_error &error) {
    message = nb::str(error.value()).c_str();
    return message.c_str();
  }
}

static const char *open(const char *const *flags, size_t count,
                        void **session) {
  return attempt([&] {
    *session =
        nb::module_::import_("tenon.iree")
            .attr("Session")(std::vector<std::string>(flags, flags + count))
            .release()
            .ptr();
  });
}

static const char *call(void *session, const char *function,
                        const TenonValue *arguments, size_t count,
                        TenonIreeReceiver receive, void *context) {
  return attempt([&] {
    nb::list given;
    for (const TenonValue *tensor = arguments; tensor != arguments + count;
         ++tensor) {
      auto [name, bytes] = kElements[tensor->dtype - TenonInt8];
      std::vector<int64_t> shape(tensor->sizes, tensor->sizes + tensor->rank);
      for (int64_t size : shape)
        bytes *= size;
      given.append(nb::make_tuple(reinterpret_cast<uintptr_t>(tensor->data),
                                  bytes, name, shape));
    }
    for (nb::handle pair : nb::handle(static_cast<PyObject *>(session))
                               .attr("call")(function, given)) {
      auto shape = nb::cast<std::vector<int64_t>>(pair[1]);
      Py_buffer bytes;
      if (PyObject_GetBuffer(nb::object(pair[0]).ptr(), &bytes, PyBUF_SIMPLE) !=
          0)
        throw nb::python_error();
      TenonValue result{TenonInt8,
                        int32_t(std::min<size_t>(shape.size(), TenonMaxRank)),
                        {bytes.buf}};
      std::copy_n(shape.begin(), result.rank, result.sizes);
      receive(&result, context);
      PyBuffer_Release(&bytes);
    }
  });
}

static void close(void *session) {
  if (nb::is_alive())
    attempt([&] { nb::handle(static_cast<PyObject *>(session)).dec_ref(); });
}

void lendIreeRuntime() {
  TenonIreeRuntime runtime{open, call, close};
  tenonSetIreeRuntime(&runtime);
}

} // namespace tenon::python
