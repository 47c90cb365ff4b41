func.func @main(%x: tensor<2x4xf32>, %w: tensor<4x8xf32> {tenon.frozen}, %bias: tensor<8xf32>)
    -> tensor<2x8xf32> {
  %zero = arith.constant 0 : i64
  %0 = tenon.addmm %bias, %x, %w : (tensor<8xf32>, tensor<2x4xf32>, tensor<4x8xf32>) -> tensor<2x8xf32>
  %1 = tenon.maximum %0, %zero : (tensor<2x8xf32>, i64) -> tensor<2x8xf32>
  return %1 : tensor<2x8xf32>
}
