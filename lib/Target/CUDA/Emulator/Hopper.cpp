#include "Hopper.h"

#include "Warp.h"

#include <bit>
#include <cstring>

namespace tenon::cuda::emulator {

static constexpr uint64_t kBoxSide = runtime::kTensorMapBoxSide;
static constexpr uint64_t kElementBytes = 2,
                          kRowBytes = kBoxSide * kElementBytes;
static constexpr uint64_t kWarpSize = std::tuple_size_v<Warp>;

/// The 128-byte swizzle: the 16-byte units of each row trade places by the
/// row's number among 8.
static uint64_t swizzle(uint64_t offset) {
  return offset ^ (offset >> 7 & 7) << 4;
}

const char *AsyncUnits::arrive(uint64_t address, int64_t bytes) {
  auto found = barriers.find(address);
  if (found == barriers.end())
    return "a thread arrived at an mbarrier that is not initialized";
  Barrier &barrier = found->second;
  if (barrier.arrivals == barrier.count)
    return "an mbarrier had more arrivals in a phase than it counts";
  barrier.bytes += bytes;
  if (++barrier.arrivals == barrier.count && barrier.bytes == 0) {
    barrier.arrivals = 0;
    ++barrier.phase;
  }
  return nullptr;
}

bool AsyncUnits::isComplete(const Operands &waiting) {
  Barrier &barrier = barriers[waiting.words[0]];
  for (const Copy &copy : std::exchange(barrier.copies, {})) {
    llvm::copy(copy.bytes, shared.begin() + copy.offset);
    barrier.bytes -= int64_t(copy.bytes.size());
    if (barrier.bytes == 0 && barrier.arrivals == barrier.count) {
      barrier.arrivals = 0;
      ++barrier.phase;
    }
  }
  return barrier.phase % 2 != waiting.words[1];
}

/// The operands are the target, the barrier, the map, and the box's corner.
const char *AsyncUnits::copyBox(const Operands &operands) {
  const auto &map = *std::bit_cast<const TensorMap *>(operands.words[2]);
  Copy copy{operands.words[0] - kSharedBase,
            std::vector<char>(kBoxSide * kRowBytes)};
  uint64_t end = copy.offset + copy.bytes.size();
  if (copy.offset % (8 * kRowBytes) != 0 || copy.offset > shared.size() ||
      end > shared.size())
    return "a box of TMA is misaligned, or outside shared memory";
  if (llvm::any_of(reads, [&](const Read &read) {
        return read.begin < end && copy.offset < read.end;
      }))
    return "TMA overwrote shared memory that a wgmma may still read";
  for (uint64_t position = 0; position < kBoxSide * kBoxSide; ++position) {
    std::array<uint64_t, runtime::kMaxTensorMapRank> point{position % kBoxSide,
                                                           position / kBoxSide};
    Address address = map.data;
    bool isInside = true;
    for (uint64_t dim = 0; dim < map.rank; ++dim) {
      point[dim] += operands.words[3 + dim];
      isInside &= point[dim] < map.sizes[dim];
      address += point[dim] * map.strides[dim];
    }
    if (!isInside)
      continue;
    const char *source = memory.find(address, kElementBytes);
    if (!source)
      return "TMA reached outside the GPU's allocations";
    std::memcpy(&copy.bytes[swizzle(position * kElementBytes)], source,
                kElementBytes);
  }
  llvm::fill(shared.slice(copy.offset, copy.bytes.size()), kPoison);
  barriers[operands.words[1]].copies.push_back(std::move(copy));
  return nullptr;
}

namespace {
/// An operand of `wgmma`, as its matrix descriptor lays it out.
struct DescribedMatrix {
  uint64_t descriptor;
  bool isTransposed;

  uint64_t getField(int shift) const {
    return (descriptor >> shift & 0x3fff) << 4;
  }
  /// Before the swizzle.
  uint64_t locate(uint64_t line, uint64_t k) const {
    uint64_t start = getField(0), leading = getField(16), stride = getField(32);
    if (isTransposed)
      return start + line / kBoxSide * leading +
             line % kBoxSide * kElementBytes + k / 8 * stride +
             k % 8 * kRowBytes;
    return start + line / 8 * stride + line % 8 * kRowBytes + k * kElementBytes;
  }
};
} // namespace

/// wgmma m64n256k16 takes the accumulators, two descriptors, three scales, and
/// whether each operand is transposed. The sums are there at once.
const char *AsyncUnits::multiply(Operands &operands, uint32_t thread,
                                 bool isHalf) {
  constexpr uint64_t rows = 64, columns = 2 * kWarpgroupAccumulators,
                     depth = 16;
  const uint64_t *rest = &operands.words[kWarpgroupAccumulators];
  DescribedMatrix lhs{rest[0], rest[5] != 0}, rhs{rest[1], rest[6] != 0};
  if (rest[0] >> 46 != 1 << 16 || rest[1] >> 46 != 1 << 16 || rest[2] != 1 ||
      rest[3] != 1 || rest[4] != 1)
    return "the emulator's wgmma has only the 128-byte swizzle, and scales of "
           "1";
  uint32_t warp = thread / kWarpSize, lane = thread % kWarpSize;
  for (auto [matrix, lines] : {std::pair(lhs, rows), std::pair(rhs, columns)}) {
    uint64_t end =
        llvm::alignTo(matrix.locate(lines - 1, depth - 1) + 1, kRowBytes);
    if (end > shared.size())
      return "a wgmma reached outside shared memory";
    if (lane == 0)
      reads.push_back({warp, committedGroups[warp], matrix.locate(0, 0), end});
  }
  auto readLine = [&](const DescribedMatrix &matrix, uint64_t line) {
    std::array<float, depth> elements;
    for (uint64_t k = 0; k < depth; ++k) {
      uint16_t bits = 0;
      std::memcpy(&bits, &shared[swizzle(matrix.locate(line, k))],
                  sizeof(bits));
      elements[k] = isHalf ? decodeHalf(bits)
                           : std::bit_cast<float>(uint32_t(bits) << 16);
    }
    return elements;
  };
  uint64_t row = warp % 4 * 16 + lane / 4;
  std::array left{readLine(lhs, row), readLine(lhs, row + 8)};
  for (uint64_t own = 0; own < kWarpgroupAccumulators / 2; ++own) {
    auto right = readLine(rhs, own / 2 * 8 + uint64_t(lane) % 4 * 2 + own % 2);
    for (uint64_t half : {0, 1}) {
      uint64_t &word = operands.words[own / 2 * 4 + half * 2 + own % 2];
      auto total = std::bit_cast<float>(uint32_t(word));
      for (uint64_t k = 0; k < depth; ++k)
        total += left[half][k] * right[k];
      word = std::bit_cast<uint32_t>(total);
    }
  }
  return nullptr;
}

const char *AsyncUnits::execute(Instruction instruction, Operands &operands,
                                uint32_t thread) {
  const auto &words = operands.words;
  uint32_t warp = thread / kWarpSize;
  bool leadsWarp = thread % kWarpSize == 0;
  switch (instruction) {
  case Instruction::InitBarrier:
    barriers[words[0]] = {.count = int64_t(words[1])};
    return nullptr;
  case Instruction::Arrive:
    return arrive(words[0], 0);
  case Instruction::ExpectBytes:
    return arrive(words[0], int64_t(words[1]));
  case Instruction::CopyBox:
    return copyBox(operands);
  case Instruction::WarpgroupMultiplyF16:
  case Instruction::WarpgroupMultiplyBF16:
    return multiply(operands, thread,
                    instruction == Instruction::WarpgroupMultiplyF16);
  case Instruction::CommitMultiplies:
    committedGroups[warp] += leadsWarp;
    return nullptr;
  case Instruction::WaitForMultiplies:
    std::erase_if(reads, [&](const Read &read) {
      return leadsWarp && read.warp == warp &&
             read.group + words[0] < committedGroups[warp];
    });
    return nullptr;
  default:
    return nullptr;
  }
}

} // namespace tenon::cuda::emulator
