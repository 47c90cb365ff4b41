func.func @main(%x: tensor<?x2xi32> {tenon.name = "points"}) -> tensor<?x2xf32> {
  %squares = tenon.mul %x, %x : (tensor<?x2xi32>, tensor<?x2xi32>) -> tensor<?x2xi32>
  %sums = tenon.sum %squares [1] keepdim : tensor<?x2xi32> -> tensor<?x1xi64>
  %lengths = tenon.sqrt %sums : tensor<?x1xi64> -> tensor<?x1xf32>
  %unit = tenon.div %x, %lengths : (tensor<?x2xi32>, tensor<?x1xf32>) -> tensor<?x2xf32>
  return %unit : tensor<?x2xf32>
}
