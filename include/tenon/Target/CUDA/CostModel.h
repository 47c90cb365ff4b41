#ifndef TENON_TARGET_CUDA_COSTMODEL_H
#define TENON_TARGET_CUDA_COSTMODEL_H

#include "tenon/Target/CostModel.h"

namespace tenon::cuda {

const CostModel &getCostModel();

} // namespace tenon::cuda

#endif // TENON_TARGET_CUDA_COSTMODEL_H
