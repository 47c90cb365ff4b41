#include "Signature.h"

#include "tenon/Dialect/TensorBuilder.h"

using namespace mlir;

namespace tenon {

static_assert(runtime::kDynamic == ShapedType::kDynamic &&
              runtime::kMaxElements == kMaxElements &&
              TenonMaxRank == kMaxRank);

static std::optional<runtime::Parameter> describe(Type type,
                                                  DictionaryAttr given) {
  if (type.isIndex())
    type = IntegerType::get(type.getContext(), 64);
  if (!isTensor(type) && !isNumber(type))
    return std::nullopt;
  DictionaryAttr attributes =
      given ? given : DictionaryAttr::get(type.getContext());
  runtime::Parameter parameter{.isNumber = isNumber(type),
                               .shape = getShapeOf(type)};
  if (auto layout = attributes.getAs<StridedLayoutAttr>(kStridesAttr))
    parameter.strides = layout.getStrides();
  if (auto order = attributes.getAs<DenseI64ArrayAttr>(kDimOrderAttr))
    parameter.dimOrder = order.asArrayRef();
  else
    llvm::append_range(parameter.dimOrder,
                       llvm::seq(int64_t(parameter.shape.size())));

  if (auto name = attributes.getAs<StringAttr>(kNameAttr))
    parameter.name = name.str();
  if (auto sizes = attributes.getAs<DenseI64ArrayAttr>(kMinSizesAttr))
    parameter.minSizes = sizes.asArrayRef();
  if (auto sizes = attributes.getAs<DenseI64ArrayAttr>(kMaxSizesAttr))
    parameter.maxSizes = sizes.asArrayRef();
  parameter.isCached = attributes.contains(kFrozenAttr);

  Type dtype = getElementTypeOrSelf(type);
  if (auto original = attributes.getAs<TypeAttr>(kDtypeAttr)) {
    dtype = original.getValue();
    if (isa<ComplexType>(dtype)) {
      parameter.shape.pop_back();
      std::erase(parameter.dimOrder, int64_t(parameter.shape.size()));
      parameter.strides.resize(
          std::min(parameter.strides.size(), parameter.shape.size()));
      for (int64_t &stride : parameter.strides)
        stride = ShapedType::isDynamic(stride) ? stride : stride / 2;
    }
  }
  parameter.dtype = runtime::parseDtype(formatType(dtype)).value_or(TenonBool);
  return parameter;
}

static FailureOr<runtime::Signature> getSignature(func::FuncOp function) {
  runtime::Signature signature{function.getSymName().str(),
                               formatSourceLine(function.getLoc())};
  auto add = [&](std::vector<runtime::Parameter> &list, Type type,
                 DictionaryAttr attributes) -> LogicalResult {
    std::optional<runtime::Parameter> parameter = describe(type, attributes);
    if (!parameter)
      return emitError(function.getLoc())
             << "a public function takes and returns tensors and numbers, not "
             << type;
    list.push_back(std::move(*parameter));
    return success();
  };
  for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
    if (failed(add(signature.arguments, type, function.getArgAttrDict(index))))
      return failure();
  for (auto [index, type] : llvm::enumerate(function.getResultTypes())) {
    if (auto target =
            function.getResultAttrOfType<IntegerAttr>(index, kMutatesAttr)) {
      signature.arguments[target.getInt()].isMutated = true;
      signature.writes.emplace_back(index, target.getInt());
    } else if (failed(add(signature.results, type,
                          function.getResultAttrDict(index)))) {
      return failure();
    }
  }
  return signature;
}

LogicalResult getSignatures(ModuleOp module,
                            std::vector<runtime::Signature> &signatures) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (!function.isPublic())
      continue;
    FailureOr<runtime::Signature> signature = getSignature(function);
    if (failed(signature))
      return failure();
    signatures.push_back(std::move(*signature));
  }
  return success();
}

} // namespace tenon
