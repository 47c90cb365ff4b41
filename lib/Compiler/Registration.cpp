#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/Extensions/InlinerExtension.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Passes.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Passes.h"
#include "mlir/Dialect/Tensor/IR/TensorInferTypeOpInterfaceImpl.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVM/NVVM/Target.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"
#include "tenon/Codegen/Passes.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Conversion/Passes.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Target/CPU/Passes.h"
#include "tenon/Target/CUDA/Passes.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Transforms/Passes.h"

using namespace mlir;

namespace tenon {

void registerDialects(DialectRegistry &registry) {
  registry.insert<TenonDialect, affine::AffineDialect, arith::ArithDialect,
                  cf::ControlFlowDialect, complex::ComplexDialect,
                  func::FuncDialect, gpu::GPUDialect, linalg::LinalgDialect,
                  LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect,
                  NVVM::NVVMDialect, scf::SCFDialect, tensor::TensorDialect,
                  ub::UBDialect, vector::VectorDialect>();
  func::registerInlinerExtension(registry);
  tensor::registerInferTypeOpInterfaceExternalModels(registry);
  registerBuiltinDialectTranslation(registry);
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  NVVM::registerNVVMTargetInterfaceExternalModels(registry);
}

namespace {
struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<bool> fastMath{*this, "fast_math",
                        llvm::cl::desc("Opt in to the inexact identities")};
  Option<bool> dashedFastMath{*this, "fast-math",
                              llvm::cl::desc("As fast_math")};
  Option<std::string> cpu{*this, "cpu", llvm::cl::init("host"),
                          llvm::cl::desc("An LLVM processor name")};
  Option<std::string> target{
      *this, "target", llvm::cl::init("cpu"),
      llvm::cl::desc("Which of a pipeline's targets, such as iree-vulkan")};
  Option<std::string> chip{*this, "chip", llvm::cl::desc("sm_80 or sm_90")};
  Option<bool> tf32{*this, "tf32",
                    llvm::cl::desc("Let f32 products on a GPU use TF32")};
  Option<bool> deterministic{
      *this, "deterministic",
      llvm::cl::desc("Keep the order of a scatter's updates on a GPU")};
  Option<std::string> libdevice{*this, "libdevice",
                                llvm::cl::desc("The path of libdevice.10.bc")};
  Option<std::string> parameters{
      *this, "parameters",
      llvm::cl::desc(
          "A .safetensors file for IREE, to move large constants to")};
};
} // namespace

static void registerPipeline(StringRef name, StringRef summary,
                             void (*build)(OpPassManager &,
                                           const CompileOptions &)) {
  PassPipelineRegistration<PipelineOptions>(
      name, summary,
      [build](OpPassManager &passes, const PipelineOptions &options) {
        build(passes, {.target = options.target,
                       .cpu = options.cpu,
                       .fastMath = options.fastMath || options.dashedFastMath,
                       .chip = options.chip,
                       .tf32 = options.tf32,
                       .libdevice = options.libdevice,
                       .parameters = options.parameters,
                       .deterministic = options.deterministic});
      });
}

static void registerOnce() {
  tenon::registerTransformsPasses();
  tenon::registerConversionPasses();
  registerCodegenPasses();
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
