#include "Call.h"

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
  using namespace tenon::runtime;
  if (!enableMatrixTiles())
    Frame::getCurrent().fail([] {
      return Failure(TenonDeviceError,
                     "this code uses AMX, which the system does not allow");
    });
}
