#ifndef TENON_LIB_COMPILER_BUILTINTARGETS_H
#define TENON_LIB_COMPILER_BUILTINTARGETS_H

namespace tenon {

void registerCpuTarget();
void registerCudaTargets();
void registerInterpreterTarget();
void registerIreeTargets();

} // namespace tenon

#endif // TENON_LIB_COMPILER_BUILTINTARGETS_H
