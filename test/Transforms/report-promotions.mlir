// RUN: tensor-opt %s --tenon-report-promotions --verify-diagnostics

func.func @reports(%h: tensor<2xf16>, %x: tensor<2xf32>, %mask: tensor<2xi1>, %n: f64) {
  // expected-remark @+1 {{tenon.add promotes f16 to f32}}
  %0 = tenon.add %h, %x : (tensor<2xf16>, tensor<2xf32>) -> tensor<2xf32>
  // expected-remark @+1 {{tenon.lt promotes f16 to f32}}
  %1 = tenon.lt %h, %x : (tensor<2xf16>, tensor<2xf32>) -> tensor<2xi1>
  // expected-remark @+1 {{tenon.sum promotes i1 to i64}}
  %2 = tenon.sum %mask [0] : tensor<2xi1> -> tensor<i64>

  // A cast, a number and a condition are not promoted tensors.
  %3 = tenon.cast %h : tensor<2xf16> -> tensor<2xf32>
  %4 = tenon.where %mask, %h, %n : (tensor<2xi1>, tensor<2xf16>, f64) -> tensor<2xf16>
  return
}
