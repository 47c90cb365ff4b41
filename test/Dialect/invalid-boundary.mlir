// RUN: tensor-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{must be an array<i64> that names each dimension once}}
func.func private @order(tensor<2x3xf32> {tenon.dim_order = array<i64: 0, 0>})

// -----

// expected-error @+1 {{with a stride of 0 or more for each dimension}}
func.func private @strides(tensor<2x3xf32> {tenon.strides = strided<[1]>})

// -----

// expected-error @+1 {{'tenon.frozen' belongs on a tensor}}
func.func private @number(f64 {tenon.frozen})

// -----

// expected-error @+1 {{'tenon.frosen' is no attribute that Tenon knows here}}
func.func private @misspelt(tensor<2xf32> {tenon.frosen})

// -----

// expected-error @+1 {{must be a dtype that this type stores}}
func.func private @dtype(tensor<2xf32> {tenon.dtype = complex<f64>})

// -----

// expected-error @+1 {{must be the position of an argument}}
func.func private @position(tensor<2xf32>) -> (tensor<2xf32> {tenon.mutates = 1})

// -----

// expected-error @+1 {{to an argument of type}}
func.func private @mutated_type(tensor<2xf32>) -> (tensor<2xf16> {tenon.mutates = 0})

// -----

// expected-error @+1 {{writes to a frozen argument}}
func.func private @frozen(tensor<2xf32> {tenon.frozen}) -> (tensor<2xf32> {tenon.mutates = 0})

// -----

// expected-error @+1 {{'tenon.name' must be a string}}
func.func private @name() -> (f64 {tenon.name = 1})

// -----

// expected-error @+1 {{gives arguments 0 and 1 the same name}}
func.func private @twins(f64 {tenon.name = "x"}, tensor<f32> {tenon.name = "x"})

// -----

// expected-error @+1 {{with a size of 0 or more for each dimension}}
func.func private @range(tensor<?x3xf32> {tenon.max_sizes = array<i64: 8>})

// -----

// expected-error @+1 {{'tenon.external' is a flag of a function with no body}}
func.func @defined() attributes {tenon.external} {
  return
}

// -----

// expected-error @+1 {{which takes and returns only tensors}}
func.func private @of_number(f64) -> tensor<f32> attributes {tenon.external}
