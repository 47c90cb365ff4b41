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
  /// A point in time, which many memories can be asked about at the cost of
  /// one.
  enum class Moment : uint64_t {};
  static Moment now();
  /// Between the last call, or else when it was made, and `moment`.
  bool hasChanged(Moment moment = now());

private:
  llvm::ArrayRef<uint8_t> bytes;
  /// Of each part that `PageTracker` splits them in.
  std::array<uint64_t, 3> digests{};
};

} // namespace tenon

#endif // TENON_SUPPORT_WATCHEDMEMORY_H
