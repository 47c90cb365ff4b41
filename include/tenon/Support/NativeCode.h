// From LLVM IR to code in this process.

#ifndef TENON_SUPPORT_NATIVECODE_H
#define TENON_SUPPORT_NATIVECODE_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/MemoryBuffer.h"

namespace llvm {
class Function;
class Module;
class TargetMachine;
namespace orc {
class LLJIT;
} // namespace orc
} // namespace llvm

namespace tenon {

/// Registers the back ends of this machine and of AArch64 with LLVM, once.
llvm::Error initializeNativeTarget();

/// `pipeline` is as `opt -passes` takes it.
llvm::Error runPasses(llvm::Module &module, llvm::TargetMachine &target,
                      llvm::StringRef pipeline);
llvm::Error runPasses(llvm::Function &function, llvm::TargetMachine &target,
                      llvm::StringRef pipeline);

/// A function of libTenon, which hides its symbols, for loaded code to call.
struct Provided {
  llvm::StringRef name;
  void *address;

  template <typename Function>
  Provided(llvm::StringRef name, Function *function)
      : name(name), address(reinterpret_cast<void *>(function)) {}
};

/// Links `objects` with each other, with `provided` and with the process.
llvm::Expected<std::unique_ptr<llvm::orc::LLJIT>>
loadObjects(llvm::MutableArrayRef<std::unique_ptr<llvm::MemoryBuffer>> objects,
            llvm::ArrayRef<Provided> provided);

} // namespace tenon

#endif // TENON_SUPPORT_NATIVECODE_H
