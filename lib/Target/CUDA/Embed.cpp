// The host's side of the kernels: their image, and the calls to the runtime.

#include "GpuSelection.h"
#include "Image.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Support/PassInput.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/CUDA/Passes.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_CUDAEMBEDPASS
#include "tenon/Target/CUDA/Passes.h.inc"

namespace {
class HostLowering {
public:
  explicit HostLowering(ModuleOp module)
      : b(module.getLoc(), module.getContext()), symbols(module),
        converter(module.getContext()),
        pointer(b.getType<LLVM::LLVMPointerType>()) {}

  void addImage(StringRef image) {
    addString(symbols, runtime::kCudaImage, image, LLVM::Linkage::External);
  }
  void lower(Operation *op);

private:
  void lowerLaunch(gpu::LaunchFuncOp op);
  /// Calls a function of the runtime that gives `op` memory of the GPU `on`.
  Value getMemory(Operation *op, StringAttr on, StringRef function,
                  ValueRange operands);
  Value getBytes(MemRefType type, Index count) {
    return (count * getByteSize(type.getElementType())).get(b);
  }
  Value wrap(Value memory, MemRefType type, ArrayRef<Index> sizes);

  ImplicitLocOpBuilder b;
  SymbolTable symbols;
  LLVMTypeConverter converter;
  Type pointer;
};
} // namespace

void HostLowering::lowerLaunch(gpu::LaunchFuncOp op) {
  Type word = b.getI64Type();
  Value count = makeConstant(b, word, op.getNumKernelOperands());
  Value words = LLVM::AllocaOp::create(b, pointer, word, count),
        addresses = LLVM::AllocaOp::create(b, pointer, pointer, count);
  for (auto [index, operand] : llvm::enumerate(op.getKernelOperands())) {
    auto getSlot = [&, position = int32_t(index)](Value array) -> Value {
      return LLVM::GEPOp::create(b, pointer, word, array,
                                 ArrayRef<LLVM::GEPArg>(position));
    };
    // The kernel gets a copy of what is on the host's stack.
    if (operand.getDefiningOp<LLVM::AllocaOp>()) {
      LLVM::StoreOp::create(b, operand, getSlot(addresses));
      continue;
    }
    Value slot = getSlot(words), bits = operand;
    LLVM::StoreOp::create(b, slot, getSlot(addresses));
    if (bits.getType().isIndex())
      bits = arith::IndexCastOp::create(b, word, bits);
    else if (bits.getType().isBF16())
      bits = arith::BitcastOp::create(b, b.getI16Type(), bits);
    LLVM::StoreOp::create(b, bits, slot);
  }
  StringRef name = op.getKernelName();
  Value text =
      LLVM::AddressOfOp::create(b, addString(symbols, ("name." + name).str(),
                                             name, LLVM::Linkage::Private));
  Value shared = b.createOrFold<arith::IndexCastOp>(
      b.getIndexType(), op.getDynamicSharedMemorySize());
  callRuntime(b, symbols, "tenonCudaLaunch",
              {text, op.getGridSizeX(), op.getBlockSizeX(), shared, addresses});
}

Value HostLowering::getMemory(Operation *op, StringAttr on, StringRef function,
                              ValueRange operands) {
  Value memory;
  // A kernel's host code has selected its GPU already.
  cuda::withGpu(
      b, symbols, op->getParentOfType<kernel::FuncOp>() ? StringAttr() : on,
      [&] { memory = callRuntime(b, symbols, function, operands, pointer); });
  return memory;
}

/// A row-major memref over the GPU's memory, which the host only passes on.
Value HostLowering::wrap(Value memory, MemRefType type, ArrayRef<Index> sizes) {
  Location loc = b.getLoc();
  auto descriptor =
      MemRefDescriptor::poison(b, loc, converter.convertType(type));
  descriptor.setAllocatedPtr(b, loc, memory);
  descriptor.setAlignedPtr(b, loc, memory);
  descriptor.setConstantOffset(b, loc, 0);
  auto toWord = [&](Index index) {
    return b.createOrFold<arith::IndexCastOp>(b.getI64Type(), index.get(b));
  };
  for (auto [dim, size, stride] :
       llvm::enumerate(sizes, getDenseStrides(sizes))) {
    descriptor.setSize(b, loc, dim, toWord(size));
    descriptor.setStride(b, loc, dim, toWord(stride));
  }
  return UnrealizedConversionCastOp::create(b, type, Value(descriptor))
      .getResult(0);
}

void HostLowering::lower(Operation *op) {
  b.setLoc(op->getLoc());
  b.setInsertionPointAfter(op);
  if (auto launch = dyn_cast<gpu::LaunchFuncOp>(op)) {
    lowerLaunch(launch);
    op->erase();
  } else if (auto buffer = dyn_cast<kernel::BufferOp>(op);
             buffer && buffer.getDevice()) {
    Index count(b, buffer.getCount());
    Value memory = getMemory(op, buffer.getDeviceAttr(), "tenonCudaAllocate",
                             getBytes(buffer.getType(), count));
    buffer.replaceAllUsesWith(wrap(memory, buffer.getType(), count));
    op->erase();
  } else if (auto constant = dyn_cast<kernel::UploadConstantOp>(op)) {
    Indices sizes(constant.getType().getShape());
    auto address =
        memref::ExtractAlignedPointerAsIndexOp::create(b, constant.getSource());
    Value memory =
        getMemory(op, constant.getDeviceAttr(), "tenonCudaGetConstant",
                  {address, getBytes(constant.getType(), product(sizes))});
    constant.replaceAllUsesWith(wrap(memory, constant.getType(), sizes));
    op->erase();
  }
}

namespace {
struct CUDAEmbedPass : impl::CUDAEmbedPassBase<CUDAEmbedPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto all = llvm::to_vector(module.getOps<gpu::GPUModuleOp>());
    if (all.size() != 1) {
      emitError(module.getLoc(),
                "expected the one gpu.module that --tenon-cuda-schedule makes");
      return signalPassFailure();
    }
    if (failed(requireEarlierPass(*this, module, "tenon-cuda-to-nvvm",
                                  llvm::IsaPred<gpu::GPUFuncOp>)))
      return signalPassFailure();
    FailureOr<std::string> image = cuda::buildImage(
        all[0],
        libdevice.empty() ? cuda::findLibdevice(spareLibdevice) : libdevice,
        emulated);
    if (failed(image))
      return signalPassFailure();
    all[0].erase();
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
    HostLowering host(module);
    host.addImage(*image);
    for (auto function : llvm::to_vector(module.getOps<FunctionOpInterface>()))
      function.walk([&](Operation *op) { host.lower(op); });
  }
};
} // namespace

} // namespace tenon
