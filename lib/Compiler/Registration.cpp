#include "BuiltinTargets.h"

#include "mlir/Dialect/AMX/AMXDialect.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ArmNeon/ArmNeonDialect.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/ArmNeon/ArmNeonToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/Passes.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Dialect/Kernel/Ops.h"
#include "tenon/Dialect/Structured/Ops.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CUDA/Chip.h"
#include "tenon/Target/CUDA/Passes.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

void registerTargets() {
  static std::once_flag once;
  std::call_once(once, [] {
    registerCpuTarget();
    registerCudaTargets();
    registerInterpreterTarget();
    registerIreeTargets();
  });
}

void registerDialects(DialectRegistry &registry) {
  registerTargets();
  registry.insert<
      TenonDialect, kernel::KernelDialect, structured::StructuredDialect,
      affine::AffineDialect, amx::AMXDialect, arith::ArithDialect,
      arm_neon::ArmNeonDialect, cf::ControlFlowDialect, complex::ComplexDialect,
      func::FuncDialect, gpu::GPUDialect, linalg::LinalgDialect,
      LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
      NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect, ub::UBDialect,
      vector::VectorDialect, x86vector::X86VectorDialect>();
  func::registerInlinerExtension(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerArmNeonDialectTranslation(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  PipelineOptions() {
    for (const OptionInfo &info : getOptionTable()) {
      if (!(info.takers & OptionInfo::Pipelines))
        continue;
      if (info.isFlag())
        flags.emplace_back(
            &info, std::make_unique<Option<bool>>(*this, info.name,
                                                  llvm::cl::desc(info.help)));
      else
        texts.emplace_back(&info,
                           std::make_unique<Option<std::string>>(
                               *this, info.name, llvm::cl::desc(info.help)));
    }
  }

  CompileOptions get() const {
    CompileOptions options;
    for (const auto &[info, flag] : flags)
      options.*std::get<0>(info->field) = *flag;
    for (const auto &[info, text] : texts)
      if (text->hasValue())
        info->setText(options, text->getValue());
    options.fastMath |= dashedFastMath;
    return options;
  }

  SmallVector<std::pair<const OptionInfo *, std::unique_ptr<Option<bool>>>>
      flags;
  SmallVector<
      std::pair<const OptionInfo *, std::unique_ptr<Option<std::string>>>>
      texts;
  Option<bool> dashedFastMath{*this, "fast-math",
                              llvm::cl::desc("As fast_math")};
};

struct FormKernelsOptions : PassPipelineOptions<FormKernelsOptions> {
  Option<std::string> accelerator{*this, "accelerator",
                                  llvm::cl::desc("A target besides the host")};
  Option<bool> gpu{*this, "gpu", llvm::cl::desc("As accelerator=cuda")};
};
} // namespace

static void registerPipeline(StringRef name, StringRef summary,
                             void (*build)(OpPassManager &,
                                           const CompileOptions &)) {
  PassPipelineRegistration<PipelineOptions>(
      name, summary,
      [build](OpPassManager &passes, const PipelineOptions &options) {
        build(passes, options.get());
      });
}

static void registerOnce() {
  registerTargets();
  tenon::registerTransformsPasses();
  tenon::registerConversionPasses();
  registerCodegenPasses();
  registerCompilerPasses();
  registerCPUPasses();
  registerCUDAPasses();
  registerIREEPasses();
  registerPipeline("tenon-to-linalg", "Lowers to upstream dialects, on tensors",
                   buildToLinalgPipeline);
  registerPipeline("tenon-to-llvm",
                   "Lowers to tuned CPU code in the LLVM dialect",
                   buildToLLVMPipeline);
  registerPipeline("tenon-to-nvvm",
                   "Lowers to PTX, and to LLVM-dialect code that launches it",
                   buildToNVVMPipeline);
  registerPipeline("tenon-to-iree", "Lowers to what iree-compile takes",
                   buildToIREEPipeline);
  PassPipelineRegistration<FormKernelsOptions>(
      "tenon-form-kernels", "Fuses linalg on tensors into kernels on buffers",
      [](OpPassManager &passes, const FormKernelsOptions &options) {
        buildFormKernelsPipeline(passes, options.gpu
                                             ? StringRef(cuda::kTargetName)
                                             : options.accelerator.getValue());
      });
  PassPipelineRegistration<>(
      "tenon-iree-raise-loops", "As --tenon-iree-convert-structured",
      [](OpPassManager &passes) {
        passes.addPass(createIREEConvertStructuredPass());
      });

  mlir::registerTransformsPasses();
  arith::registerArithPasses();
  memref::registerMemRefPasses();
  registerLinalgPasses();
  registerSCFPasses();
}

void registerPasses() {
  static std::once_flag once;
  std::call_once(once, registerOnce);
}

} // namespace tenon
