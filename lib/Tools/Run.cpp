#include "CompilerFlags.h"
#include "HostTensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/CAPI/Tenon.h"
#include "tenon/Codegen/Callees.h"
#include "tenon/Compiler/Executable.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Standalone/Library.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/InitLLVM.h"

#include <chrono>

using namespace llvm;
using namespace tenon;

namespace {
struct RunFlags : CompilerFlags {
  RunFlags() : CompilerFlags(OptionInfo::TensorRun) {}

  cl::opt<std::string> function{
      "function", listed,
      cl::desc("The function to run (default: the only public one, or main)")};
  cl::list<std::string> inputs{
      "input", listed,
      cl::desc("An argument: a .npy file, or a literal such as 2xf32=1,2")};
  cl::list<std::string> outputs{
      "output", listed,
      cl::desc("A .npy file for each result, then for each mutated argument "
               "(default: print them)")};
  cl::opt<bool> time{
      "time", listed,
      cl::desc("Call repeatedly for a second, and report the median time")};
};

/// A copy of the flags for the call, since a target that links a library resets
/// every flag in the process.
struct Request {
  explicit Request(const RunFlags &flags)
      : inputs(flags.inputs.begin(), flags.inputs.end()),
        outputs(flags.outputs.begin(), flags.outputs.end()), time(flags.time) {}

  std::vector<std::string> inputs, outputs;
  bool time;
};

class Invocation {
public:
  explicit Invocation(const runtime::Function &function) : function(function) {}

  Error addArgument(StringRef input);
  Expected<std::vector<HostTensor>> call();
  Error time();
  /// The arguments that a call writes to.
  std::vector<const HostTensor *> getMutated() const;

private:
  const runtime::Function &function;
  runtime::FrozenState state;
  std::vector<HostTensor> tensors;
  std::vector<TenonValue> arguments;
};
} // namespace

static Expected<HostTensor> readInput(StringRef input) {
  if (input.contains('=') && !input.ends_with_insensitive(".npy"))
    return parseLiteral(input);
  auto file = readFile(input);
  if (!file)
    return file.takeError();
  return parseNpy((*file)->getBuffer());
}

Error Invocation::addArgument(StringRef input) {
  Expected<HostTensor> tensor = readInput(input);
  if (!tensor)
    return createStringError("cannot read input '" + input.take_front(200) +
                             "': " + toString(tensor.takeError()));
  ArrayRef<runtime::Parameter> parameters = function.getSignature().arguments;
  bool isNumber =
      tensors.size() < parameters.size() && parameters[tensors.size()].isNumber;
  arguments.push_back(isNumber ? tensor->asNumber().value_or(tensor->value)
                               : tensor->value);
  tensors.push_back(std::move(*tensor));
  return Error::success();
}

Expected<std::vector<HostTensor>> Invocation::call() {
  std::vector<TenonValue> results(function.getSignature().results.size());
  if (std::optional<std::string> error =
          function.call(arguments, results, &state))
    return createStringError(Twine(*error));
  std::vector<HostTensor> owned;
  transform(results, std::back_inserter(owned), HostTensor::adopt);
  return owned;
}

Error Invocation::time() {
  using Clock = std::chrono::steady_clock;
  std::vector<double> times;
  for (auto end = Clock::now() + std::chrono::seconds(1); Clock::now() < end;) {
    auto start = Clock::now();
    if (Error error = call().takeError())
      return error;
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  sort(times);
  errs() << format("%.4f ms a call, the median of %zu\n",
                   times[times.size() / 2], times.size());
  return Error::success();
}

std::vector<const HostTensor *> Invocation::getMutated() const {
  std::vector<const HostTensor *> mutated;
  for (auto [parameter, tensor] :
       zip(function.getSignature().arguments, tensors))
    if (parameter.isMutated)
      mutated.push_back(&tensor);
  return mutated;
}

static Expected<StringRef> choose(ArrayRef<StringRef> names, StringRef name) {
  if (name.empty())
    name = names.size() == 1 ? names.front() : "main";
  if (!is_contained(names, name))
    return createStringError("no public function is named '" + name +
                             "'; the module has " +
                             (names.empty() ? "none" : join(names, ", ")));
  return name;
}

static Error write(ArrayRef<const HostTensor *> values,
                   ArrayRef<std::string> paths) {
  if (!paths.empty() && paths.size() != values.size())
    return createStringError("--output is given " + Twine(paths.size()) +
                             " times, but the function has " +
                             Twine(values.size()) + " results");
  for (size_t index = 0; index < values.size(); ++index) {
    if (paths.empty()) {
      printLiteral(outs(), *values[index]);
      outs() << '\n';
    } else if (Error error = writeToOutput(paths[index], [&](raw_ostream &out) {
                 return printNpy(out, *values[index]);
               })) {
      return error;
    }
  }
  return Error::success();
}

static Error run(const runtime::Function &function, const Request &request) {
  Invocation invocation(function);
  for (const std::string &input : request.inputs)
    if (Error error = invocation.addArgument(input))
      return error;
  Expected<std::vector<HostTensor>> results = invocation.call();
  if (!results)
    return results.takeError();
  SmallVector<const HostTensor *> values(make_pointer_range(*results));
  append_range(values, invocation.getMutated());
  if (Error error = write(values, request.outputs))
    return error;
  return request.time ? invocation.time() : Error::success();
}

static Error runLibrary(const RunFlags &flags) {
  auto library = Executable::open(flags.path);
  if (!library)
    return library.takeError();
  SmallVector<StringRef> names;
  for (const runtime::Function &function : (*library)->getFunctions())
    names.push_back(function.getSignature().name);
  Expected<StringRef> name = choose(names, flags.function);
  return name ? run(*(*library)->lookup(*name), Request(flags))
              : name.takeError();
}

int tenonRunMain(int argc, char **argv) {
  InitLLVM initialization(argc, argv);
  RunFlags flags;
  cl::HideUnrelatedOptions(flags.category);
  cl::ParseCommandLineOptions(
      argc, argv, "Compiles and runs a function of a Tenon module\n");
  ExitOnError check("tensor-run: error: ");

  if (standalone::getStem(flags.path)) {
    check(runLibrary(flags));
    return EXIT_SUCCESS;
  }
  InputModule input(check(readSource(flags.path)));
  mlir::ModuleOp module = input.get();
  if (!module)
    return EXIT_FAILURE;
  SmallVector<StringRef> names;
  for (auto function : module.getOps<mlir::func::FuncOp>())
    if (function.isPublic())
      names.push_back(function.getSymName());
  keepOneEntry(module, check(choose(names, flags.function)));
  Request request(flags);
  std::unique_ptr<Executable> executable =
      Executable::compile(module, flags.options);
  if (!executable)
    return EXIT_FAILURE;
  check(run(executable->getFunctions().front(), request));
  return EXIT_SUCCESS;
}
