#ifndef TENON_SUPPORT_WATCHEDMEMORY_H
#define TENON_SUPPORT_WATCHEDMEMORY_H

#include "llvm/ADT/ArrayRef.h"

namespace tenon {

/// Tells whether some host memory has changed, whoever wrote it.
///
/// A digest of the bytes decides. Reading them all would cost as much as a
/// matrix-vector product, so Linux is asked which pages were written, and
/// unwritten ones are not read. Where it cannot tell, all are read.
class WatchedMemory {
public:
  explicit WatchedMemory(llvm::ArrayRef<uint8_t> bytes);
  WatchedMemory(const WatchedMemory &) = delete;
  WatchedMemory &operator=(const WatchedMemory &) = delete;
  ~WatchedMemory();

  llvm::ArrayRef<uint8_t> getBytes() const { return bytes; }
  /// Since the last call, or else since it was made.
  bool hasChanged();

private:
  llvm::ArrayRef<uint8_t> bytes;
  /// The whole pages among them. The rest share theirs with other data.
  llvm::ArrayRef<uint8_t> pages;
  uint64_t pagesDigest = 0, restDigest = 0;
};

} // namespace tenon

#endif // TENON_SUPPORT_WATCHEDMEMORY_H
