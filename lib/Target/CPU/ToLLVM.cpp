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
#include "mlir/Dialect/AMX/Transforms.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/Transforms.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Support/PassInput.h"
#include "tenon/Target/CPU/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_CPUTOLLVMPASS
#include "tenon/Target/CPU/Passes.h.inc"

/// Gives the host's functions their prefix, and returns the names of the public
/// ones.
static SmallVector<std::string> renameHostFunctions(ModuleOp module) {
  Builder b(module);
  SmallVector<std::string> entries;
  DenseMap<StringRef, StringAttr> renamed;
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function.isExternal())
      continue;
    // What is left of the attributes is for the caller, who has the signature.
    function.removeArgAttrsAttr();
    function.removeResAttrsAttr();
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

/// Rewrites what is left of the kernel dialect in `func` and `memref`.
static void lowerKernelOps(ModuleOp module) {
  IRRewriter b(module.getContext());
  module.walk([&](Operation *op) {
    b.setInsertionPoint(op);
    if (isa<kernel::LaunchOp, kernel::CallOp>(op)) {
      b.replaceOpWithNewOp<func::CallOp>(
          op, op->getAttrOfType<FlatSymbolRefAttr>("callee"), TypeRange(),
          op->getOperands());
    } else if (auto buffer = dyn_cast<kernel::BufferOp>(op)) {
      b.replaceOpWithNewOp<memref::AllocOp>(
          op, buffer.getType(),
          getValueOrCreateConstantIndexOp(b, op->getLoc(), buffer.getCount()));
    } else if (isa<kernel::AwaitChecksOp>(op)) {
      // On the host, a check that fails ends the call at once.
      op->erase();
    } else if (auto kernel = dyn_cast<kernel::FuncOp>(op)) {
      auto function = func::FuncOp::create(b, op->getLoc(), kernel.getSymName(),
                                           kernel.getFunctionType());
      function.setPrivate();
      function.getBody().takeBody(kernel.getBody());
      b.setInsertionPointToEnd(&function.front());
      func::ReturnOp::create(b, op->getLoc());
      op->erase();
    }
  });
}

/// Makes each function internal. No kernel writes memory that it also reaches
/// through another argument.
static void markLinkageAndAliasing(ModuleOp module) {
  for (auto function : module.getOps<LLVM::LLVMFuncOp>()) {
    if (function.isExternal())
      continue;
    function.setLinkage(LLVM::Linkage::Internal);
    if (function.getSymName().starts_with(kHostPrefix))
      continue;
    for (auto [index, type] : llvm::enumerate(function.getArgumentTypes()))
      if (isa<LLVM::LLVMPointerType>(type))
        function.setArgAttr(index, LLVM::LLVMDialect::getNoAliasAttrName(),
                            UnitAttr::get(module.getContext()));
  }
}

/// Rewrites the ops that LLVM has no exact counterpart of, and those that must
/// see bf16 as bf16.
static LogicalResult expandOps(ModuleOp module,
                               const ConversionConfig &config) {
  MLIRContext *context = module.getContext();
  ConversionTarget target(*context);
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  target.addIllegalDialect<scf::SCFDialect, x86vector::X86VectorDialect>();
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
  LLVMTypeConverter converter(context);
  populateX86VectorLegalizeForLLVMExportPatterns(converter, patterns);
  return applyPartialConversion(module, target, std::move(patterns), config);
}

static LogicalResult convertOps(ModuleOp module,
                                const cpu::ExternalFunctions &externals,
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
  cpu::populateExternalCallPatterns(converter, patterns, externals, symbols);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  populateAMXLegalizeForLLVMExportPatterns(converter, patterns);
  populateComplexToLLVMConversionPatterns(converter, patterns,
                                          complex::ComplexRangeFlags::improved);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns, &symbols);
  populateFuncToLLVMConversionPatterns(converter, patterns, &symbols);
  populateMathToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  target.addLegalDialect<arm_neon::ArmNeonDialect>();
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
    auto isUnscheduled = [](Operation *op) {
      auto kernel = dyn_cast<kernel::FuncOp>(op);
      return kernel && !kernel.isScheduled();
    };
    auto isOnAccelerator = [](Operation *op) {
      auto buffer = dyn_cast<kernel::BufferOp>(op);
      return (buffer && buffer.getDevice()) ||
             isa<kernel::UploadConstantOp>(op);
    };
    if (failed(requireOutlined(*this, module)) ||
        failed(requireEarlierPass(*this, module, "tenon-cpu-schedule",
                                  isUnscheduled)) ||
        failed(requireEarlierPass(*this, module, "tenon-cuda-embed",
                                  isOnAccelerator)))
      return signalPassFailure();
    convertAssertsToChecks(module);
    SmallVector<std::string> entries = renameHostFunctions(module);
    cpu::ExternalFunctions externals = cpu::takeExternalFunctions(module);
    lowerKernelOps(module);
    DenseSet<StringAttr> tasks = cpu::outlineParallelLoops(module);
    ConversionConfig config;
    config.foldingMode = DialectConversionFoldingMode::Never;
    config.allowPatternRollback = false;
    if (failed(expandOps(module, config)) ||
        failed(convertOps(module, externals, config)))
      return signalPassFailure();
    markLinkageAndAliasing(module);
    cpu::launchParallelCalls(module, tasks);
    SymbolTable symbols(module);
    for (const std::string &name : entries)
      cpu::addEntryPoint(
          symbols.lookup<LLVM::LLVMFuncOp>(kHostPrefix.str() + name),
          runtime::kEntryPrefix + name);
  }
};
} // namespace

} // namespace tenon
