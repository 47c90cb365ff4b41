// Building, parsing and compiling modules.

#include "Bindings.h"

#include "mlir-c/BuiltinAttributes.h"
#include "mlir-c/BuiltinTypes.h"
#include "mlir-c/Diagnostics.h"
#include "mlir-c/Pass.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

namespace nb = nanobind;

namespace tenon::python {

static void append(MlirStringRef part, void *text) {
  static_cast<std::string *>(text)->append(part.data, part.length);
}

namespace {
using Facts = std::map<std::string, std::string>;

/// A module, with a context of its own.
struct Module : std::enable_shared_from_this<Module> {
  MlirContext context = tenonContextCreate();
  MlirModule module{};
  std::string diagnostics;
  /// Of those that have any, with their "line".
  std::vector<Facts> facts;
  /// A context is for one thread at a time, and compiling gives up the GIL.
  std::mutex compiling;

  Module() {
    mlirContextAttachDiagnosticHandler(context, record, this, nullptr);
  }
  Module(const Module &) = delete;
  Module &operator=(const Module &) = delete;
  ~Module() {
    if (module.ptr)
      mlirModuleDestroy(module);
    mlirContextDestroy(context);
  }

  static MlirLogicalResult record(MlirDiagnostic diagnostic, void *self);
  [[noreturn]] void raise() {
    bool isRefusal =
        std::ranges::any_of(std::exchange(facts, {}), [](const Facts &each) {
          return each.at("kind") == "refusal";
        });
    if (isRefusal)
      throw RefusalError(std::exchange(diagnostics, {}));
    throw CompileError(std::exchange(diagnostics, {}));
  }
  /// Raises what was recorded if `handle` is null.
  template <typename Handle>
  Handle check(Handle handle) {
    if (!handle.ptr)
      raise();
    return handle;
  }
  MlirType parseType(const std::string &text) {
    return check(mlirTypeParseGet(context, wrap(text)));
  }
};

template <typename Handle>
struct Owned {
  std::shared_ptr<Module> owner;
  Handle handle;
};
using Block = Owned<MlirBlock>;
using Operation = Owned<MlirOperation>;
using Value = Owned<MlirValue>;

/// An attribute in MLIR's syntax, the type and the bytes of a dense one, the
/// bytes of a string, or the type, the bytes and the name of a resource.
using Attribute =
    std::variant<std::string, std::pair<std::string, nb::bytes>, nb::bytes,
                 std::tuple<std::string, nb::bytes, std::string>>;
/// A file and a line in it, or a name where the source has no lines.
using SourceLine =
    std::optional<std::variant<std::pair<std::string, unsigned>, std::string>>;
} // namespace

/// The first line in `loc`, or the innermost name of a location that has none.
static std::string findLine(MlirLocation loc) {
  if (mlirLocationIsAFileLineColRange(loc))
    return unwrap(mlirIdentifierStr(
               mlirLocationFileLineColRangeGetFilename(loc))) +
           ":" + std::to_string(mlirLocationFileLineColRangeGetStartLine(loc));
  if (mlirLocationIsAName(loc)) {
    MlirLocation child = mlirLocationNameGetChildLoc(loc);
    MlirLocation unknown = mlirLocationUnknownGet(mlirLocationGetContext(loc));
    return mlirLocationEqual(child, unknown)
               ? unwrap(mlirIdentifierStr(mlirLocationNameGetName(loc)))
               : findLine(child);
  }
  std::vector<MlirLocation> parts(
      mlirLocationIsAFused(loc) ? mlirLocationFusedGetNumLocations(loc) : 0);
  if (!parts.empty())
    mlirLocationFusedGetLocations(loc, parts.data());
  for (MlirLocation part : parts)
    if (std::string line = findLine(part); !line.empty())
      return line;
  return "";
}

static MlirLocation makeLocation(MlirContext context, const SourceLine &line) {
  if (!line)
    return mlirLocationUnknownGet(context);
  if (const auto *name = std::get_if<std::string>(&*line))
    return mlirLocationNameGet(context, wrap(*name), {});
  const auto &[file, number] = std::get<0>(*line);
  return mlirLocationFileLineColGet(context, wrap(file), number, 0);
}

MlirLogicalResult Module::record(MlirDiagnostic diagnostic, void *self) {
  auto &module = *static_cast<Module *>(self);
  std::string &text = module.diagnostics;
  std::string line = findLine(mlirDiagnosticGetLocation(diagnostic));
  if (MlirAttribute given = tenonDiagnosticGetFacts(diagnostic); given.ptr) {
    Facts &facts = module.facts.emplace_back(Facts{{"line", line}});
    for (intptr_t index = 0; index < mlirDictionaryAttrGetNumElements(given);
         ++index) {
      auto [name, value] = mlirDictionaryAttrGetElement(given, index);
      facts[unwrap(mlirIdentifierStr(name))] =
          unwrap(mlirStringAttrGetValue(value));
    }
  }
  text += text.empty() ? "" : "\n";
  text += line.empty() ? "" : line + ": ";
  text += std::array{"error: ", "warning: ", "note: ",
                     "remark: "}[mlirDiagnosticGetSeverity(diagnostic)];
  mlirDiagnosticPrint(diagnostic, append, &text);
  for (intptr_t note = 0; note < mlirDiagnosticGetNumNotes(diagnostic); ++note)
    record(mlirDiagnosticGetNote(diagnostic, note), self);
  return mlirLogicalResultSuccess();
}

static MlirAttribute makeAttribute(Module &module, const Attribute &attribute) {
  if (const auto *text = std::get_if<std::string>(&attribute))
    return module.check(mlirAttributeParseGet(module.context, wrap(*text)));
  if (const auto *string = std::get_if<nb::bytes>(&attribute))
    return mlirStringAttrGet(module.context, {string->c_str(), string->size()});
  if (const auto *resource = std::get_if<3>(&attribute)) {
    const auto &[type, bytes, name] = *resource;
    MlirType parsed = module.parseType(type);
    // Upstream's tools read bytecode into buffers that are aligned no further.
    constexpr auto alignment = std::align_val_t(16);
    void *copy = std::memcpy(operator new(bytes.size(), alignment),
                             bytes.data(), bytes.size());
    auto release = [](void *data, const void *, size_t, size_t) {
      operator delete(data, alignment);
    };
    return mlirUnmanagedDenseResourceElementsAttrGet(
        parsed, wrap(name), copy, bytes.size(), size_t(alignment), false,
        release, copy);
  }
  const auto &[type, bytes] = std::get<1>(attribute);
  return module.check(mlirDenseElementsAttrRawBufferGet(
      module.parseType(type), bytes.size(), bytes.data()));
}

static Operation
appendOperation(const Block &block, const std::string &name,
                const std::vector<Value> &operands,
                const std::optional<std::vector<std::string>> &types,
                const std::map<std::string, Attribute> &attributes,
                const SourceLine &line, int regions) {
  Module &module = *block.owner;
  std::vector<MlirNamedAttribute> named;
  named.reserve(attributes.size());
  for (const auto &[key, value] : attributes)
    named.push_back({mlirIdentifierGet(module.context, wrap(key)),
                     makeAttribute(module, value)});
  std::vector<MlirType> results;
  for (const std::string &type : types.value_or(std::vector<std::string>()))
    results.push_back(module.parseType(type));

  MlirOperationState state =
      mlirOperationStateGet(wrap(name), makeLocation(module.context, line));
  for (const Value &operand : operands)
    mlirOperationStateAddOperands(&state, 1, &operand.handle);
  mlirOperationStateAddAttributes(&state, intptr_t(named.size()), named.data());
  mlirOperationStateAddResults(&state, intptr_t(results.size()),
                               results.data());
  if (!types)
    mlirOperationStateEnableResultTypeInference(&state);
  for (int index = 0; index < regions; ++index) {
    MlirRegion region = mlirRegionCreate();
    mlirOperationStateAddOwnedRegions(&state, 1, &region);
  }
  MlirOperation op = module.check(mlirOperationCreate(&state));
  mlirBlockAppendOwnedOperation(block.handle, op);
  return {block.owner, op};
}

static Block addBlock(const Operation &op, int region,
                      const std::vector<std::string> &types) {
  MlirBlock block = mlirBlockCreate(0, nullptr, nullptr);
  mlirRegionAppendOwnedBlock(mlirOperationGetRegion(op.handle, region), block);
  for (const std::string &type : types)
    mlirBlockAddArgument(block, op.owner->parseType(type),
                         mlirOperationGetLocation(op.handle));
  return {op.owner, block};
}

template <auto count, auto get, typename Handle>
static std::vector<Value> getValues(const Owned<Handle> &holder) {
  std::vector<Value> values(count(holder.handle), {holder.owner, {}});
  for (size_t index = 0; index < values.size(); ++index)
    values[index].handle = get(holder.handle, intptr_t(index));
  return values;
}

using Options = std::map<std::string, std::string>;

static std::vector<TenonOption> wrapAll(const Options &given) {
  std::vector<TenonOption> options;
  options.reserve(given.size());
  for (const auto &[name, value] : given)
    options.push_back({wrap(name), wrap(value)});
  return options;
}

static Executable compile(Module &module, Options given) {
  if (auto target = given.find("target");
      target != given.end() &&
      tenonTargetReadsOption(wrap(target->second), wrap("iree_tools")))
    given.try_emplace(
        "iree_tools",
        nb::cast<std::string>(
            nb::module_::import_("tenon.iree").attr("find_tools")()));
  std::vector<TenonOption> options = wrapAll(given);
  nb::gil_scoped_release release;
  std::scoped_lock lock(module.compiling);
  TenonExecutable *executable =
      tenonCompile(module.module, options.data(), options.size());
  if (!executable)
    module.raise();
  return {{executable, tenonExecutableDestroy}};
}

static void writeLibrary(Module &module, const Options &given,
                         const nb::bytes &path) {
  std::vector<TenonOption> options = wrapAll(given);
  MlirStringRef name{path.c_str(), path.size()};
  nb::gil_scoped_release release;
  std::scoped_lock lock(module.compiling);
  if (!tenonWriteLibrary(module.module, options.data(), options.size(), name))
    module.raise();
}

/// It waits without the GIL, which the thread that has the lock may need.
static std::unique_lock<std::mutex> lockModule(Module &module) {
  nb::gil_scoped_release release;
  return std::unique_lock(module.compiling);
}

/// No `Value`, `Operation` or `Block` of the module may be used afterwards.
static void runPasses(Module &module, const std::string &pipeline) {
  auto lock = lockModule(module);
  tenonRegisterPasses();
  MlirPassManager passes = mlirPassManagerCreate(module.context);
  bool hasRun = mlirLogicalResultIsSuccess(mlirOpPassManagerAddPipeline(
                    mlirPassManagerGetAsOpPassManager(passes), wrap(pipeline),
                    append, &module.diagnostics)) &&
                mlirLogicalResultIsSuccess(mlirPassManagerRunOnOp(
                    passes, mlirModuleGetOperation(module.module)));
  mlirPassManagerDestroy(passes);
  if (!hasRun)
    module.raise();
}

/// With locations and the data of resources, if `whole`.
static std::string print(Module &module, bool whole) {
  auto lock = lockModule(module);
  MlirOpPrintingFlags flags = mlirOpPrintingFlagsCreate();
  if (whole)
    mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
  else
    mlirOpPrintingFlagsElideLargeResourceString(flags, 1);
  std::string text;
  mlirOperationPrintWithFlags(mlirModuleGetOperation(module.module), flags,
                              append, &text);
  mlirOpPrintingFlagsDestroy(flags);
  return text;
}

/// To a Python file, piece by piece, so that no weight is copied.
static void writeBytecode(Module &module, const nb::object &file) {
  struct Sink {
    nb::object write;
    std::optional<nb::python_error> error;
  } sink{file.attr("write")};
  auto pass = [](MlirStringRef piece, void *data) {
    Sink &own = *static_cast<Sink *>(data);
    if (own.error || piece.length == 0)
      return;
    // No exception can pass through MLIR.
    try {
      own.write(nb::steal(
          PyMemoryView_FromMemory(const_cast<char *>(piece.data),
                                  Py_ssize_t(piece.length), PyBUF_READ)));
    } catch (nb::python_error &error) {
      own.error.emplace(std::move(error));
    }
  };
  auto lock = lockModule(module);
  mlirOperationWriteBytecode(mlirModuleGetOperation(module.module), pass,
                             &sink);
  if (sink.error)
    throw std::move(*sink.error);
}

static std::string printType(MlirType type) {
  std::string text;
  mlirTypePrint(type, append, &text);
  return text;
}

/// A tensor's sizes, with None for a dynamic one, and its element type. None
/// and the type itself for any other type.
static std::pair<nb::object, std::string> describe(MlirType type) {
  if (!mlirTypeIsARankedTensor(type))
    return {nb::none(), printType(type)};
  nb::list shape;
  for (intptr_t dim = 0; dim < mlirShapedTypeGetRank(type); ++dim)
    shape.append(mlirShapedTypeIsDynamicDim(type, dim)
                     ? nb::none()
                     : nb::cast(mlirShapedTypeGetDimSize(type, dim)));
  return {nb::tuple(shape), printType(mlirShapedTypeGetElementType(type))};
}

void bindIR(nb::module_ &scope) {
  using nb::literals::operator""_a;
  nb::class_<Value>(scope, "Value")
      .def_prop_rw(
          "type",
          [](const Value &value) {
            return printType(mlirValueGetType(value.handle));
          },
          [](const Value &value, const std::string &type) {
            mlirValueSetType(value.handle, value.owner->parseType(type));
          })
      .def("describe", [](const Value &value) {
        return describe(mlirValueGetType(value.handle));
      });

  nb::class_<Block>(scope, "Block")
      .def("describe",
           [](const Block &block, const std::string &type) {
             return describe(block.owner->parseType(type));
           })
      .def_prop_ro(
          "arguments",
          getValues<mlirBlockGetNumArguments, mlirBlockGetArgument, MlirBlock>)
      .def("add_argument",
           [](const Block &block, const std::string &type) {
             MlirLocation loc = mlirOperationGetLocation(
                 mlirBlockGetParentOperation(block.handle));
             return Value{block.owner,
                          mlirBlockAddArgument(
                              block.handle, block.owner->parseType(type), loc)};
           })
      .def("append", appendOperation, "name"_a, "operands"_a, "types"_a.none(),
           "attributes"_a, "line"_a.none(), "regions"_a = 0);

  nb::class_<Operation>(scope, "Operation")
      .def_prop_ro("results", getValues<mlirOperationGetNumResults,
                                        mlirOperationGetResult, MlirOperation>)
      .def("add_block", addBlock)
      .def("verify",
           [](const Operation &op) {
             if (mlirOperationVerify(op.handle))
               return;
             mlirOperationDestroy(op.handle);
             throw CompileError(std::exchange(op.owner->diagnostics, {}));
           })
      .def("erase",
           [](const Operation &op) { mlirOperationDestroy(op.handle); })
      .def("take_regions",
           [](const Operation &op, const Operation &other) {
             for (intptr_t index = 0;
                  index < mlirOperationGetNumRegions(other.handle); ++index)
               mlirRegionTakeBody(mlirOperationGetRegion(op.handle, index),
                                  mlirOperationGetRegion(other.handle, index));
           })
      .def("set_attribute", [](const Operation &op, const std::string &name,
                               const Attribute &value) {
        mlirOperationSetAttributeByName(op.handle, wrap(name),
                                        makeAttribute(*op.owner, value));
      });

  nb::class_<Module>(scope, "Module")
      .def(nb::new_([](const std::variant<nb::bytes, std::string> &source,
                       const std::string &name) {
             auto module = std::make_shared<Module>();
             MlirStringRef text = std::visit(
                 [](const auto &each) {
                   return MlirStringRef{each.c_str(), each.size()};
                 },
                 source);
             module->module = module->check(
                 tenonModuleParse(module->context, text, wrap(name)));
             return module;
           }),
           "source"_a = "", "name"_a = "<string>")
      .def_prop_ro("body",
                   [](Module &module) {
                     return Block{module.shared_from_this(),
                                  mlirModuleGetBody(module.module)};
                   })
      .def("compile", compile, "options"_a = nb::dict())
      .def("run_passes", runPasses)
      .def("write_library", writeLibrary)
      .def_static("read",
                  [](const nb::bytes &path) {
                    auto module = std::make_shared<Module>();
                    module->module = module->check(tenonModuleRead(
                        module->context, {path.c_str(), path.size()}));
                    return module;
                  })
      .def("take_diagnostics",
           [](Module &module) { return std::exchange(module.diagnostics, {}); })
      .def("take_facts",
           [](Module &module) {
             module.diagnostics.clear();
             return std::exchange(module.facts, {});
           })
      .def("to_bytecode",
           [](Module &module) {
             auto lock = lockModule(module);
             std::string bytes;
             mlirOperationWriteBytecode(mlirModuleGetOperation(module.module),
                                        append, &bytes);
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("write_bytecode", writeBytecode)
      .def("to_text", print, "whole"_a)
      .def("__str__", [](Module &module) { return print(module, false); });
}

} // namespace tenon::python
