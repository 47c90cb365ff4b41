#include "Expansions.h"
#include "Lowering.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/ControlFlow/Transforms/StructuralTypeConversions.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Func/Transforms/FuncConversions.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "tenon/Conversion/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_CONVERTTOLINALGPASS
#include "tenon/Conversion/Passes.h.inc"

/// Names in place of devices, which other tools cannot parse.
static Attribute lowerDevices(Attribute annotation) {
  return annotation.replace([](DeviceAttr device) {
    return StringAttr::get(device.getContext(), device.str());
  });
}

/// Rewrites what an argument or a result says of itself for its lowered type.
static DictionaryAttr lowerAttributes(Type type, DictionaryAttr original) {
  Builder b(type.getContext());
  NamedAttrList attributes(original);
  if (Attribute device = attributes.get(kDeviceAttr))
    attributes.set(kDeviceAttr, lowerDevices(device));
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!isTensor(type) || getLoweredType(tensor) == type)
    return attributes.getDictionary(b.getContext());

  attributes.set(kDtypeAttr, TypeAttr::get(tensor.getElementType()));
  if (isa<ComplexType>(tensor.getElementType())) {
    if (auto order = dyn_cast_if_present<DenseI64ArrayAttr>(
            attributes.get(kDimOrderAttr))) {
      Shape dims(order.asArrayRef());
      dims.push_back(tensor.getRank());
      attributes.set(kDimOrderAttr, b.getDenseI64ArrayAttr(dims));
    }
    for (StringRef name : {kMinSizesAttr, kMaxSizesAttr}) {
      if (auto limits =
              dyn_cast_if_present<DenseI64ArrayAttr>(attributes.get(name))) {
        Shape sizes(limits.asArrayRef());
        sizes.push_back(2);
        attributes.set(name, b.getDenseI64ArrayAttr(sizes));
      }
    }
    if (auto layout = dyn_cast_if_present<StridedLayoutAttr>(
            attributes.get(kStridesAttr))) {
      Shape strides(layout.getStrides());
      for (int64_t &stride : strides)
        stride = ShapedType::isDynamic(stride) ? stride : 2 * stride;
      strides.push_back(1);
      attributes.set(kStridesAttr,
                     StridedLayoutAttr::get(b.getContext(), 0, strides));
    }
  }
  return attributes.getDictionary(b.getContext());
}

namespace {
/// For an op that only passes tensors on, and has no pattern upstream.
template <typename Op>
struct Retype : OpConversionPattern<Op> {
  using OpConversionPattern<Op>::OpConversionPattern;

  LogicalResult
  matchAndRewrite(Op op, typename Op::Adaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    OperationState state(op.getLoc(), op->getName(), adaptor.getOperands(), {},
                         op->getAttrs());
    if (failed(this->getTypeConverter()->convertTypes(op->getResultTypes(),
                                                      state.types)))
      return failure();
    for (unsigned index = 0; index < op->getNumRegions(); ++index)
      state.addRegion();
    Operation *retyped = rewriter.create(state);
    for (auto [from, to] : llvm::zip(op->getRegions(), retyped->getRegions()))
      rewriter.inlineRegionBefore(from, to, to.end());
    rewriter.replaceOp(op, retyped);
    return success();
  }
};

struct ConvertToLinalgPass
    : impl::ConvertToLinalgPassBase<ConvertToLinalgPass> {
  using Base::Base;
  void runOnOperation() override;
};
} // namespace

void ConvertToLinalgPass::runOnOperation() {
  ModuleOp module = getOperation();
  for (auto function : module.getOps<func::FuncOp>()) {
    SmallVector<DictionaryAttr> arguments, results;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      arguments.push_back(
          lowerAttributes(type, function.getArgAttrDict(index)));
    for (auto [index, type] : llvm::enumerate(function.getResultTypes()))
      results.push_back(
          lowerAttributes(type, function.getResultAttrDict(index)));
    function.setAllArgAttrs(arguments);
    function.setAllResultAttrs(results);
  }

  TypeConverter converter;
  converter.addConversion([](Type type) -> Type {
    return isTensor(type) ? getLoweredType(cast<RankedTensorType>(type)) : type;
  });

  // The lowerings replace these two where they read a tensor that is still to
  // be lowered, so that its sizes keep their origin.
  DenseSet<Operation *> pending;
  module.walk([&](Operation *op) {
    for (StringRef name : {kDeviceAttr, kRegionDeviceAttr})
      if (Attribute annotation = op->getDiscardableAttr(name))
        op->setDiscardableAttr(name, lowerDevices(annotation));
    if (isa<tensor::DimOp, tensor::CastOp>(op) &&
        isTensor(op->getOperand(0).getType()) &&
        (isa<tensor::DimOp>(op) || isTensor(op->getResult(0).getType())))
      pending.insert(op);
  });
  ConversionTarget target(getContext());
  target.addIllegalDialect<TenonDialect>();
  target.addLegalOp<CheckOp>();
  target.markUnknownOpDynamicallyLegal([&](Operation *op) {
    if (auto function = dyn_cast<func::FuncOp>(op))
      return converter.isSignatureLegal(function.getFunctionType());
    return !pending.contains(op) && !isUpstreamElementwise(op) &&
           converter.isLegal(op);
  });

  RewritePatternSet patterns(&getContext());
  Lowering lowering(module.getLoc(), f64, deterministic, saturate);
  LoweringSet set(patterns, converter, lowering);
  for (auto add :
       {addElementwiseLowerings, addFactoryLowerings, addShapeLowerings,
        addReductionLowerings, addIndexingLowerings, addSortingLowerings,
        addProductLowerings, addWindowLowerings, addAttentionLowerings,
        addFourierLowerings, addMatrixLowerings, addRandomLowerings})
    add(set);
  set.addWhere(isUpstreamElementwise, lowerUpstreamElementwise);
  populateFunctionOpInterfaceTypeConversionPattern<func::FuncOp>(patterns,
                                                                 converter);
  populateCallOpTypeConversionPattern(patterns, converter);
  populateReturnOpTypeConversionPattern(patterns, converter);
  scf::populateSCFStructuralTypeConversions(converter, patterns);
  cf::populateCFStructuralTypeConversions(converter, patterns);
  patterns.add<Retype<arith::SelectOp>, Retype<scf::ExecuteRegionOp>>(
      converter, &getContext());

  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  if (failed(
          applyFullConversion(module, target, std::move(patterns), config)) ||
      lowering.hasRefused())
    return signalPassFailure();
  if (!keepStructured && failed(expandStructuredOps(module)))
    return signalPassFailure();
  if (!keepChecks)
    convertChecksToAsserts(module);
}

} // namespace tenon
