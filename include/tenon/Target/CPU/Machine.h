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

/// LLVM's names, each followed by a space.
std::string listFeatures(const llvm::TargetMachine &target);

/// Fails if this machine lacks instructions that code for the named processor
/// may use.
llvm::Error checkRunsHere(llvm::StringRef name);

/// All that "host" stands for.
std::string describeHost();

/// What schedules need to know of a processor.
struct Machine {
  /// How bf16 matrices are multiplied.
  enum class Bf16 : uint8_t {
    AsF32,
    /// A lane adds two products at once, as with AVX512-BF16.
    InPairs,
    /// In AMX's registers.
    InTiles,
  };

  /// How matrices of 8-bit integers are multiplied.
  enum class Int8 : uint8_t {
    /// They are widened to i16, and a lane adds two products at once.
    InPairs,
    /// A lane adds four products of an unsigned and a signed byte, as with
    /// VNNI.
    InQuads,
    /// In AMX's registers.
    InTiles,
  };

  int64_t vectorBytes = 16;
  int64_t vectorRegisters = 16;
  Bf16 bf16 = Bf16::AsF32;
  /// Whether one instruction does what `InPairs` needs.
  bool hasBf16Dot = false;
  Int8 int8 = Int8::InPairs;
  /// Whether x86's multiply-adds of words, of bytes into words (both `pmadd`)
  /// and of bytes into lanes (VNNI) exist for a whole register.
  bool hasWordDot = false, hasSaturatingByteDot = false, hasByteDot = false;
  /// Of one core.
  int64_t l2Bytes = 512 << 10;

  /// With the shape of `name`, and the `instructions` of that or another one.
  static llvm::Expected<Machine> get(llvm::StringRef name,
                                     llvm::StringRef instructions = {});
};

} // namespace tenon::cpu

#endif // TENON_TARGET_CPU_MACHINE_H
