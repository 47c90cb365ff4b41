// The source of the stored files beside it. It never changes: a later release adds another.

func.func @main(%x: tensor<?x4xf16> {tenon.device = #tenon.device<cpu>}, %index: tensor<2x1xi64>, %alpha: f64)
    -> (tensor<?x3xf16>, tensor<?x4xf16>, i64) attributes {tenon.exact_sizes} {
  %weight = tenon.constant on <cpu> dense_resource<weight> : tensor<4x3xf16>
  %bias = tenon.constant dense<[1, 2, 3]> : tensor<3xui8>
  %product = tenon.matmul %x, %weight : (tensor<?x4xf16>, tensor<4x3xf16>) -> tensor<?x3xf16>
  %layer = tenon.add %product, %bias alpha %alpha fastmath<nsz> : (tensor<?x3xf16>, tensor<3xui8>, f64) -> tensor<?x3xf16>
  %updated = tenon.scatter %x, %index, %x dim 1 accumulate : (tensor<?x4xf16>, tensor<2x1xi64>, tensor<?x4xf16>) -> tensor<?x4xf16>
  %position = tenon.argmax %layer [0, 1] : tensor<?x3xf16> -> tensor<i64>
  %number = tenon.item %position : tensor<i64> -> i64
  return %layer, %updated, %number : tensor<?x3xf16>, tensor<?x4xf16>, i64
}

{-#
  dialect_resources: { builtin: { weight: "0x02000000003C000000000000003C000000000000003C003C003C003C" } }
#-}
