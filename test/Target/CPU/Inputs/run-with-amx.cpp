// Checks a compiled matmul against plain loops. On a processor without
// AMX its instructions trap, and are carried out here as Intel defines them.

#include "tenon/Runtime/Function.h"

#include <array>
#include <bit>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ucontext.h>

using namespace tenon::runtime;

static float widen(uint16_t bits) {
  return std::bit_cast<float>(uint32_t(bits) << 16);
}

namespace {
struct Config {
  uint8_t palette;
  std::array<uint8_t, 15> reserved;
  std::array<uint16_t, 16> widths;
  std::array<uint8_t, 16> heights;
};
using Tile = std::array<std::array<uint32_t, 16>, 16>;
} // namespace

static thread_local Config config;
static thread_local std::array<Tile, 8> tiles;

static void require(bool holds) {
  if (!holds)
    std::abort();
}

static uint32_t addPairs(uint32_t sum, uint32_t x, uint32_t y) {
  return std::bit_cast<uint32_t>(std::bit_cast<float>(sum) +
                                 widen(x) * widen(y) +
                                 widen(x >> 16) * widen(y >> 16));
}

static int widenByte(uint8_t bits, bool isSigned) {
  return isSigned && bits > 127 ? bits - 256 : bits;
}

static void multiply(int total, int lhs, int rhs, auto add) {
  require(config.heights[total] == config.heights[lhs] &&
          config.widths[total] == config.widths[rhs] &&
          config.widths[lhs] == 4 * config.heights[rhs]);
  for (int m = 0; m < config.heights[total]; ++m)
    for (int k = 0; k < config.heights[rhs]; ++k)
      for (int n = 0; n < config.widths[total] / 4; ++n)
        tiles[total][m][n] =
            add(tiles[total][m][n], tiles[lhs][m][k], tiles[rhs][k][n]);
}

/// Each is three bytes of VEX, an opcode, ModRM, and then perhaps an address.
static void emulate(int, siginfo_t *, void *context) {
  greg_t *registers = static_cast<ucontext_t *>(context)->uc_mcontext.gregs;
  auto read = [&](int number) {
    constexpr std::array order{
        REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
        REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    return registers[order[number]];
  };
  const auto *code = std::bit_cast<const uint8_t *>(registers[REG_RIP]);
  require(code[0] == 0xc4 && (code[1] & 31) == 2);
  int prefix = code[2] & 3, mode = code[4] >> 6, tile = code[4] >> 3 & 7,
      base = code[4] & 7;
  greg_t length = 5, stride = 0, displacement = 0;
  if (mode != 3 && base == 4) {
    int index = (code[5] >> 3 & 7) | (~code[1] >> 3 & 8);
    stride = index == 4 ? 0 : read(index) << (code[5] >> 6);
    base = code[length++] & 7;
  }
  require(mode != 0 || base != 5);
  if (mode == 1 || mode == 2) {
    int32_t wide = 0;
    std::memcpy(&wide, code + length, sizeof wide);
    displacement = mode == 1 ? int8_t(wide) : wide;
    length += mode == 1 ? 1 : 4;
  }
  auto *address =
      std::bit_cast<char *>(read(base | (~code[1] >> 2 & 8)) + displacement);
  registers[REG_RIP] += length;

  if (code[3] == 0x49 && prefix == 0) { // tilerelease, ldtilecfg
    config = {};
    if (mode != 3)
      std::memcpy(&config, address + stride, sizeof config);
    return;
  }
  require(config.palette == 1 && config.heights[tile] > 0);
  if (code[3] == 0x49 && prefix == 3) { // tilezero
    tiles[tile] = {};
  } else if (code[3] == 0x5c && prefix == 2) { // tdpbf16ps
    multiply(tile, base, ~code[2] >> 3 & 15, addPairs);
  } else if (code[3] == 0x5e) { // tdpbuud, tdpbusd, tdpbsud, tdpbssd
    multiply(tile, base, ~code[2] >> 3 & 15,
             [&](uint32_t sum, uint32_t x, uint32_t y) {
               for (int shift : {0, 8, 16, 24})
                 sum += widenByte(x >> shift, prefix & 2) *
                        widenByte(y >> shift, prefix & 1);
               return sum;
             });
  } else { // tileloadd, tilestored
    require(code[3] == 0x4b && prefix >= 2);
    for (int row = 0; row < config.heights[tile]; ++row) {
      void *own = tiles[tile][row].data(), *memory = address + row * stride;
      std::memcpy(prefix == 3 ? own : memory, prefix == 3 ? memory : own,
                  config.widths[tile]);
    }
  }
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" long __real_syscall(long, long, long);
/// The permission is asked for, and counts as given.
extern "C" long __wrap_syscall(long number, long first, long second) {
  __real_syscall(number, first, second);
  return 0;
}
extern "C" void tenon_entry_main(const int64_t *, int64_t *);
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace {
/// Of small integers, so that every sum is exact.
struct Matrix {
  Matrix(TenonDtype dtype, int64_t count) {
    static uint32_t seed = 1;
    while (count-- > 0) {
      seed = seed * 1664525 + 1013904223;
      values.push_back(dtype == TenonBFloat16
                           ? int(seed >> 28) - 8
                           : widenByte(seed >> 24, dtype == TenonInt8));
      auto bits = std::bit_cast<uint32_t>(float(values.back()));
      if (dtype == TenonBFloat16)
        bytes.insert(bytes.end(), {uint8_t(bits >> 16), uint8_t(bits >> 24)});
      else
        bytes.push_back(seed >> 24);
    }
  }

  std::vector<int> values;
  std::vector<uint8_t> bytes;
};
} // namespace

/// The arguments are the dtype of the left operand, and perhaps the number of
/// rows that the function was compiled for.
int main(int argc, char **argv) {
  std::string name = argv[1];
  bool isFloat = name == "bf16";
  TenonDtype right = isFloat ? TenonBFloat16 : TenonInt8,
             left = name == "ui8" ? TenonUInt8 : right;
  struct sigaction action{};
  action.sa_sigaction = emulate;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGILL, &action, nullptr);
  auto describe = [](TenonDtype dtype) {
    return Parameter{dtype, false, {kDynamic, kDynamic}, {}, {0, 1}};
  };
  Function function({"main",
                     "",
                     {describe(left), describe(right)},
                     {describe(isFloat ? TenonFloat32 : TenonInt32)}},
                    tenon_entry_main);

  for (auto [m, k, n] : {std::array<int64_t, 3>{32, 32, 32},
                         {1, 1, 1},
                         {5, 0, 3},
                         {33, 65, 47},
                         {300, 128, 290}}) {
    m = argc > 2 ? std::stoll(argv[2]) : m;
    Matrix lhs(left, m * k), rhs(right, k * n);
    std::array arguments{
        TenonValue{left, 2, {lhs.bytes.data()}, {m, k}, {k, 1}},
        TenonValue{right, 2, {rhs.bytes.data()}, {k, n}, {n, 1}}};
    TenonValue result;
    require(!function.call(arguments, {&result, 1}));
    OwnedMemory memory(result.data);
    int64_t wrong = 0;
    for (int64_t at = 0; at < m * n; ++at) {
      int sum = 0;
      for (int64_t depth = 0; depth < k; ++depth)
        sum += lhs.values[at / n * k + depth] * rhs.values[depth * n + at % n];
      wrong += isFloat ? float(sum) != static_cast<float *>(result.data)[at]
                       : sum != static_cast<int32_t *>(result.data)[at];
    }
    std::printf("%ld wrong of %ld\n", wrong, m * n);
  }
}
