#ifndef TENON_TARGET_CPU_COSTMODEL_H
#define TENON_TARGET_CPU_COSTMODEL_H

#include "tenon/Target/CostModel.h"

namespace tenon::cpu {

const CostModel &getCostModel();

} // namespace tenon::cpu

#endif // TENON_TARGET_CPU_COSTMODEL_H
