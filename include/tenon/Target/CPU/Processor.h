// The processors that Tenon generates code for, as LLVM names them. A `name` is
// LLVM's, or "host". An empty `triple` is this machine's.

#ifndef TENON_TARGET_CPU_PROCESSOR_H
#define TENON_TARGET_CPU_PROCESSOR_H

#include "llvm/Support/Error.h"

#include <memory>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace tenon::cpu {

/// Whether `triple` is for another family of processors than this machine's.
bool isForeign(llvm::StringRef triple);
bool isAArch64(llvm::StringRef triple);

/// With a foreign triple, "host" stands for what all of that family can run.
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(llvm::StringRef name, llvm::StringRef triple = {});

/// LLVM's names, each followed by a space.
std::string listFeatures(const llvm::TargetMachine &target);

/// Fails if this machine lacks instructions that code for the processor may
/// use.
llvm::Error checkRunsHere(llvm::StringRef name, llvm::StringRef triple = {});

int64_t getHostL2Bytes();
/// All that "host" stands for.
std::string describeHost();

} // namespace tenon::cpu

#endif // TENON_TARGET_CPU_PROCESSOR_H
