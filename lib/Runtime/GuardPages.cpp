// For tests: each block borders on a page that faults when it is touched.

#include "tenon/Runtime/Memory.h"

#include <cstdlib>
#include <string_view>
#include <sys/mman.h>
#include <unistd.h>

namespace tenon::runtime {

/// "after" or "before": the side of a block that the guard is flush with.
static std::string_view getGuardedSide() {
  static const char *const side = std::getenv("TENON_GUARD_PAGES");
  return side ? side : "";
}

bool usesGuardPages() { return !getGuardedSide().empty(); }

void *allocateGuarded(int64_t bytes) {
  int64_t page = sysconf(_SC_PAGESIZE), open = (bytes + page - 1) / page * page;
  void *mapping = mmap(nullptr, open + 2 * page, PROT_NONE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED)
    return nullptr;
  auto unmap = [=](void *) { munmap(mapping, open + 2 * page); };
  char *first = static_cast<char *>(mapping) + page;
  if (mprotect(first, open, PROT_READ | PROT_WRITE) != 0)
    return unmap(mapping), nullptr;
  char *block = getGuardedSide() == "before" ? first : first + open - bytes;
  setReleaser(block, unmap);
  return block;
}

} // namespace tenon::runtime
