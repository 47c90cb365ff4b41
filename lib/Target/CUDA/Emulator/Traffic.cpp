#include "Traffic.h"

#include "llvm/ADT/SmallSet.h"

namespace tenon::cuda::emulator {

static constexpr uint64_t kSectorBytes = 32;
static constexpr uint64_t kBanks = 32, kBankBytes = 4;

void Traffic::record(uint32_t site, bool isShared, Access access) {
  pending[{site, isShared}][access.lane].push_back(access);
}

void Traffic::countGlobal(llvm::ArrayRef<Access> request) {
  llvm::SmallDenseSet<uint64_t, 64> addresses, own;
  uint64_t bytes = 0;
  for (const Access &access : request) {
    if (addresses.insert(access.address).second)
      bytes += access.bytes;
    // An access is aligned, and so lies in one sector.
    own.insert(access.address / kSectorBytes);
  }
  ++requests;
  sectors += own.size();
  fewestSectors += llvm::divideCeil(bytes, kSectorBytes);
  touchedSectors.insert_range(own);
}

/// Wide accesses are served in phases, each for as many lanes as fill the banks
/// once. A phase is repeated for each further word that it needs of one bank.
void Traffic::countShared(llvm::ArrayRef<Access> request) {
  uint64_t width = std::max<uint64_t>(request.front().bytes, kBankBytes);
  uint64_t lanesPerPhase = kBanks * kBankBytes / width;
  while (!request.empty()) {
    uint64_t phase = request.front().lane / lanesPerPhase;
    llvm::ArrayRef<Access> served = request.take_while(
        [&](const Access &each) { return each.lane / lanesPerPhase == phase; });
    request = request.drop_front(served.size());
    std::array<llvm::SmallSet<uint64_t, 2>, kBanks> banks;
    size_t most = 0;
    for (const Access &access : served) {
      for (uint64_t offset = 0; offset < width; offset += kBankBytes) {
        uint64_t word = (access.address + offset) / kBankBytes;
        banks[word % kBanks].insert(word);
        most = std::max(most, banks[word % kBanks].size());
      }
    }
    conflicts += most - 1;
  }
}

void Traffic::finishRequests() {
  for (const auto &[instruction, lanes] : pending) {
    for (size_t turn = 0;; ++turn) {
      llvm::SmallVector<Access, 32> request;
      for (const auto &lane : lanes)
        if (turn < lane.size())
          request.push_back(lane[turn]);
      if (request.empty())
        break;
      if (instruction.second)
        countShared(request);
      else
        countGlobal(request);
    }
  }
  pending.clear();
}

void Traffic::print(llvm::raw_ostream &out) const {
  out << "bytes=" << touchedSectors.size() * kSectorBytes
      << " requests=" << requests << " sectors=" << sectors
      << " fewest_sectors=" << fewestSectors << " bank_conflicts=" << conflicts;
}

} // namespace tenon::cuda::emulator
