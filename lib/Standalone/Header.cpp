#include "Header.h"

#include "Embedded.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace llvm;

namespace tenon::standalone {

static constexpr const char *kCommonPart = R"(
#ifndef TENON_MODEL_{0}_H
#define TENON_MODEL_{0}_H

#ifdef __cplusplus
extern "C" {{
#endif

/// Calls a function by its name, from any thread. It returns null, or a message
/// that lasts until this thread's next call. With no `stream`, every tensor is
/// in the host's memory. With one, those marked "GPU" below are in the GPU's.
const char *{1}(const char *function, const TenonValue *arguments,
    size_t argumentCount, TenonValue *results, size_t resultCount,
    const TenonStream *stream);
/// Frees the `data` of a result that is a tensor.
void {2}(void *data);
/// What a function takes and returns, or null if there is none of that name.
const TenonSignature *{3}(const char *function);
/// Why this thread's last call failed, or `TenonOk`.
TenonErrorCode {4}(void);
/// Gives back the memory that waits for the next call.
void {5}(void);
/// Waits for running calls, and gives back that memory and the packed weights.
/// A later call packs them again.
void {6}(void);
/// Until it is called with null, this thread's calls take their results and
/// temporaries on GPUs from `resources`. Only then can a CUDA graph capture one.
void {7}(const TenonGpuResources *resources);
)";

static constexpr const char *kLastPart = R"(
#ifdef __cplusplus
}
#endif

#endif
)";

/// For a comment, which it cannot end or continue.
static std::string quote(StringRef name) {
  std::string quoted;
  raw_string_ostream out(quoted);
  printEscapedString(name, out << '"');
  out << '"';
  return quoted;
}

static void describe(raw_ostream &out, StringRef list,
                     ArrayRef<runtime::Parameter> parameters) {
  for (auto [index, parameter] : enumerate(parameters)) {
    out << "/// " << list << "[" << index << "] is "
        << (parameter.name.empty() ? "" : quote(parameter.name) + ", ")
        << runtime::describe(parameter);
    for (auto [dim, size] : enumerate(parameter.shape)) {
      auto [least, most] = parameter.getRange(dim);
      if (size == runtime::kDynamic && most < INT64_MAX)
        out << ", size " << dim << " from " << least << " to " << most;
      else if (size == runtime::kDynamic && least > 0)
        out << ", size " << dim << " at least " << least;
    }
    out << (parameter.isMutated ? ", which the call updates" : "");
    if (parameter.residence == runtime::Residence::Gpu)
      out << (parameter.gpu == runtime::kFirstGpu
                  ? " (GPU)"
                  : " (GPU " + std::to_string(parameter.gpu) + ")");
    out << "\n";
  }
}

/// A constant with the position of each parameter that has a name.
static void printPositions(raw_ostream &out, Names &names, const Twine &start,
                           ArrayRef<runtime::Parameter> parameters) {
  for (auto [index, parameter] : enumerate(parameters))
    if (!parameter.name.empty())
      out << "enum { " << names.claim((start + parameter.name).str()) << " = "
          << index << " };\n";
}

void printHeader(raw_ostream &out, Names names,
                 ArrayRef<runtime::Signature> functions) {
  out << kHeaderMark << "\n\n"
      << getTypeHeaders()
      << formatv(kCommonPart, names.prefix, names.call, names.free,
                 names.signature, names.errorCode, names.trim, names.unload,
                 names.useGpuResources);
  for (auto [function, name] : zip_equal(functions, names.functions)) {
    describe(out << "\n", "arguments", function.arguments);
    describe(out, "results", function.results);
    out << "const char *" << name
        << "(const TenonValue *arguments, TenonValue *results);\n";
    printPositions(out, names, name + "_arg_", function.arguments);
    printPositions(out, names, name + "_result_", function.results);
  }
  out << kLastPart;
}

} // namespace tenon::standalone
