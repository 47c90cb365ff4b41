// Verifies the attributes on functions, their arguments and their results.

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Dialect/Inference.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace tenon;

static InFlightDiagnostic complain(Operation *op, NamedAttribute attribute) {
  return emitError(op->getLoc()) << "'" << attribute.getName().strref() << "' ";
}

static LogicalResult verifyName(Operation *op, NamedAttribute attribute) {
  return isa<StringAttr>(attribute.getValue())
             ? success()
             : complain(op, attribute) << "must be a string";
}

/// What arguments and results may both carry.
static LogicalResult verifyOnValue(Operation *op, ShapedType type,
                                   NamedAttribute attribute) {
  StringRef name = attribute.getName();
  Attribute value = attribute.getValue();
  if (name == kDimOrderAttr) {
    auto order = dyn_cast<DenseI64ArrayAttr>(value);
    if (order && type.hasRank() && order.size() == type.getRank() &&
        isPermutationVector(order.asArrayRef()))
      return success();
    return complain(op, attribute)
           << "must be an array<i64> that names each dimension once";
  }
  if (name == kMinSizesAttr || name == kMaxSizesAttr) {
    auto sizes = dyn_cast<DenseI64ArrayAttr>(value);
    if (sizes && type.hasRank() && sizes.size() == type.getRank() &&
        llvm::all_of(sizes.asArrayRef(),
                     [](int64_t size) { return size >= 0; }))
      return success();
    return complain(op, attribute) << "must be an array<i64> with a size of 0 "
                                      "or more for each dimension";
  }
  if (name == kDeviceAttr)
    return DeviceAttr::read(value)
               ? success()
               : complain(op, attribute) << "must be a #tenon.device";
  if (name == kDtypeAttr) {
    auto dtype = dyn_cast<TypeAttr>(value);
    if (dtype && isDtype(dtype.getValue()) && type.hasRank() &&
        type.getElementType() == getStorageType(dtype.getValue()) &&
        (!isa<ComplexType>(dtype.getValue()) ||
         (type.getRank() > 0 && type.getShape().back() == 2)))
      return success();
    return complain(op, attribute) << "must be a dtype that this type stores";
  }
  return complain(op, attribute) << "is no attribute that Tenon knows here";
}

static LogicalResult verifyValueRange(FunctionOpInterface function,
                                      unsigned index, ShapedType type,
                                      NamedAttribute attribute) {
  auto range = dyn_cast<DenseI64ArrayAttr>(attribute.getValue());
  if (!range || range.size() != 2 || range[0] > range[1])
    return complain(function, attribute)
           << "must be an array<i64> with the least value and the greatest";
  if (!function.isPublic() || !function.getArgAttr(index, kFrozenAttr) ||
      function.getArgAttr(index, kStridesAttr) || !type.hasStaticShape() ||
      !isa<IntegerType>(type.getElementType()))
    return complain(function, attribute)
           << "belongs on a public function's frozen argument of integers, "
              "which is dense and has static sizes";
  return success();
}

LogicalResult TenonDialect::verifyRegionArgAttribute(Operation *op, unsigned,
                                                     unsigned index,
                                                     NamedAttribute attribute) {
  auto function = cast<FunctionOpInterface>(op);
  if (attribute.getName() == kNameAttr) {
    for (unsigned other = 0; other < index; ++other)
      if (function.getArgAttr(other, kNameAttr) == attribute.getValue())
        return complain(op, attribute) << "gives arguments " << other << " and "
                                       << index << " the same name";
    return verifyName(op, attribute);
  }
  auto type = dyn_cast<ShapedType>(function.getArgumentTypes()[index]);
  if (!type)
    return complain(op, attribute) << "belongs on a tensor";
  if (attribute.getName() == kFrozenAttr)
    return isa<UnitAttr>(attribute.getValue())
               ? success()
               : complain(op, attribute) << "takes no value";
  if (attribute.getName() == kValueRangeAttr)
    return verifyValueRange(function, index, type, attribute);
  if (attribute.getName() != kStridesAttr)
    return verifyOnValue(op, type, attribute);

  if (function.getArgAttr(index, kDimOrderAttr))
    return complain(op, attribute) << "excludes '" << kDimOrderAttr << "'";
  auto layout = dyn_cast<StridedLayoutAttr>(attribute.getValue());
  auto isValid = [](int64_t stride) {
    return ShapedType::isDynamic(stride) ||
           (stride >= 0 && stride <= kMaxElements);
  };
  if (layout && layout.getOffset() == 0 && type.hasRank() &&
      int64_t(layout.getStrides().size()) == type.getRank() &&
      llvm::all_of(layout.getStrides(), isValid))
    return success();
  return complain(op, attribute)
         << "must be strided<[...]> with a stride of 0 or more for each "
            "dimension, and no offset";
}

LogicalResult TenonDialect::verifyRegionResultAttribute(
    Operation *op, unsigned, unsigned index, NamedAttribute attribute) {
  auto function = cast<FunctionOpInterface>(op);
  if (attribute.getName() == kNameAttr)
    return verifyName(op, attribute);
  auto type = dyn_cast<ShapedType>(function.getResultTypes()[index]);
  if (!type)
    return complain(op, attribute) << "belongs on a tensor";
  if (attribute.getName() != kMutatesAttr)
    return verifyOnValue(op, type, attribute);

  auto position = dyn_cast<IntegerAttr>(attribute.getValue());
  if (!position || !position.getType().isSignlessInteger(64) ||
      position.getValue().uge(function.getNumArguments()))
    return complain(op, attribute) << "must be the position of an argument";
  unsigned target = position.getInt();
  if (function.getArgumentTypes()[target] != type)
    return complain(op, attribute)
           << "writes a " << type << " to an argument of type "
           << function.getArgumentTypes()[target];
  if (function.getArgAttr(target, kFrozenAttr))
    return complain(op, attribute) << "writes to a frozen argument";
  if (!function.isPublic())
    return complain(op, attribute) << "belongs on a public function";
  for (unsigned other = 0; other < index; ++other)
    if (function.getResultAttr(other, kMutatesAttr) == position)
      return complain(op, attribute)
             << "writes to argument " << target << " twice";
  return success();
}

static bool hasElementOfEachResult(Operation *op, Attribute value) {
  auto list = dyn_cast<ArrayAttr>(value);
  return list &&
         llvm::equal(list, op->getResultTypes(), [](Attribute each, Type type) {
           return isa<IntegerAttr, FloatAttr>(each) &&
                  cast<TypedAttr>(each).getType() == getElementTypeOrSelf(type);
         });
}

/// Whether the attribute is one of those that only have a place and a kind, and
/// has both.
static bool isWellFormed(Operation *op, StringRef name, Attribute value) {
  bool isFunction = isa<FunctionOpInterface>(op), isFlag = isa<UnitAttr>(value),
       hasBody = op->getNumRegions() == 1;
  auto list = dyn_cast<DenseI64ArrayAttr>(value);
  return StringSwitch<bool>(name)
      .Cases({kExactSizesAttr, kNarrowAttr}, isFunction && isFlag)
      .Cases({kIndependentAttr, kUnorderedAttr, kConvolutionAttr},
             hasBody && isFlag)
      .Case(kCausalAttr, hasBody && list && list.size() == 2)
      .Case(kIdentityAttr, hasBody && hasElementOfEachResult(op, value))
      .Case(kAcceleratorAttr, isa<ModuleOp>(op) && isa<StringAttr>(value))
      .Case(kDeviceIndexAttr, isa<ModuleOp>(op) && isa<IntegerAttr>(value))
      .Case(kOtherDevicesAttr, isa<ModuleOp>(op) && list)
      .Case(kResidenceAttr, isFunction && isa<DenseI8ArrayAttr>(value))
      .Case(kFrozenBytesAttr, isFunction && isa<IntegerAttr>(value))
      .Cases({kCachedArgumentsAttr, kDeviceIndicesAttr}, isFunction && list)
      .Default(false);
}

static LogicalResult verifyExternal(Operation *op, NamedAttribute attribute) {
  auto function = dyn_cast<FunctionOpInterface>(op);
  auto isPassable = [](Type type) {
    return isTensor(type) || isa<MemRefType>(type);
  };
  if (function && function.isExternal() &&
      isa<UnitAttr>(attribute.getValue()) &&
      llvm::all_of(function.getArgumentTypes(), isPassable) &&
      llvm::all_of(function.getResultTypes(), isPassable))
    return success();
  return complain(op, attribute) << "is a flag of a function with no body, "
                                    "which takes and returns only tensors";
}

LogicalResult TenonDialect::verifyOperationAttribute(Operation *op,
                                                     NamedAttribute attribute) {
  Attribute value = attribute.getValue();
  if (isWellFormed(op, attribute.getName(), value))
    return success();
  if (attribute.getName() == kExternalAttr)
    return verifyExternal(op, attribute);
  if (attribute.getName() == kRegionDeviceAttr)
    return DeviceAttr::read(value)
               ? success()
               : complain(op, attribute) << "must be a #tenon.device";
  if (attribute.getName() == kDeviceAttr) {
    // Upstream's rewrites may drop results, so the length is not checked.
    auto list = dyn_cast<ArrayAttr>(value);
    if (DeviceAttr::read(value) ||
        (list && !list.empty() && llvm::all_of(list, [](Attribute each) {
           return isa<UnitAttr>(each) || DeviceAttr::read(each);
         })))
      return success();
    return complain(op, attribute)
           << "must be a #tenon.device, or an array of them and of unit";
  }
  return complain(op, attribute) << "is no attribute that Tenon knows here";
}
