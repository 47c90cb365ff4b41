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

def RecognizeQuantizationPass : Pass<"tenon-recognize-quantization", "::mlir::func::FuncOp"> {
  let summary = "Multiplies quantized tensors without dequantizing them first";
  let description = [{
    Takes what `--canonicalize` leaves. It looks for `(cast(q) - zero_point) * scale`, with
    `q` of i8 or ui8, as an operand of a matmul or a convolution, through reshapes and a
    transposition. The zero point may be absent.

    | operands | become |
    |---|---|
    | both dequantized to f32, each with one scale for all of K | a matmul or a convolution of i32, between casts from 8 bits and one multiplication by the scales |
    | a weight with a scale for each group along K, or of 4 bits, or with a float input | `tenon.quantized_matmul` |

    A constant's elements, or an argument's `tenon.value_range`, tell whether a weight has 4
    bits and whether a zero point is 0.
  }];
  let dependentDialects = ["::tenon::TenonDialect"];
}

def DecomposePass : Pass<"tenon-decompose", "::mlir::func::FuncOp"> {
  let summary = "Rewrites composite ops as simpler ones";
  let description = [{
    Leaves no `mean`, `var`, `moments`, `argmax`, `argmin`, `softmax`, `log_softmax`,
    `layer_norm`, `gelu`, `inplace`, `full_like` or `*_as`, and no `pow`
    with one of the small constant exponents that eager special-cases. The parts compute in f32
    for 16-bit floats, and their run-time errors name the original op.
  }];
  let options = [
    Option<"f64", "f64", "bool", "true", "The target has f64, for the variance of f32">
  ];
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

def ReportPromotionsPass : Pass<"tenon-report-promotions", "::mlir::func::FuncOp"> {
  let summary = "Emits a remark for each tensor that an op converts without being asked to";
}

def AnnotateDevicesPass : Pass<"tenon-annotate-devices", "::mlir::ModuleOp"> {
  let summary = "Writes the devices that are known on ops and function results";
  let description = [{
    Replaces each `tenon.device` on an op or a result by what the placement
    analysis finds, and removes it where that is nothing. A function that is called
    with tensors on different devices is first cloned for each case.
  }];
}

def VerifyDevicesPass : Pass<"tenon-verify-devices", "::mlir::ModuleOp"> {
  let summary = "Reports operands that are certain to be on different devices";
  let description = "An unknown device is no error. Notes say where each operand got its device.";
  let options = [
    ListOption<"available", "available", "std::string", "The device types of the target; others are errors">,
  ];
}

def InsertTransfersPass : Pass<"tenon-insert-transfers", "::mlir::ModuleOp"> {
  let summary = "Mends device conflicts with transfers";
  let description = [{
    Operands move to the device of the target of an in-place op or of the tensor
    that is indexed, and otherwise to that of the first operand that is not on the CPU.
  }];
  let dependentDialects = ["::tenon::TenonDialect"];
}

def PartitionDevicesPass : Pass<"tenon-partition-devices", "::mlir::ModuleOp"> {
  let summary = "Groups ops in regions of one device, with transfers between";
  let description = [{
    A region is an `scf.execute_region` with the attribute `tenon.runs_on`. Its ops
    read tensors of that device only, so 0-d tensors and indices on the CPU get
    transfers too. Public arguments and factories that state no device take the
    target's, and so do tensors whose paths disagree; conflicts that remain are mended.
  }];
  let options = [Option<"target", "target", "std::string", [{"cpu"}], "A device, such as cuda:0">];
  let dependentDialects = ["::tenon::TenonDialect", "::mlir::scf::SCFDialect"];
}

#endif // TENON_TRANSFORMS_PASSES_TD
