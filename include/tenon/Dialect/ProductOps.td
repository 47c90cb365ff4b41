// Matmuls. They do not promote: their tensors must agree in dtype.

#ifndef TENON_DIALECT_PRODUCTOPS_TD
#define TENON_DIALECT_PRODUCTOPS_TD

include "tenon/Dialect/Base.td"

def Tenon_MatmulOp : Tenon_InferredOp<"matmul"> {
  let summary = "Matrix product, as `torch.matmul`";
  let description = [{
    Leading dimensions broadcast, and an operand of rank 1 is a vector. 16-bit
    floats accumulate in f32, which `accumulator` returns without rounding.

    ```mlir
    %r = tenon.matmul %a, %b accumulator : (tensor<2x3xbf16>, tensor<3x4xbf16>) -> tensor<2x4xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$lhs, Tenon_Tensor:$rhs, UnitAttr:$accumulator);
  let assemblyFormat = [{
    $lhs `,` $rhs (`accumulator` $accumulator^)? attr-dict `:` functional-type(operands, results)
  }];
}

class Tenon_AddProductOp<string mnemonic, string text> : Tenon_InferredOp<mnemonic, [AttrSizedOperandSegments]> {
  let summary = "`beta * input + alpha * (lhs @ rhs)`, for " # text;
  let description = [{
    `input` broadcasts to the product's shape. Where `beta` is 0 it is not read,
    so NaN in it has no effect. The result is rounded once.
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$lhs, Tenon_Tensor:$rhs,
                       Optional<Tenon_Number>:$beta, Optional<Tenon_Number>:$alpha);
  let assemblyFormat = [{
    $input `,` $lhs `,` $rhs (`beta` $beta^)? (`alpha` $alpha^)?
    attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizeMethod = 1;
}

def Tenon_AddmmOp : Tenon_AddProductOp<"addmm", "matrices">;
def Tenon_BaddbmmOp : Tenon_AddProductOp<"baddbmm", "two batches of as many matrices">;

def Tenon_QuantizedMatmulOp : Tenon_InferredOp<"quantized_matmul", [AttrSizedOperandSegments]> {
  let summary = "`input @ dequantize(weight)^T`, for a weight that is quantized in groups";
  let description = [{
    `input` is `[M, G * J]`. `weight` is `[N, G, J]` of i8 or ui8, and `scale` and
    `zero_point` are `[N, G]`. Only M may be dynamic. The result is `[M, N]` of f32.
    With `nibbles`, only the low four bits of a weight count, and they are signed if its
    dtype is.

    A float `input` has the dtype of `scale`, in which `(weight - zero_point) * scale`
    is computed. `zero_point` has that dtype too, or the weight's.

    An `input` of i8 or ui8 may have an `input_zero_point` of its dtype for each row.
    `scale` is then f32, and `zero_point` has the weight's dtype. Each product
    `(input - input_zero_point) * (weight - zero_point)` is exact, and is scaled
    alone or in an exact sum with others of its group.

    ```mlir
    %r = tenon.quantized_matmul %x, %w nibbles scale %s
        : (tensor<1x64xf32>, tensor<96x2x32xi8>, tensor<96x2xf32>) -> tensor<1x96xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$weight, Tenon_Tensor:$scale,
                       Optional<Tenon_Tensor>:$zero_point, Optional<Tenon_Tensor>:$input_zero_point,
                       UnitAttr:$nibbles);
  let assemblyFormat = [{
    $input `,` $weight (`nibbles` $nibbles^)? `scale` $scale (`zero_point` $zero_point^)?
    (`input_zero_point` $input_zero_point^)? attr-dict `:` functional-type(operands, results)
  }];
}

#endif // TENON_DIALECT_PRODUCTOPS_TD
