#include "RuntimeCalls.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ComplexToLLVM/ComplexToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/ReconcileUnrealizedCasts/ReconcileUnrealizedCasts.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tenon/Codegen/Kernel.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Target/CPU/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_CPUTOLLVMPASS
#include "tenon/Target/CPU/Passes.h.inc"

/// Makes each function internal, and returns the names of the public ones.
static SmallVector<std::string> hideFunctions(ModuleOp module) {
  Builder b(module);
  SmallVector<std::string> entries;
  DenseMap<StringRef, StringAttr> renamed;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    function->setAttr(
        "llvm.linkage",
        LLVM::LinkageAttr::get(b.getContext(), LLVM::Linkage::Internal));
    // What is left of the attributes is for the caller, who has the signature.
    function.removeArgAttrsAttr();
    function.removeResAttrsAttr();
    if (function->hasAttr(kKernelAttr))
      continue;
    if (function.isPublic())
      entries.push_back(function.getSymName().str());
    StringAttr name = b.getStringAttr(kHostPrefix + function.getSymName());
    renamed[function.getSymName()] = name;
    function.setSymNameAttr(name);
  }
  module.walk([&](func::CallOp call) {
    if (StringAttr name = renamed.lookup(call.getCallee()))
      call.setCallee(name);
  });
  return entries;
}

/// No kernel writes memory that it also reaches through another argument.
static void markDistinctBuffers(ModuleOp module) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>())
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (function->hasAttr(kKernelAttr) && isa<LLVM::LLVMPointerType>(type))
        function.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                            UnitAttr::get(module.getContext()));
}

/// The ops that LLVM has no exact counterpart of.
static LogicalResult expandOps(ModuleOp module,
                               const ConversionConfig &config) {
  MLIRContext *context = module.getContext();
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target.addIllegalDialect<scf::SCFDialect>();
  target.addIllegalOp<arith::CeilDivSIOp, arith::CeilDivUIOp,
                      arith::FloorDivSIOp>();
  target.addIllegalOp<math::ErfOp, math::ExpM1Op, math::Log1pOp>();
  target.addDynamicallyLegalOp<arith::ExtFOp, arith::TruncFOp>(
      [](Operation *op) {
        return !op->getOperand(0).getType().isBF16() &&
               !op->getResult(0).getType().isBF16();
      });
  RewritePatternSet patterns(context);
  populateSCFToControlFlowConversionPatterns(patterns);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateExpandBFloat16Patterns(patterns);
  populateMathToLibmConversionPatterns(patterns);
  return applyPartialConversion(module, target, std::move(patterns), config);
}

static LogicalResult convertOps(ModuleOp module,
                                const ConversionConfig &config) {
  MLIRContext *context = module.getContext();
  LowerToLLVMOptions options(context);
  options.useGenericFunctions = true;
  LLVMTypeConverter converter(context, options);
  // By now bf16 is only moved. LLVM would do even that through f32, and round
  // with a library call.
  Type bits = IntegerType::get(context, 16);
  converter.addConversion([=](BFloat16Type) { return bits; });
  converter.addConversion([=](VectorType type) -> std::optional<Type> {
    return type.getElementType().isBF16() ? std::optional(type.clone(bits))
                                          : std::nullopt;
  });
  SymbolTableCollection symbols;
  RewritePatternSet patterns(context);
  cpu::populateRuntimePatterns(converter, patterns, symbols);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateComplexToLLVMConversionPatterns(converter, patterns,
                                          complex::ComplexRangeFlags::improved);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
  populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns), config)))
    return failure();
  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp cast) { casts.push_back(cast); });
  reconcileUnrealizedCasts(casts);
  return success();
}

namespace {
struct CPUToLLVMPass : impl::CPUToLLVMPassBase<CPUToLLVMPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    convertAssertsToChecks(module);
    cpu::outlineParallelLoops(module);
    SmallVector<std::string> entries = hideFunctions(module);
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    config.allowPatternRollback = false;
    if (failed(expandOps(module, config)) || failed(convertOps(module, config)))
      return signalPassFailure();
    markDistinctBuffers(module);
    cpu::launchParallelCalls(module);
    SymbolTable symbols(module);
    for (const std::string &name : entries)
      cpu::addEntryPoint(
          symbols.lookup<LLVM::LLVMFuncOp>(kHostPrefix.str() + name),
          runtime::kEntryPrefix + name);
  }
};
} // namespace

} // namespace tenon
