#ifndef TENON_COMPILER_PIPELINES_H
#define TENON_COMPILER_PIPELINES_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir {
class DialectRegistry;
class OpPassManager;
} // namespace mlir

namespace tenon {

struct CompileOptions {
  std::string target = "cpu";
  /// An LLVM processor name, or "host".
  std::string cpu = "host";
  /// The processor whose vectors and registers to schedule for, if not `cpu`.
  std::string tune;
  bool fastMath = false;
  /// sm_80 or sm_90, if not the GPU that is present; or IREE's name for a chip.
  std::string chip;
  /// Whether f32 products on a GPU may round their operands to TF32.
  bool tf32 = false;
  /// The path of libdevice, if not the CUDA toolkit's.
  std::string libdevice;
  /// For IREE: a folder to keep the compiled module in, and that of its tools.
  std::string keep, ireeTools;
  /// For `--tenon-to-iree`: the file that takes the large constants, and
  /// whether frozen arguments become parameters too.
  std::string parameters;
  bool freezes = false;
  /// Whether to emit remarks on promotions and kernels.
  bool explain = false;
  /// A folder for the IR after each pass.
  std::string dump;
  /// As `tf32`, for one kind of op.
  bool tf32Matmuls = false, tf32Convolutions = false;
  /// Whether scatters on a GPU keep the order of their updates.
  bool deterministic = false;
  /// A copy of libdevice, for a machine whose CUDA toolkits have none.
  std::string spareLibdevice;
  /// For a standalone library: what its names start with, and the path of its
  /// header, if these are not to follow from its own name.
  std::string prefix, header;

  /// Sets an option from text, by the name that `torch.compile` gives it.
  /// Returns false for another name, or a flag that is not "true" or "false".
  bool set(llvm::StringRef name, llvm::StringRef value);
  /// The values of all that `set` knows, for the key of a cache.
  std::string encode() const;
};

/// Tenon's dialect, those that it lowers to, and their translations.
void registerDialects(mlir::DialectRegistry &registry);
/// Tenon's passes and pipelines, and upstream's for those dialects.
void registerPasses();

void buildToLinalgPipeline(mlir::OpPassManager &passes,
                           const CompileOptions &options);
void buildToLLVMPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);

void buildToNVVMPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);

void buildToIREEPipeline(mlir::OpPassManager &passes,
                         const CompileOptions &options);

} // namespace tenon

#endif // TENON_COMPILER_PIPELINES_H
