#include "Session.h"

#include "tenon/Runtime/Layout.h"
#include "tenon/Target/IREE/Program.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace tenon::iree {

static TenonIreeRuntime lent;

void setRuntime(const TenonIreeRuntime &runtime) { lent = runtime; }

static Error toError(const char *message) {
  return message ? createStringError(Twine(message)) : Error::success();
}

namespace {
class LentSession : public Session {
public:
  explicit LentSession(void *handle) : handle(handle) {}
  ~LentSession() override { lent.close(handle); }

  Error call(const std::string &function, ArrayRef<TenonValue> arguments,
             ArrayRef<TenonValue>, Receiver receive) override {
    auto forward = [](const TenonValue *result, void *context) {
      (*static_cast<Receiver *>(context))(*result);
    };
    return toError(lent.call(handle, function.c_str(), arguments.data(),
                             arguments.size(), forward, &receive));
  }

private:
  void *handle;
};

/// Passes raw files, since IREE's .npy has no bf16.
class ToolSession : public Session {
public:
  ToolSession(std::string tool, Flags flags)
      : tool(std::move(tool)), flags(std::move(flags)) {}
  Error call(const std::string &function, ArrayRef<TenonValue> arguments,
             ArrayRef<TenonValue> results, Receiver receive) override;

private:
  Error findSizes(Flags command, MutableArrayRef<TenonValue> results) const;

  std::string tool;
  Flags flags;
};
} // namespace

/// A raw file has no shape, but a run that prints has lines such as
/// `2x3xf32=...`.
Error ToolSession::findSizes(Flags command,
                             MutableArrayRef<TenonValue> results) const {
  command.emplace_back("--output_max_element_count=0");
  Expected<std::string> printed = runTool(tool, command);
  if (!printed)
    return printed.takeError();
  StringRef rest = *printed;
  for (TenonValue &result : results) {
    rest = rest.split("hal.buffer_view\n").second;
    for (int64_t &size : MutableArrayRef(result.sizes, result.rank))
      if (rest.consumeInteger(10, size) || !rest.consume_front("x"))
        return createStringError("cannot read the shapes in: " + *printed);
  }
  return Error::success();
}

Error ToolSession::call(const std::string &function,
                        ArrayRef<TenonValue> arguments,
                        ArrayRef<TenonValue> declared, Receiver receive) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("tenon", folder))
    return errorCodeToError(error);
  scope_exit cleanup([&] { (void)sys::fs::remove_directories(folder); });
  auto getPath = [&](StringRef kind, size_t index) {
    return (folder + "/" + kind + Twine(index) + ".bin").str();
  };

  Flags command = flags;
  command.push_back("--function=" + function);
  for (auto [index, tensor] : enumerate(arguments)) {
    StringRef bytes(static_cast<const char *>(tensor.data),
                    runtime::getSpanBytes(tensor));
    if (Error error =
            writeToOutput(getPath("in", index), [&](raw_ostream &out) {
              return out << bytes, Error::success();
            }))
      return error;
    std::string &flag = command.emplace_back("--input=");
    for (int64_t size : runtime::getSizes(tensor))
      flag += std::to_string(size) + "x";
    flag.append(runtime::getName(tensor.dtype))
        .append(bytes.empty() ? "=" : "=@" + getPath("in", index));
  }
  SmallVector<TenonValue, 0> results(declared);
  if (any_of(results, [](const TenonValue &result) {
        return is_contained(runtime::getSizes(result), runtime::kDynamic);
      }))
    if (Error error = findSizes(command, results))
      return error;
  for (size_t index = 0; index < results.size(); ++index)
    command.push_back("--output=@" + getPath("out", index));
  if (Error error = runTool(tool, command).takeError())
    return error;

  for (auto [index, result] : enumerate(results)) {
    auto file = MemoryBuffer::getFile(getPath("out", index));
    if (!file)
      return errorCodeToError(file.getError());
    TenonValue tensor =
        runtime::makeRowMajor(result.dtype, runtime::getSizes(result),
                              const_cast<char *>((*file)->getBufferStart()));
    if (int64_t((*file)->getBufferSize()) < runtime::getSpanBytes(tensor))
      return createStringError("a result has too few bytes");
    receive(tensor);
  }
  return Error::success();
}

Expected<std::shared_ptr<Session>>
Session::open(Flags flags, const CompileOptions &options) {
  if (!lent.open) {
    Expected<std::string> tool = findTool("iree-run-module", options);
    if (!tool)
      return tool.takeError();
    return std::make_shared<ToolSession>(*tool, std::move(flags));
  }
  auto texts = map_to_vector(
      flags, [](const std::string &flag) { return flag.c_str(); });
  void *handle = nullptr;
  if (Error error = toError(lent.open(texts.data(), texts.size(), &handle)))
    return error;
  return std::make_shared<LentSession>(handle);
}

} // namespace tenon::iree
