// The compiler's table of options, and its registry of targets.

#include "Bindings.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace tenon::python {

static std::vector<TenonOptionInfo> getOptions() {
  std::vector<TenonOptionInfo> options;
  for (TenonOptionInfo info; tenonGetOptionInfo(options.size(), &info);)
    options.push_back(info);
  return options;
}

static std::vector<std::string> getTargetNames() {
  std::vector<std::string> names;
  for (MlirStringRef name; tenonGetTargetName(names.size(), &name);)
    names.push_back(unwrap(name));
  return names;
}

static nb::object getDefault(const TenonOptionInfo &info) {
  std::string text = unwrap(info.defaultValue);
  return info.isFlag ? nb::cast(text == "true") : nb::cast(text);
}

void bindOptions(nb::module_ &module) {
  nb::class_<TenonOptionInfo>(module, "OptionInfo")
      .def_prop_ro(
          "name", [](const TenonOptionInfo &info) { return unwrap(info.name); })
      .def_prop_ro(
          "help", [](const TenonOptionInfo &info) { return unwrap(info.help); })
      .def_prop_ro("default", getDefault)
      .def_ro("in_c_api", &TenonOptionInfo::inCApi)
      .def_ro("in_python", &TenonOptionInfo::inPython)
      .def_ro("in_tensor_run", &TenonOptionInfo::inTensorRun)
      .def_ro("in_tensor_compile", &TenonOptionInfo::inTensorCompile)
      .def_ro("in_pipelines", &TenonOptionInfo::inPipelines);
  module.def("options", getOptions);
  module.def("targets", getTargetNames);
  module.def("takes_cuda_tensors", [](const std::string &target) {
    return tenonTargetTakesCudaTensors(wrap(target));
  });
  module.def("reads_option",
             [](const std::string &target, const std::string &option) {
               return tenonTargetReadsOption(wrap(target), wrap(option));
             });
}

} // namespace tenon::python
