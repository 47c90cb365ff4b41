#include "Emitter.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tenon/Target/CUDA/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_CUDATONVVMPASS
#include "tenon/Target/CUDA/Passes.h.inc"

/// Whether LLVM has an exact instruction for the op. libdevice's square root is
/// an approximate one unless told otherwise.
static bool isInstruction(StringRef name) {
  static constexpr std::array names{math::AbsFOp::getOperationName(),
                                    math::AbsIOp::getOperationName(),
                                    math::CeilOp::getOperationName(),
                                    math::CopySignOp::getOperationName(),
                                    math::FloorOp::getOperationName(),
                                    math::FmaOp::getOperationName(),
                                    math::RoundEvenOp::getOperationName(),
                                    math::SqrtOp::getOperationName(),
                                    math::TruncOp::getOperationName()};
  return llvm::is_contained(names, name);
}

static LogicalResult expandOps(gpu::GPUModuleOp module) {
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target.addIllegalDialect<scf::SCFDialect>();
  target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp,
                      arith::FloorDivSIOp>();
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}

static LogicalResult convert(ArrayRef<Operation *> kernels,
                             unsigned indexWidth) {
  if (kernels.empty())
    return success();
  MLIRContext *context = kernels.front()->getContext();
  LowerToLLVMOptions options(context);
  options.overrideIndexBitwidth(indexWidth);
  LLVMTypeConverter converter(context, options);
  configureGpuToNVVMTypeConverter(converter);
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/2);
  std::erase_if(patterns.getNativePatterns(),
                [](const std::unique_ptr<RewritePattern> &pattern) {
                  std::optional<OperationName> root = pattern->getRootKind();
                  return root && isInstruction(root->getStringRef());
                });
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateComplexToLLVMConversionPatterns(converter, patterns,
                                          complex::ComplexRangeFlags::improved);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateNVVMToLLVMConversionPatterns(patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  // LLVM has no intrinsic for it, so it becomes inline PTX.
  target.addIllegalOp<NVVM::WgmmaMmaAsyncOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(kernels, target, std::move(patterns), config);
}

/// Upstream's conversion drops `byval`. TMA reads such a parameter where the
/// launch has put it, so the kernel must not make a copy.
static void restoreByValue(LLVM::LLVMFuncOp kernel, ArrayAttr arguments) {
  StringRef name = LLVM::LLVMDialect::getByValAttrName();
  for (auto [index, attributes] :
       llvm::enumerate(arguments.getAsRange<DictionaryAttr>())) {
    if (Attribute type = attributes.get(name)) {
      kernel.setArgAttr(index, name, type);
      kernel.setArgAttr(index, NVVM::NVVMDialect::getGridConstantAttrName(),
                        UnitAttr::get(kernel.getContext()));
    }
  }
}

namespace {
struct CUDAToNVVMPass : impl::CUDAToNVVMPassBase<CUDAToNVVMPass> {
  void runOnOperation() override {
    gpu::GPUModuleOp module = getOperation();
    if (failed(expandOps(module)))
      return signalPassFailure();
    SmallVector<Operation *> narrow, wide;
    DenseMap<StringAttr, ArrayAttr> arguments;
    for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
      (kernel->removeAttr(kNarrowAttr) ? narrow : wide).push_back(kernel);
      arguments[kernel.getNameAttr()] = kernel.getArgAttrsAttr();
    }
    if (failed(convert(narrow, 32)) || failed(convert(wide, 64)))
      return signalPassFailure();
    for (auto kernel : module.getOps<LLVM::LLVMFuncOp>())
      if (ArrayAttr attributes = arguments.lookup(kernel.getNameAttr()))
        restoreByValue(kernel, attributes);
    SmallVector<UnrealizedConversionCastOp> casts;
    module.walk(
        [&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
    reconcileUnrealizedCasts(casts);
  }
};
} // namespace

} // namespace tenon
