#ifndef TENON_TARGET_CPU_MACHINE_H
#define TENON_TARGET_CPU_MACHINE_H

#include "llvm/Support/Error.h"

#include <memory>

namespace llvm {
class TargetMachine;
} // namespace llvm

namespace tenon::cpu {

/// For an LLVM processor name of this machine's architecture, or "host".
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
createTargetMachine(llvm::StringRef name);

/// Fails if this machine lacks instructions that the named processor has.
llvm::Error checkRunsHere(llvm::StringRef name);

/// All that "host" stands for.
std::string describeHost();

/// What schedules need to know of a processor.
struct Machine {
  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;

  static llvm::Expected<Machine> get(llvm::StringRef name);
};

} // namespace tenon::cpu

#endif // TENON_TARGET_CPU_MACHINE_H
