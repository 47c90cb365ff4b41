// The instructions of a whole warp, with the layouts that the PTX ISA gives
// them.

#include "Warp.h"

#include <bit>
#include <cstring>

namespace tenon::cuda::emulator {

/// shfl.sync.bfly(members, value, lane mask, clamp) gives the value, and
/// whether its lane was in range.
static void shuffle(const Warp &warp) {
  std::array<uint64_t, 32> values;
  for (size_t lane = 0; lane < warp.size(); ++lane)
    values[lane] = warp[lane]->words[1];
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    auto &words = warp[lane]->words;
    uint64_t source = lane ^ (words[2] & 31);
    bool inRange = source <= (words[3] & 31);
    words[0] = values[inRange ? source : lane];
    words[1] = inRange;
  }
}

/// Each lane names one row of four 8x8 matrices, and gets two elements of each.
static void loadMatrices(const Warp &warp, bool transposes) {
  std::array<std::array<uint16_t, 8>, 32> rows;
  for (size_t lane = 0; lane < warp.size(); ++lane)
    std::memcpy(rows[lane].data(),
                access(warp[lane], warp[lane]->words[0], 16, 16,
                       /*isShared=*/true, /*site=*/0),
                16);
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    for (size_t matrix = 0; matrix < 4; ++matrix) {
      auto read = [&](size_t column) -> uint64_t {
        return transposes ? rows[8 * matrix + column][lane / 4]
                          : rows[8 * matrix + lane / 4][column];
      };
      warp[lane]->words[matrix] = read(lane % 4 * 2) | read(lane % 4 * 2 + 1)
                                                           << 16;
    }
  }
}

float decodeHalf(uint32_t bits) {
  uint32_t sign = (bits & 0x8000) << 16, rest = (bits & 0x7fff) << 13;
  bool isFinite = (bits & 0x7c00) != 0x7c00;
  float magnitude = isFinite ? std::bit_cast<float>(rest) * 0x1p112F
                             : std::bit_cast<float>(rest | 0x7f800000);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(magnitude) | sign);
}

/// mma.sync m16n8 takes four words of A, two of B and four of C.
static void multiply(const Warp &warp, Instruction instruction) {
  size_t perWord = instruction == Instruction::MultiplyTf32 ? 1 : 2;
  auto decode = [&](uint64_t word, size_t part) {
    auto bits = uint32_t(word >> (16 * part));
    if (instruction == Instruction::MultiplyF16)
      return decodeHalf(bits);
    return std::bit_cast<float>(perWord == 2 ? bits << 16 : bits & 0xffffe000);
  };
  std::array<std::array<float, 16>, 16> a{};
  std::array<std::array<float, 16>, 8> b{};
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    const auto &words = warp[lane]->words;
    size_t group = lane / 4;
    for (size_t part = 0; part < perWord; ++part) {
      size_t low = lane % 4 * perWord + part, high = low + 4 * perWord;
      a[group][low] = decode(words[0], part);
      a[group + 8][low] = decode(words[1], part);
      a[group][high] = decode(words[2], part);
      a[group + 8][high] = decode(words[3], part);
      b[group][low] = decode(words[4], part);
      b[group][high] = decode(words[5], part);
    }
  }
  for (size_t lane = 0; lane < warp.size(); ++lane) {
    auto &words = warp[lane]->words;
    for (size_t index = 0; index < 4; ++index) {
      size_t row = lane / 4 + index / 2 * 8, column = lane % 4 * 2 + index % 2;
      auto total = std::bit_cast<float>(uint32_t(words[6 + index]));
      for (size_t depth = 0; depth < 8 * perWord; ++depth)
        total += a[row][depth] * b[column][depth];
      words[index] = std::bit_cast<uint32_t>(total);
    }
  }
}

void executeTogether(Instruction instruction, const Warp &warp) {
  if (instruction == Instruction::Shuffle)
    shuffle(warp);
  else if (instruction >= Instruction::MultiplyF16)
    multiply(warp, instruction);
  else
    loadMatrices(warp, instruction == Instruction::LoadTransposedMatrices);
}

} // namespace tenon::cuda::emulator
