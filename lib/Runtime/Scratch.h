// Each thread's scratch memory, which kernels ask for with `tenonScratch`.

#ifndef TENON_LIB_RUNTIME_SCRATCH_H
#define TENON_LIB_RUNTIME_SCRATCH_H

namespace tenon::runtime {

/// Frees this thread's slots that are too large to keep between kernels.
void shrinkScratch();
/// Frees the scratch memory of all threads. No call may be running.
void releaseAllScratch();

} // namespace tenon::runtime

#endif // TENON_LIB_RUNTIME_SCRATCH_H
