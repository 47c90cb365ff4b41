#include "tenon/Runtime/ABI.h"

#include <sys/syscall.h>
#include <unistd.h>

bool tenon::runtime::enableMatrixTiles() {
#ifdef SYS_arch_prctl
  constexpr long requestPermission = 0x1023, tileData = 18;
  static const bool isGranted =
      syscall(SYS_arch_prctl, requestPermission, tileData) == 0;
  return isGranted;
#else
  return false;
#endif
}

void tenonRequireMatrixTiles() {
  if (!tenon::runtime::enableMatrixTiles())
    tenonFail("this code uses AMX, which the system does not allow");
}
