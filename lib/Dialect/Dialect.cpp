#include "tenon/Dialect/Dialect.h"

#include "Bytecode.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "mlir/Transforms/InliningUtils.h"
#include "tenon/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace tenon;

#include "tenon/Dialect/Dialect.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "tenon/Dialect/Attributes.cpp.inc"

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  /// An op may broadcast a dynamic 1 only where sizes are not marked exact.
  bool isLegalToInline(Operation *op, Region *destination, bool,
                       IRMapping &) const override {
    auto isExact = [](Region *region) {
      auto function = region->getParentOfType<FunctionOpInterface>();
      return function && function->hasAttr(kExactSizesAttr);
    };
    return isExact(op->getParentRegion()) || !isExact(destination);
  }
};
} // namespace

void TenonDialect::initialize() {
  registerOperations();
  addAttributes<
#define GET_ATTRDEF_LIST
#include "tenon/Dialect/Attributes.cpp.inc"
      >();
  addInterfaces<BytecodeInterface, Inliner>();
}

Operation *TenonDialect::materializeConstant(OpBuilder &builder,
                                             Attribute value, Type type,
                                             Location loc) {
  auto placed = dyn_cast<PlacedAttr>(value);
  auto elements = placed ? placed.getValue() : dyn_cast<ElementsAttr>(value);
  if (!elements || elements.getType() != type)
    return nullptr;
  return ConstantOp::create(builder, loc, type, elements,
                            placed ? placed.getDevice() : nullptr);
}

/// The names that `torch.device` accepts.
static constexpr StringLiteral kDeviceKinds[] = {
    "cpu",    "cuda", "ipu",  "xpu",  "mkldnn", "opengl",       "opencl",
    "ideep",  "hip",  "ve",   "fpga", "maia",   "xla",          "lazy",
    "vulkan", "mps",  "meta", "hpu",  "mtia",   "privateuseone"};
/// PyTorch keeps an index in a signed byte.
static constexpr unsigned kMaxDeviceIndex = 127;

LogicalResult DeviceAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 StringRef kind,
                                 std::optional<unsigned> index) {
  if (!llvm::is_contained(kDeviceKinds, kind))
    return emitError() << "unknown device type '" << kind
                       << "'; expected one of "
                       << llvm::join(ArrayRef(kDeviceKinds), ", ");
  if (index && *index > kMaxDeviceIndex)
    return emitError() << "device index " << *index << " is above "
                       << kMaxDeviceIndex;
  return success();
}

Attribute DeviceAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef kind;
  std::optional<unsigned> index;
  if (parser.parseLess() || parser.parseKeyword(&kind) ||
      (succeeded(parser.parseOptionalColon()) &&
       parser.parseInteger(index.emplace())) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<DeviceAttr>(loc, parser.getContext(), kind, index);
}

void DeviceAttr::print(AsmPrinter &printer) const {
  printer << '<' << str() << '>';
}

std::string DeviceAttr::str() const {
  std::optional<unsigned> index = getIndex();
  return getKind().str() + (index ? ":" + std::to_string(*index) : "");
}

DeviceAttr DeviceAttr::read(Attribute attribute) {
  auto name = dyn_cast_if_present<StringAttr>(attribute);
  if (!name)
    return dyn_cast_if_present<DeviceAttr>(attribute);
  auto [kind, number] = name.strref().split(':');
  std::optional<unsigned> index;
  if (kind != name.strref() && number.getAsInteger(10, index.emplace()))
    return {};
  return getChecked([] { return InFlightDiagnostic(); }, name.getContext(),
                    kind, index);
}
