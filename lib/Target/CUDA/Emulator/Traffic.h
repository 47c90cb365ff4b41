// What a kernel's accesses would cost on a GPU.

#ifndef TENON_LIB_TARGET_CUDA_EMULATOR_TRAFFIC_H
#define TENON_LIB_TARGET_CUDA_EMULATOR_TRAFFIC_H

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/DenseSet.h"
#include "llvm/Support/raw_ostream.h"

namespace tenon::cuda::emulator {

/// A request is what the lanes of a warp access when each comes to one
/// instruction for the same number of times.
class Traffic {
public:
  struct Access {
    uint64_t address;
    uint32_t bytes, lane;
  };

  void record(uint32_t site, bool isShared, Access access);
  /// Counts the recorded requests, all of which are one warp's.
  void finishRequests();
  void print(llvm::raw_ostream &out) const;

private:
  void countGlobal(llvm::ArrayRef<Access> request);
  void countShared(llvm::ArrayRef<Access> request);

  /// Each lane's accesses in order, by their instruction and kind of memory.
  llvm::DenseMap<std::pair<uint32_t, unsigned>,
                 std::array<llvm::SmallVector<Access, 1>, 32>>
      pending;
  /// What a cache that is large enough would have to move.
  llvm::DenseSet<uint64_t> touchedSectors;
  /// `fewestSectors` is what `sectors` would be if each request were dense.
  uint64_t requests = 0, sectors = 0, fewestSectors = 0, conflicts = 0;
};

} // namespace tenon::cuda::emulator

#endif // TENON_LIB_TARGET_CUDA_EMULATOR_TRAFFIC_H
