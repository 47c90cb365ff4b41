#ifndef TENON_DIALECT_OPS_TD
#define TENON_DIALECT_OPS_TD

include "tenon/Dialect/CheckOps.td"
include "tenon/Dialect/DeviceOps.td"
include "tenon/Dialect/ElementwiseOps.td"
include "tenon/Dialect/FactoryOps.td"
include "tenon/Dialect/FourierOps.td"
include "tenon/Dialect/IndexingOps.td"
include "tenon/Dialect/MatrixOps.td"
include "tenon/Dialect/NeuralOps.td"
include "tenon/Dialect/ProductOps.td"
include "tenon/Dialect/RandomOps.td"
include "tenon/Dialect/ReductionOps.td"
include "tenon/Dialect/ShapeOps.td"

#endif // TENON_DIALECT_OPS_TD
