#include "tenon/Compiler/Pipelines.h"

#include <array>
#include <variant>

namespace tenon {

namespace {
struct Option {
  llvm::StringLiteral name;
  std::variant<bool CompileOptions::*, std::string CompileOptions::*> field;
};
} // namespace

static constexpr auto kOptions = std::to_array<Option>({
    {"chip", &CompileOptions::chip},
    {"cpu", &CompileOptions::cpu},
    {"deterministic", &CompileOptions::deterministic},
    {"dump", &CompileOptions::dump},
    {"explain", &CompileOptions::explain},
    {"fast_math", &CompileOptions::fastMath},
    {"header", &CompileOptions::header},
    {"iree_tools", &CompileOptions::ireeTools},
    {"keep", &CompileOptions::keep},
    {"libdevice", &CompileOptions::libdevice},
    {"prefix", &CompileOptions::prefix},
    {"spare_libdevice", &CompileOptions::spareLibdevice},
    {"target", &CompileOptions::target},
    {"tf32", &CompileOptions::tf32},
    {"tf32_convolutions", &CompileOptions::tf32Convolutions},
    {"tf32_matmuls", &CompileOptions::tf32Matmuls},
    {"tune", &CompileOptions::tune},
});

bool CompileOptions::set(llvm::StringRef name, llvm::StringRef value) {
  const auto *option = std::ranges::find(kOptions, name, &Option::name);
  if (option == kOptions.end())
    return false;
  if (const auto *flag = std::get_if<0>(&option->field)) {
    this->**flag = value == "true";
    return value == "true" || value == "false";
  }
  this->*std::get<1>(option->field) = value;
  return true;
}

std::string CompileOptions::encode() const {
  std::string encoded;
  for (const Option &option : kOptions) {
    const auto *flag = std::get_if<0>(&option.field);
    std::string value = flag ? std::to_string(int(this->**flag))
                             : this->*std::get<1>(option.field);
    encoded += std::to_string(value.size()) + ':' + value;
  }
  return encoded;
}

} // namespace tenon
