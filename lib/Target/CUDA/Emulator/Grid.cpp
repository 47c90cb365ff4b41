#include "Grid.h"

#include "Hopper.h"
#include "Warp.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

#include <cstring>
#include <random>

using namespace tenon::runtime::cuda;

namespace tenon::cuda::emulator {

namespace {
struct Block;

/// Its bytes land only when the thread waits for them.
struct AsyncCopy {
  char *target;
  std::array<char, 16> data;
  uint32_t bytes;
  uint64_t group;
};

struct alignas(64) Line {
  std::array<char, 64> bytes;
};

struct Thread : Operands {
  Block *block;
  uint32_t index;
  /// Where it has stopped.
  Instruction instruction;
  uint32_t site;
  void *coroutine;
  std::vector<Line> frame;
  std::vector<AsyncCopy> copies;
  uint64_t groups;
};

struct Block {
  const Launch &launch;
  const GlobalMemory &memory;
  uint32_t index = 0;
  std::vector<Line> shared;
  std::vector<Thread> threads;
  Fault fault;
  /// What a bad access touches, since the thread cannot be stopped there.
  Line sink;
  std::mt19937 random;
  std::optional<AsyncUnits> units;

  void fail(Status status, const char *cause) {
    if (!fault.cause)
      fault = {status, cause};
  }
  llvm::SmallVector<uint32_t> getOrder(uint32_t count);
  /// Lets a warp go on, unless it waits at an mbarrier whose phase is not over.
  bool release(llvm::MutableArrayRef<Thread> warp);
  void runWarp(llvm::MutableArrayRef<Thread> warp, bool starts);
  void runToBarrier(bool starts);
  void run();
};
} // namespace

void *access(Operands *thread, uint64_t address, uint32_t bytes,
             uint32_t alignment, uint32_t isShared, uint32_t site) {
  auto &own = *static_cast<Thread *>(thread);
  Block &block = *own.block;
  if (Traffic *traffic = block.launch.traffic)
    traffic->record(site ? site : own.site, isShared,
                    {address, bytes, uint32_t(own.index % Warp().size())});
  uint64_t offset = address - kSharedBase;
  char *found = nullptr;
  if (!isShared)
    found = block.memory.find(address, bytes);
  else if (offset <= block.launch.sharedBytes &&
           offset + bytes <= block.launch.sharedBytes)
    found = reinterpret_cast<char *>(block.shared.data()) + offset;
  if (found && (address & (alignment - 1)) == 0)
    return found;
  if (found)
    block.fail(kMisalignedAddress, "a kernel used a misaligned address");
  else
    block.fail(kIllegalAddress,
               isShared ? "a kernel reached outside its shared memory"
                        : "a kernel reached outside the GPU's allocations");
  return &block.sink;
}

void *allocateFrame(Operands *thread, uint64_t bytes) {
  std::vector<Line> &frame = static_cast<Thread *>(thread)->frame;
  frame.resize(bytes / sizeof(Line) + 1);
  return frame.data();
}

static void startCopy(Thread &thread, uint32_t bytes, uint32_t site) {
  auto [target, source, read] =
      std::tuple(thread.words[0], thread.words[1],
                 std::min<uint64_t>(thread.words[2], bytes));
  AsyncCopy copy{static_cast<char *>(access(&thread, target, bytes, bytes,
                                            /*isShared=*/true, site)),
                 {},
                 bytes,
                 thread.groups};
  if (read > 0)
    std::memcpy(copy.data.data(),
                access(&thread, source, read, bytes, /*isShared=*/false, site),
                read);
  std::memset(copy.target, kPoison, bytes);
  thread.copies.push_back(copy);
}

void execute(Operands *operands, uint32_t code, uint32_t site) {
  auto &thread = *static_cast<Thread *>(operands);
  uint64_t &first = thread.words[0];
  switch (auto instruction = Instruction(code)) {
  case Instruction::ThreadIndex:
    first = thread.index;
    return;
  case Instruction::BlockIndex:
    first = thread.block->index;
    return;
  case Instruction::ConvertToTf32:
    // To the nearest, and ties away from zero.
    first = (first & 0x7fffffff) > 0x7f800000 ? 0x7fffe000
                                              : (first + 0x1000) & 0xffffe000;
    return;
  case Instruction::CopyAsync4:
  case Instruction::CopyAsync8:
  case Instruction::CopyAsync16:
    return startCopy(thread, 4U << (code - uint32_t(Instruction::CopyAsync4)),
                     site);
  case Instruction::CommitCopies:
    ++thread.groups;
    return;
  case Instruction::WaitForCopies:
    std::erase_if(thread.copies, [&](const AsyncCopy &copy) {
      bool isDue = copy.group + first < thread.groups;
      if (isDue)
        std::memcpy(copy.target, copy.data.data(), copy.bytes);
      return isDue;
    });
    return;
  case Instruction::FailAssertion:
    return thread.block->fail(kAssertionFailed, "a kernel failed an assertion");
  default:
    if (isAsync(instruction)) {
      if (const char *cause =
              thread.block->units->execute(instruction, thread, thread.index))
        thread.block->fail(kLaunchFailed, cause);
      return;
    }
    thread.instruction = instruction;
    thread.site = site;
  }
}

llvm::SmallVector<uint32_t> Block::getOrder(uint32_t count) {
  auto order = llvm::to_vector(llvm::seq(count));
  if (uint32_t seed = 0; !launch.order.getAsInteger(10, seed))
    llvm::shuffle(order.begin(), order.end(), random);
  else if (launch.order == "reverse")
    std::ranges::reverse(order);
  return llvm::SmallVector<uint32_t>(order);
}

bool Block::release(llvm::MutableArrayRef<Thread> warp) {
  if (warp.front().instruction != Instruction::AwaitPhase)
    return true;
  if (!units->isComplete(warp.front()))
    return false;
  for (Thread &lane : warp)
    lane.words[0] = true;
  return true;
}

/// Until each lane has ended, or waits at a barrier or an mbarrier.
void Block::runWarp(llvm::MutableArrayRef<Thread> warp, bool starts) {
  llvm::SmallVector<uint32_t> order = getOrder(warp.size());
  for (; !fault.cause; starts = false) {
    for (uint32_t lane : order) {
      if (starts)
        warp[lane].coroutine = launch.start(&warp[lane], launch.parameters);
      else
        launch.resume(warp[lane].coroutine);
    }
    if (launch.traffic)
      launch.traffic->finishRequests();
    if (llvm::any_of(warp, [&](const Thread &lane) {
          return lane.site != warp.front().site;
        }))
      return fail(kLaunchFailed, "the lanes of a warp did not all come to an "
                                 "instruction that needs them");
    if (warp.front().instruction <= Instruction::Barrier || !release(warp))
      return;
    if (warp.front().instruction == Instruction::AwaitPhase)
      continue;
    Warp lanes;
    if (warp.size() < lanes.size())
      return fail(kLaunchFailed,
                  "an instruction of a whole warp ran in a part of one");
    llvm::copy(llvm::make_pointer_range(warp), lanes.begin());
    executeTogether(warp.front().instruction, lanes);
  }
}

void Block::runToBarrier(bool starts) {
  size_t width = std::tuple_size_v<Warp>;
  auto pending = getOrder(llvm::divideCeil(threads.size(), width));
  for (bool advances = true; !pending.empty() && !fault.cause; starts = false) {
    if (!std::exchange(advances, false))
      return fail(kLaunchFailed,
                  "warps wait at an mbarrier whose phase cannot end");
    llvm::erase_if(pending, [&](uint32_t number) {
      auto warp = llvm::MutableArrayRef(threads)
                      .drop_front(number * width)
                      .take_front(width);
      if (!starts && !release(warp))
        return false;
      advances = true;
      runWarp(warp, starts);
      return warp.front().instruction != Instruction::AwaitPhase;
    });
  }
}

void Block::run() {
  units.emplace(memory,
                llvm::MutableArrayRef(reinterpret_cast<char *>(shared.data()),
                                      launch.sharedBytes));
  std::memset(shared.data(), kPoison, shared.size() * sizeof(Line));
  for (Thread &thread : threads) {
    thread.copies.clear();
    thread.groups = 0;
  }
  for (bool starts = true;
       !fault.cause &&
       (starts || threads.front().instruction != Instruction::Exit);
       starts = false) {
    runToBarrier(starts);
    if (llvm::any_of(threads, [&](const Thread &thread) {
          return thread.site != threads.front().site;
        }))
      fail(kLaunchFailed,
           "the threads of a block did not all come to a barrier");
  }
}

Fault runGrid(const Launch &launch, const GlobalMemory &memory) {
  uint32_t seed = 0;
  (void)launch.order.getAsInteger(10, seed);
  Block block{launch,
              memory,
              0,
              std::vector<Line>(launch.sharedBytes / sizeof(Line) + 1),
              std::vector<Thread>(launch.threads),
              {},
              {},
              std::mt19937(seed),
              {}};
  for (auto [index, thread] : llvm::enumerate(block.threads)) {
    thread.block = &block;
    thread.index = index;
  }
  for (uint32_t index : block.getOrder(launch.blocks)) {
    block.index = index;
    block.run();
  }
  return block.fault;
}

} // namespace tenon::cuda::emulator
