// counts * 1 + 0.5 * x, where counts are integers and x is f16.
func.func @main(%counts: tensor<?xi32>, %x: tensor<?xf16>) -> tensor<?xf16>
    attributes {tenon.exact_sizes} {
  %one = arith.constant 1 : i64
  %half = arith.constant 0.5 : f64
  %same = tenon.mul %counts, %one : (tensor<?xi32>, i64) -> tensor<?xi32>
  %sum = tenon.add %same, %x alpha %half : (tensor<?xi32>, tensor<?xf16>, f64) -> tensor<?xf16>
  return %sum : tensor<?xf16>
}
