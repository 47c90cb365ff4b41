#include "tenon/Target/Options.h"

#include <array>

using namespace llvm;

namespace tenon {

using enum OptionInfo::Taker;
static constexpr unsigned kCompilers =
                              CApi | Python | TensorRun | TensorCompile,
                          kAll = kCompilers | Pipelines;

static constexpr auto kOptions = std::to_array<OptionInfo>({
    {"target", &CompileOptions::target, kAll,
     "What to compile for, such as cpu, cuda or iree-vulkan"},
    {"fast_math", &CompileOptions::fastMath, kAll,
     "Allow the inexact identities"},
    {"cpu", &CompileOptions::cpu, kAll,
     "The LLVM name of the processor whose instructions the code may use. A "
     "library takes several, with commas"},
    {"triple", &CompileOptions::triple,
     CApi | Python | TensorCompile | Pipelines,
     "aarch64-linux-gnu, for a library that runs on Arm and not here"},
    {"tune", &CompileOptions::tune, kAll,
     "The processor whose vectors and registers to schedule for, if not `cpu`"},
    {"dump", &CompileOptions::dump, kCompilers,
     "A folder, by default $TENON_DUMP. Each compilation adds a numbered one, "
     "with the IR after every pass"},
    {"explain", &CompileOptions::explain, CApi,
     "Emit remarks on promotions, kernels, fusion and copies"},
    {"chip", &CompileOptions::chip, kAll,
     "sm_75, sm_80, sm_90 or sm_90a, if not the GPU that is present; or IREE's "
     "name for a chip"},
    {"tf32", &CompileOptions::tf32, kAll,
     "Let f32 matmuls and convolutions on a GPU round their operands to TF32"},
    {"tf32_matmuls", &CompileOptions::tf32Matmuls, CApi,
     "As `tf32`, for matmuls alone"},
    {"tf32_convolutions", &CompileOptions::tf32Convolutions, CApi,
     "As `tf32`, for convolutions alone"},
    {"deterministic", &CompileOptions::deterministic, kAll,
     "Keep the order of a scatter's updates on a GPU"},
    {"libdevice", &CompileOptions::libdevice, kAll,
     "The path of libdevice.10.bc, if not the CUDA toolkit's"},
    {"spare_libdevice", &CompileOptions::spareLibdevice, CApi,
     "The libdevice to use if no toolkit has one"},
    {"keep_nvvm", &CompileOptions::keepNvvm, Pipelines,
     "Stop when the GPU's kernels are in the NVVM dialect"},
    {"keep", &CompileOptions::keep, CApi | Python | TensorRun,
     "A folder to keep IREE's compiled module in"},
    {"iree_tools", &CompileOptions::ireeTools, CApi | TensorRun,
     "The folder of IREE's tools, if they are not on the PATH"},
    {"parameters", &CompileOptions::parameters, Pipelines,
     "A .safetensors file for IREE, to move large constants to"},
    {"prefix", &CompileOptions::prefix, CApi | TensorCompile,
     "What a library's C names start with, if not its file's stem"},
    {"header", &CompileOptions::header, CApi | TensorCompile,
     "Where to write a library's header, if not beside it"},
});

ArrayRef<OptionInfo> getOptionTable() { return kOptions; }

std::string OptionInfo::getText(const CompileOptions &options) const {
  if (isFlag())
    return options.*std::get<0>(field) ? "true" : "false";
  return options.*std::get<1>(field);
}

bool OptionInfo::setText(CompileOptions &options, StringRef text) const {
  if (isFlag())
    options.*std::get<0>(field) = text == "true";
  else
    options.*std::get<1>(field) = text;
  return !isFlag() || text == "true" || text == "false";
}

bool CompileOptions::set(StringRef name, StringRef value) {
  const auto *option = std::ranges::find(kOptions, name, &OptionInfo::name);
  return option != kOptions.end() && (option->takers & CApi) &&
         option->setText(*this, value);
}

std::string CompileOptions::encode() const {
  std::string encoded;
  for (const OptionInfo &option : kOptions) {
    std::string value = option.getText(*this);
    encoded += std::to_string(value.size()) + ':' + value;
  }
  return encoded + symbolSuffix;
}

} // namespace tenon
