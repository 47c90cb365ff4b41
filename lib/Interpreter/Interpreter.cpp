// How the arguments and the results of a call enter and leave.

#include "tenon/Interpreter/Interpreter.h"

#include "ControlFlow.h"

#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon::interpreter {

static TenonValue view(const Tensor &tensor) {
  return runtime::makeRowMajor(tensor.dtype, tensor.shape, tensor.data.get());
}

static Tensor copyIn(Evaluation &e, const runtime::Parameter &parameter,
                     const TenonValue &value) {
  Tensor tensor =
      e.allocate(parameter.dtype, {value.sizes, parameter.shape.size()});
  if (e.error)
    return tensor;
  if (parameter.isNumber)
    tensor.set(0, Element::load(value.dtype, value.parts));
  else
    runtime::copyElements(value, view(tensor));
  return tensor;
}

/// Its memory is null if there is none.
static TenonValue copyOut(const runtime::Parameter &parameter,
                          const Tensor &tensor, runtime::OwnedMemory &memory) {
  TenonValue result{parameter.dtype, TenonNumberRank};
  if (parameter.isNumber) {
    tensor.item().store(result.parts);
    return result;
  }
  TenonValue source = result = view(tensor);
  runtime::getDenseStrides(parameter.dimOrder, source, result.strides);
  memory = runtime::allocateFor(result);
  if (memory)
    runtime::copyElements(source, result);
  return result;
}

namespace {
struct Interpreter : runtime::Delegate {

  std::optional<runtime::Failure> call(const runtime::Signature &signature,
                                       std::span<const TenonValue> arguments,
                                       std::span<TenonValue> results,
                                       std::shared_ptr<void> &,
                                       const TenonStream *) override;

  std::mutex mutex;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  OwningOpRef<ModuleOp> module;
};
} // namespace

std::optional<runtime::Failure>
Interpreter::call(const runtime::Signature &signature,
                  std::span<const TenonValue> arguments,
                  std::span<TenonValue> results, std::shared_ptr<void> &,
                  const TenonStream *) {
  std::scoped_lock lock(mutex);
  auto function = module->lookupSymbol<func::FuncOp>(signature.name);
  Environment none;
  Evaluation e(function, none);
  Tensors given, returned;
  for (auto [parameter, value] : llvm::zip(signature.arguments, arguments))
    given.push_back(copyIn(e, parameter, value));
  if (!e.error)
    e.error = runFunction(function, given, returned);
  if (e.error)
    return e.error;

  SmallVector<std::pair<Tensor, int64_t>> updates;
  for (auto [index, position] : llvm::reverse(signature.writes)) {
    if (returned[index].shape != given[position].shape)
      return runtime::Failure(
          TenonSizeError,
          formatSourceLine(function.back().back().getLoc()) +
              "a result has another shape than the argument that it updates");
    updates.emplace_back(returned[index], position);
    returned.erase(returned.begin() + index);
  }
  std::vector<runtime::OwnedMemory> memories(results.size());
  for (auto [result, parameter, tensor, memory] :
       llvm::zip(results, signature.results, returned, memories))
    if (result = copyOut(parameter, tensor, memory);
        !parameter.isNumber && !memory)
      return runtime::Failure::outOfMemory();
  for (const auto &[tensor, position] : updates)
    runtime::copyElements(view(tensor), arguments[position]);
  for (runtime::OwnedMemory &memory : memories)
    (void)memory.release();
  return std::nullopt;
}

std::unique_ptr<runtime::Delegate>
create(function_ref<OwningOpRef<ModuleOp>(MLIRContext &)> load) {
  auto interpreter = std::make_unique<Interpreter>();
  interpreter->module = load(interpreter->context);
  return interpreter->module ? std::move(interpreter) : nullptr;
}

} // namespace tenon::interpreter
