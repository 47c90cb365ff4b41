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

#endif // TENON_DIALECT_PRODUCTOPS_TD
