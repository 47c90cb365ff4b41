#ifndef TENON_TARGET_CPU_MACHINE_H
#define TENON_TARGET_CPU_MACHINE_H

#include "tenon/Target/CPU/Processor.h"

namespace tenon::cpu {

/// What schedules need to know of a processor.
struct Machine {
  /// How bf16 matrices are multiplied.
  enum class Bf16 : uint8_t {
    AsF32,
    /// A lane adds two products at once, as with AVX512-BF16 and `bfdot`.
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
    /// The same for two signed or two unsigned bytes, as with `sdot` and
    /// `udot`.
    InEqualQuads,
    /// Two rows by two columns, eight deep, as with Arm's I8MM.
    InBlocks,
    /// In AMX's registers.
    InTiles,
  };

  /// NEON multiplies by one lane of a register, and has no masked loads or
  /// stores.
  bool isNeon = false;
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
                                     llvm::StringRef instructions = {},
                                     llvm::StringRef triple = {});
};

} // namespace tenon::cpu

#endif // TENON_TARGET_CPU_MACHINE_H
