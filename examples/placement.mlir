// A 0-d tensor on the CPU scales a tensor on a GPU, or on the CPU.
!v = tensor<4xf32>
!s = tensor<f32>

func.func @main(%x: !v {tenon.device = #tenon.device<cpu>}) -> (!v, !v) {
  %moved = tenon.to_device %x to <cuda:0> : !v -> !v
  %0 = call @halve(%moved) : (!v) -> !v
  %1 = call @halve(%x) : (!v) -> !v
  return %0, %1 : !v, !v
}

func.func private @halve(%x: !v) -> !v {
  %half = tenon.constant on <cpu> dense<0.5> : !s
  %0 = tenon.mul %x, %half : (!v, !s) -> !v
  return %0 : !v
}
