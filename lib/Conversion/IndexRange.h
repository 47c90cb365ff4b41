#ifndef TENON_LIB_CONVERSION_INDEXRANGE_H
#define TENON_LIB_CONVERSION_INDEXRANGE_H

#include "mlir/IR/Value.h"

namespace tenon {

/// Whether the ops that compute a tensor of indices show that each is from 0 to
/// below `size`. Such an index needs no run-time check, which would have to
/// come before any update in place.
bool isAlwaysBelow(mlir::Value index, int64_t size);

} // namespace tenon

#endif // TENON_LIB_CONVERSION_INDEXRANGE_H
