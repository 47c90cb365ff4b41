// Reductions with several accumulators. The test defines the types for each shape:
// !x is the input, !r a result, !xi and !ri the same of i64, and DIMS lists the reduced dimensions.

// The greatest element, and the least of its labels. It starts from the caller's values.
func.func @argmax(%x: !x, %labels: !xi, %start: !r, %start_label: !ri) -> (!r, !ri) {
  %0:2 = linalg.reduce ins(%x, %labels : !x, !xi) outs(%start, %start_label : !r, !ri) dimensions = DIMS
      {tenon.identity = [0xFF800000 : f32, 9223372036854775807 : i64]}
    (%a: f32, %i: i64, %b: f32, %j: i64) {
      %greater = arith.cmpf ogt, %a, %b : f32
      %equal = arith.cmpf oeq, %a, %b : f32
      %earlier = arith.cmpi slt, %i, %j : i64
      %tie = arith.andi %equal, %earlier : i1
      %wins = arith.ori %greater, %tie : i1
      %value = arith.select %wins, %a, %b : f32
      %label = arith.select %wins, %i, %j : i64
      linalg.yield %value, %label : f32, i64
    }
  return %0#0, %0#1 : !r, !ri
}

// A running maximum, and the sum of exponentials that is scaled by it.
func.func @logsumexp(%x: !x, %like: !r) -> !r {
  %lowest = arith.constant -3.0e38 : f32
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%x : !x) -> !x
  %peaks = linalg.fill ins(%lowest : f32) outs(%like : !r) -> !r
  %sums = linalg.fill ins(%zero : f32) outs(%like : !r) -> !r
  %0:2 = linalg.reduce ins(%x, %ones : !x, !x) outs(%peaks, %sums : !r, !r) dimensions = DIMS
      {tenon.identity = [-3.0e38 : f32, 0.0 : f32]}
    (%a: f32, %s: f32, %b: f32, %t: f32) {
      %peak = arith.maximumf %a, %b : f32
      %below_a = arith.subf %a, %peak : f32
      %below_b = arith.subf %b, %peak : f32
      %scale_a = math.exp %below_a : f32
      %scale_b = math.exp %below_b : f32
      %part = arith.mulf %s, %scale_a : f32
      %sum = math.fma %t, %scale_b, %part : f32
      linalg.yield %peak, %sum : f32, f32
    }
  %log = tenon.log %0#1 : !r
  %result = tenon.add %0#0, %log : (!r, !r) -> !r
  return %result : !r
}

// Welford's count, mean and sum of squared deviations, merged by Chan's formula.
func.func @moments(%x: !x, %like: !r) -> (!r, !r) {
  %zero = arith.constant 0.0 : f32
  %one = arith.constant 1.0 : f32
  %ones = linalg.fill ins(%one : f32) outs(%x : !x) -> !x
  %zeros = linalg.fill ins(%zero : f32) outs(%x : !x) -> !x
  %start = linalg.fill ins(%zero : f32) outs(%like : !r) -> !r
  %0:3 = linalg.reduce ins(%ones, %x, %zeros : !x, !x, !x) outs(%start, %start, %start : !r, !r, !r)
      dimensions = DIMS {tenon.identity = [0.0 : f32, 0.0 : f32, 0.0 : f32]}
    (%m: f32, %a: f32, %s: f32, %n: f32, %b: f32, %t: f32) {
      %count = arith.addf %m, %n : f32
      %divisor = arith.maximumf %count, %one : f32
      %share = arith.divf %n, %divisor : f32
      %delta = arith.subf %b, %a : f32
      %mean = math.fma %delta, %share, %a : f32
      %square = arith.mulf %delta, %delta : f32
      %weight = arith.mulf %m, %share : f32
      %within = arith.addf %s, %t : f32
      %deviations = math.fma %square, %weight, %within : f32
      linalg.yield %count, %mean, %deviations : f32, f32, f32
    }
  %variance = tenon.div %0#2, %0#0 : (!r, !r) -> !r
  return %0#1, %variance : !r, !r
}
