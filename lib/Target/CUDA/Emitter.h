// The builder that every GPU schedule emits its code with.

#ifndef TENON_LIB_TARGET_CUDA_EMITTER_H
#define TENON_LIB_TARGET_CUDA_EMITTER_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tenon/Codegen/LoopBuilder.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Codegen/Stage.h"
#include "tenon/Dialect/Ops.h"
#include "tenon/Runtime/ABI.h"
#include "tenon/Target/CUDA/Chip.h"

namespace tenon::cuda {

inline constexpr int64_t kWarpSize = 32;
/// The period of TMA's widest swizzle, to which shared memory is aligned.
inline constexpr int64_t kSwizzleBytes = 1024;
/// The widest access of one thread.
inline constexpr int64_t kVectorBytes = runtime::kGpuAlignment;

/// An array in global or shared memory. It is a bare pointer, since NVVM's
/// matrix ops take those, and a memref would cost five parameters.
struct Memory {
  mlir::Value pointer;
  mlir::Type element;

  /// How many elements the widest access covers.
  int64_t getVectorWidth() const { return kVectorBytes / getByteSize(element); }
};

/// Which f32 contractions may round their operands to TF32.
struct Tf32 {
  bool matmuls, convolutions;
};

class Emitter : public LoopBuilder {
public:
  Emitter(mlir::ModuleOp module, Chip chip, Tf32 tf32);
  /// Completes the module.
  void finish();

  /// Launches a new kernel, in which each thread runs `body`. What that uses of
  /// the host's values becomes a parameter. An `llvm.alloca` is passed by
  /// value.
  void launch(Index blocks, int64_t threads, bool isNarrow,
              llvm::function_ref<void()> body);
  /// In a kernel: tells the assembler not to spill registers so that more
  /// blocks fit a multiprocessor.
  void preferRegisters();
  Index getThread();
  Index getBlock();
  void barrier();
  /// A butterfly shuffle: the `value` of the lane whose number differs from
  /// this one in `bit`.
  mlir::Value shuffle(mlir::Value value, int64_t bit);
  /// Reports the error of `op`, on these operands, unless it holds. The thread
  /// goes on either way.
  void check(CheckOp op, mlir::ValueRange operands);
  /// The later checks of this kernel count only where `isActive` holds.
  void restrictChecks(mlir::Value isActive) { checksCount = isActive; }

  /// In the host's code: where a flat memref starts.
  mlir::Value getPointer(mlir::Value buffer);
  /// In a kernel: the memory of one of the host's memrefs, or the shared memory
  /// that is bound to it.
  Memory getMemory(mlir::Value buffer);
  void bind(mlir::Value buffer, Memory memory) { memories[buffer] = memory; }
  /// In the host's code: puts a buffer of the kernel in the GPU's global
  /// memory.
  void placeInGlobalMemory(kernel::BufferOp buffer) {
    buffer.setDeviceAttr(
        buffer->getParentOfType<kernel::FuncOp>().getDeviceAttr());
  }
  /// In the host's code: a new such buffer, which lasts for the kernel's
  /// launches.
  mlir::Value allocateGlobal(mlir::Type element, Index count);
  Memory allocateShared(mlir::Type element, int64_t count);
  int64_t getSharedInUse() const { return sharedInUse; }
  /// Lets later allocations of shared memory reuse that of the earlier ones.
  void freeShared() { sharedInUse = 0; }

  mlir::Value getAddress(const Memory &memory, Index position);
  /// One access of `count` elements, whose position is a multiple of that.
  Values load(const Memory &memory, Index position, int64_t count = 1);
  void store(const Memory &memory, Index position, mlir::ValueRange values);

  mlir::Value getTrue();
  mlir::Value both(mlir::Value lhs, mlir::Value rhs);
  mlir::Value isLess(Index lhs, Index rhs);
  mlir::Value isMultiple(Index value, int64_t factor);

  const Chip chip;
  const Tf32 tf32;
  mlir::SymbolTable symbols;

private:
  mlir::gpu::GPUModuleOp kernels;
  llvm::StringMap<uint32_t> codes;
  /// The checks' messages. An error code is an offset in them, and 0 means no
  /// error.
  std::string messages{'\0'};

  /// The state of the kernel that is being written.
  mlir::gpu::GPUFuncOp kernel;
  llvm::DenseMap<mlir::Value, Memory> memories;
  mlir::Value status, checksCount;
  int64_t sharedInUse = 0, sharedBytes = 0;
};

} // namespace tenon::cuda

#endif // TENON_LIB_TARGET_CUDA_EMITTER_H
