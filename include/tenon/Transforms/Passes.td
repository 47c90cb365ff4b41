#ifndef TENON_TRANSFORMS_PASSES_TD
#define TENON_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def FastMathPass : Pass<"tenon-fast-math", "::mlir::func::FuncOp"> {
  let summary = "Opts in to the inexact identities";
  let description = [{
    Marks `add`, `sub`, `mul` and `div` with `fastmath<nnan,ninf,nsz>`.
    `--canonicalize` then drops `x + 0.0`, `x * 0.0` and the complex identities.
  }];
}

def DecomposePass : Pass<"tenon-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrites composite ops as simpler ones";
  let description = [{
    Leaves no `mean`, `var`, `argmax`, `argmin`, `softmax`, `log_softmax`,
    `layer_norm`, `gelu`, `attention` or `inplace`, and no `pow` with one of the
    small constant exponents that eager special-cases. The parts compute in f32
    for 16-bit floats, and their run-time errors name the original op.
  }];
}

def ExplicitPromotionPass : Pass<"tenon-explicit-promotion", "::mlir::func::FuncOp"> {
  let summary = "Makes promotion explicit, and turns numbers into tensors";
  let description = [{
    Afterwards the operands that an op promotes are tensors of one dtype.

    ```mlir
    %r = tenon.add %x, %n : (tensor<4xi32>, f64) -> tensor<4xf32>
    ```

    becomes

    ```mlir
    %0 = tenon.cast %x : tensor<4xi32> -> tensor<4xf32>
    %1 = tenon.cast %n : f64 -> tensor<f32>
    %r = tenon.add %0, %1 : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
    ```
  }];
}

#endif // TENON_TRANSFORMS_PASSES_TD
