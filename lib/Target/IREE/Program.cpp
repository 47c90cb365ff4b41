#include "tenon/Target/IREE/Program.h"

#include "Parameters.h"
#include "Session.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Runtime/Layout.h"
#include "tenon/Target/IREE/Passes.h"
#include "llvm/Support/FileSystem.h"

#include <deque>

using namespace llvm;

namespace tenon::iree {

/// IREE's messages go on to print whole kernels.
static constexpr size_t kMaxMessage = 1500;

Expected<std::unique_ptr<Program>>
Program::create(const CompileOptions &options) {
  std::unique_ptr<Program> program(new Program(options));
  SmallString<128> folder(options.keep);
  if (std::error_code error =
          folder.empty() ? sys::fs::createUniqueDirectory("tenon-iree", folder)
                         : sys::fs::create_directories(folder))
    return createFileError(folder, error);
  if (options.keep.empty())
    program->temporary = folder.str();
  for (unsigned number = 0;; ++number) {
    program->stem =
        (folder + "/module" + (number ? "_" + Twine(number) : "")).str();
    auto file = sys::fs::openNativeFileForWrite(
        program->stem + ".mlir", sys::fs::CD_CreateNew, sys::fs::OF_None);
    if (file) {
      (void)sys::fs::closeFile(*file);
      return program;
    }
    if (std::error_code error = errorToErrorCode(file.takeError());
        error != std::errc::file_exists)
      return createFileError(folder, error);
  }
}

Program::~Program() {
  shared.reset();
  if (!temporary.empty())
    (void)sys::fs::remove_directories(temporary);
}

/// Most of what IREE fails on, it has fused itself.
static bool isolateKernels(mlir::ModuleOp module) {
  mlir::PassManager passes(module.getContext());
  passes.addNestedPass<mlir::func::FuncOp>(
      createIREEKernelsPass({.isolateAll = true}));
  return succeeded(passes.run(module));
}

Error Program::compile(mlir::ModuleOp module) {
  Expected<std::string> tool = findTool("iree-compile", options);
  if (!tool)
    return tool.takeError();
  if (auto names = module->getAttrOfType<mlir::ArrayAttr>(kDevicesAttr))
    for (StringRef name : names.getAsValueRange<mlir::StringAttr>())
      devices.emplace_back(name);
  module.walk([&](mlir::Operation *op) {
    if (auto check = dyn_cast<mlir::cf::AssertOp>(op))
      checks.emplace_back(getErrorCode(check), check.getMsg().str());
    if (auto positions =
            op->getAttrOfType<mlir::DenseI64ArrayAttr>(kFrozenPositionsAttr))
      frozenPositions.assign(positions.asArrayRef());
  });

  Flags flags = getCompileFlags(options, devices);
  flags.append({stem + ".mlir", "-o", stem + ".vmfb"});
  std::string message;
  bool isIsolated = false;
  do {
    std::string command = formatCommand("iree-compile", flags);
    if (Error error = writeToOutput(stem + ".mlir", [&](raw_ostream &out) {
          for (StringRef line : split(command, '\n'))
            out << "// " << line << "\n";
          module->print(out, mlir::OpPrintingFlags().assumeVerified());
          return Error::success();
        }))
      return error;
    Error error = runTool(*tool, flags).takeError();
    if (!error)
      return error;
    message = toString(std::move(error));
  } while (retreat(flags, message) ||
           (!std::exchange(isIsolated, true) && isolateKernels(module)));
  temporary.clear();
  return createStringError(
      "IREE cannot compile the module for '" + options.target + "'; " + stem +
      ".mlir reproduces this, with the command in its first line:\n" +
      message.substr(0, kMaxMessage));
}

Expected<std::shared_ptr<Session>> Program::open(ArrayRef<TenonValue> frozen) {
  Flags flags = getDeviceFlags(options, devices);
  flags.push_back("--module=" + stem + ".vmfb");
  if (sys::fs::exists(getConstantsPath()))
    flags.push_back("--parameters=constants=" + getConstantsPath());
  if (!frozen.empty()) {
    SmallVector<Parameter, 0> parameters;
    for (auto [position, tensor] : zip_equal(frozenPositions, frozen))
      parameters.push_back({std::to_string(position), tensor});
    // The file is replaced and not overwritten, so other sessions keep theirs.
    std::string path = stem + ".frozen.safetensors";
    if (Error error = writeParameters(path, parameters))
      return error;
    flags.push_back("--parameters=frozen=" + path);
  }
  return Session::open(std::move(flags), options);
}

Expected<std::shared_ptr<Session>>
Program::getSession(ArrayRef<TenonValue> frozen, std::shared_ptr<void> &state) {
  if (!state) {
    auto session = open(frozen);
    if (!session)
      return session.takeError();
    state = *session;
  }
  return std::static_pointer_cast<Session>(state);
}

/// One of Tenon's own checks reads as it does on any target.
runtime::Failure Program::explain(Error error) {
  std::string message = toString(std::move(error));
  for (const runtime::Failure &check : checks)
    if (StringRef(message).contains(check))
      return check;
  message.resize(std::min(StringRef(message).rtrim().size(), kMaxMessage));
  if (StringRef(message).contains("RESOURCE_EXHAUSTED"))
    return {TenonMemoryError,
            runtime::Failure::outOfMemory() + "; IREE says: " + message};
  if (StringRef(message).contains("empty buffer range"))
    return {TenonDeviceError,
            "the target '" + options.target +
                "' cannot pass a kernel a tensor of dynamic size that has no "
                "elements"};
  if (StringRef(message).contains("creating driver") ||
      StringRef(message).contains("creating device"))
    return {TenonDeviceError,
            "the target '" + options.target +
                "' finds no device here; install its driver, or compile with "
                "the option 'keep' and run the .vmfb elsewhere. IREE says: " +
                message};
  temporary.clear();
  return {TenonDeviceError, "IREE fails to run " + stem + ".vmfb: " + message};
}

/// The same bytes as IREE sees them: integers have no sign, and a complex
/// number is a dimension.
static TenonValue toStorage(TenonValue value) {
  if (value.dtype < TenonInt8)
    value.dtype = TenonInt8;
  if (value.dtype < TenonComplex32)
    return value;
  SmallVector<int64_t> sizes(value.sizes, value.sizes + value.rank);
  sizes.push_back(2);
  return runtime::makeRowMajor(
      TenonDtype(value.dtype - TenonComplex32 + TenonFloat16), sizes,
      value.data);
}

namespace {
/// The row-major copies of one call's arguments, and its results.
struct Exchange {
  SmallVector<TenonValue, 0> passed, frozen;
  std::vector<runtime::OwnedMemory> copies, results;
  std::deque<std::vector<int64_t>> numbers;

  std::optional<TenonValue> prepare(const runtime::Parameter &parameter,
                                    const TenonValue &value) {
    if (parameter.isNumber) {
      runtime::encodeNumber(parameter.dtype, value, numbers.emplace_back());
      return toStorage(
          runtime::makeRowMajor(parameter.dtype, {}, numbers.back().data()));
    }
    TenonValue dense = runtime::makeRowMajor(
        value.dtype, runtime::getSizes(value), value.data);
    if (!runtime::hasStrides(value, dense.strides)) {
      dense.data =
          copies.emplace_back(runtime::allocate(runtime::getSpanBytes(dense)))
              .get();
      if (!dense.data)
        return std::nullopt;
      runtime::copyElements(value, dense);
    }
    return toStorage(dense);
  }

  /// Gives a result memory of Tenon's, in the layout that it declares.
  bool adopt(const runtime::Parameter &parameter, const TenonValue &received,
             TenonValue &result) {
    result = {parameter.dtype, TenonNumberRank};
    runtime::OwnedMemory &memory = results.emplace_back();
    if (parameter.isNumber)
      return std::memcpy(result.parts, received.data,
                         runtime::getByteSize(parameter.dtype));
    TenonValue source = result = runtime::makeRowMajor(
        parameter.dtype, {received.sizes, parameter.shape.size()},
        received.data);
    runtime::getDenseStrides(parameter.dimOrder, source, result.strides);
    memory.reset(result.data =
                     runtime::allocate(runtime::getSpanBytes(source)));
    if (result.data)
      runtime::copyElements(source, result);
    return result.data;
  }
};
} // namespace

std::optional<runtime::Failure>
Program::call(const runtime::Signature &signature,
              std::span<const TenonValue> arguments,
              std::span<TenonValue> results, std::shared_ptr<void> &state,
              const TenonStream *) {
  std::scoped_lock lock(mutex);
  std::shared_ptr<void> &own = frozenPositions.empty() ? shared : state;
  Exchange exchange;
  for (auto [position, parameter, value] :
       enumerate(signature.arguments, arguments)) {
    bool isFrozen = binary_search(frozenPositions, int64_t(position));
    if (isFrozen && own)
      continue;
    std::optional<TenonValue> ready = exchange.prepare(parameter, value);
    if (!ready)
      return runtime::Failure::outOfMemory();
    (isFrozen ? exchange.frozen : exchange.passed).push_back(*ready);
  }
  auto session = getSession(exchange.frozen, own);
  if (!session)
    return explain(session.takeError());

  // IREE returns what is written to arguments among the other results.
  SmallVector<const runtime::Parameter *> returned(
      make_pointer_range(signature.results));
  for (auto [index, position] : signature.writes)
    returned.insert(returned.begin() + index, &signature.arguments[position]);
  auto declared =
      map_to_vector<0>(returned, [](const runtime::Parameter *result) {
        return toStorage(
            runtime::makeRowMajor(result->dtype, result->shape, nullptr));
      });
  SmallVector<TenonValue, 0> received;
  bool hasRoom = true;
  if (Error error = (*session)->call(
          signature.name, exchange.passed, declared,
          [&](const TenonValue &tensor) {
            const runtime::Parameter &parameter = *returned[received.size()];
            hasRoom =
                exchange.adopt(parameter, tensor, received.emplace_back()) &&
                hasRoom;
          }))
    return explain(std::move(error));
  if (!hasRoom)
    return runtime::Failure::outOfMemory();

  for (auto [index, position] : reverse(signature.writes)) {
    runtime::copyElements(received[index], arguments[position]);
    exchange.copies.push_back(std::move(exchange.results[index]));
    received.erase(received.begin() + index);
  }
  copy(received, results.begin());
  for (runtime::OwnedMemory &memory : exchange.results)
    (void)memory.release();
  return std::nullopt;
}

} // namespace tenon::iree
