!m = tensor<64x64xf32>

// y = tanh(x) @ w; x.copy_(x.T)
func.func @main(%x: !m, %w: !m) -> (!m, !m {tenon.mutates = 0}) {
  %0 = tenon.tanh %x : !m
  %y = tenon.matmul %0, %w : (!m, !m) -> !m
  %1 = tenon.permute %x [1, 0] : !m -> !m
  return %y, %1 : !m, !m
}
