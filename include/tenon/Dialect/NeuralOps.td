// The layers of neural networks. Each computes in f32 where its operands are
// 16-bit floats, and rounds once.

#ifndef TENON_DIALECT_NEURALOPS_TD
#define TENON_DIALECT_NEURALOPS_TD

include "tenon/Dialect/ReductionOps.td"

def Tenon_ConvolutionOp : Tenon_InferredOp<"convolution"> {
  let summary = "Convolution over any number of spatial dimensions";
  let description = [{
    `input` is `[batch, channels, spatial...]`, `weight` is
    `[features, channels / groups, window...]` and `bias` is `[features]`.

    ```mlir
    %r = tenon.convolution %x, %w stride [1, 1] padding [1, 1] dilation [1, 1]
        : (tensor<1x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x8x8xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$weight, Optional<Tenon_Tensor>:$bias,
      DenseI64ArrayAttr:$stride, DenseI64ArrayAttr:$padding, DenseI64ArrayAttr:$dilation,
      DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$groups);
  let assemblyFormat = [{
    $input `,` $weight (`bias` $bias^)? `stride` $stride `padding` $padding `dilation` $dilation
    (`groups` $groups^)? attr-dict `:` functional-type(operands, results)
  }];
}

class Tenon_PoolOp<string mnemonic, dag options> : Tenon_InferredOp<mnemonic> {
  let arguments = !con((ins Tenon_Tensor:$input, DenseI64ArrayAttr:$window, DenseI64ArrayAttr:$stride,
                            DenseI64ArrayAttr:$padding, UnitAttr:$ceil_mode), options);
  string geometry = "$input `window` $window `stride` $stride `padding` $padding ";
}

def Tenon_MaxPoolOp : Tenon_PoolOp<"max_pool", (ins DenseI64ArrayAttr:$dilation)> {
  let summary = "The greatest element of each window on the last dimensions";
  let description = [{
    `indices` holds its row-major position among those dimensions: that of the
    window's last NaN, or else of its first greatest element.
  }];
  let results = (outs Tenon_Tensor:$result, Tenon_Tensor:$indices);
  let assemblyFormat = geometry # [{
    `dilation` $dilation (`ceil_mode` $ceil_mode^)? attr-dict `:` custom<InputType>(type($input)) `->` type(results)
  }];
}

def Tenon_AvgPoolOp : Tenon_PoolOp<"avg_pool", (ins UnitAttr:$exclude_padding)> {
  let summary = "The mean of each window on the last dimensions";
  let description = "Padding counts toward the divisor, unless `exclude_padding` is set.";
  let assemblyFormat = geometry # [{
    (`ceil_mode` $ceil_mode^)? (`exclude_padding` $exclude_padding^)?
  }] # unaryTypes;
}

def Tenon_GeluOp : Tenon_InferredOp<"gelu"> {
  let summary = "Gaussian error linear unit, exact or in its `tanh` form";
  let arguments = (ins Tenon_Tensor:$input, UnitAttr:$tanh);
  let assemblyFormat = "$input (`tanh` $tanh^)?" # unaryTypes;
}

def Tenon_SoftmaxOp : Tenon_AlongOp<"softmax", "`exp(input)`, scaled to sum to 1 along `dim`", "Default", "Float">;
def Tenon_LogSoftmaxOp : Tenon_AlongOp<"log_softmax", "Logarithm of `softmax`", "Default", "Float">;

def Tenon_LayerNormOp : Tenon_InferredOp<"layer_norm", [AttrSizedOperandSegments]> {
  let summary = "Normalizes the dimensions from `dim` on to mean 0 and variance 1";
  let description = [{
    `weight` and `bias` have the shape of those dimensions, and the input's dtype
    or the one that it computes in.
  }];
  let arguments = (ins Tenon_Tensor:$input, Optional<Tenon_Tensor>:$weight, Optional<Tenon_Tensor>:$bias,
                       I64Attr:$dim, DefaultValuedOptionalAttr<F64Attr, "1e-5">:$eps);
  let assemblyFormat = [{
    $input (`weight` $weight^)? (`bias` $bias^)? `dim` $dim
    attr-dict `:` functional-type(operands, results)
  }];
}

def Tenon_AttentionOp : Tenon_InferredOp<"attention"> {
  let summary = "`softmax(scale * query @ key^T + mask) @ value`";
  let description = [{
    `query` is `[..., L, E]`, `key` is `[..., S, E]` and `value` is `[..., S, V]`;
    leading dimensions broadcast. `scale` defaults to `1 / sqrt(E)`. `mask`
    broadcasts to `[..., L, S]`: a float one is added, and a bool one is false
    where a key is hidden. `causal` hides the keys after a query's own position.
    A query with every key hidden gives zeros.
  }];
  let arguments = (ins Tenon_Tensor:$query, Tenon_Tensor:$key, Tenon_Tensor:$value,
                       Optional<Tenon_Tensor>:$mask, UnitAttr:$causal, OptionalAttr<F64Attr>:$scale);
  let assemblyFormat = [{
    $query `,` $key `,` $value (`mask` $mask^)? (`causal` $causal^)?
    attr-dict `:` functional-type(operands, results)
  }];
  let hasCanonicalizeMethod = 1;
}

def Tenon_AttentionGradOp : Tenon_InferredOp<"attention_grad"> {
  let summary = "The gradients of `attention` for its query, its key and its value";
  let description = [{
    `query` is `[B, H * G, L, E]`, `key` is `[B, H, S, E]`, `value` is `[B, H, S, V]`
    and `grad`, the gradient of the result, is `[B, H * G, L, V]`. Each `G` adjacent
    heads of the query share a head of the key and the value. The other operands and
    the attributes are as for `attention`, whose weights are computed again.
  }];
  let arguments = (ins Tenon_Tensor:$grad, Tenon_Tensor:$query, Tenon_Tensor:$key, Tenon_Tensor:$value,
                       Optional<Tenon_Tensor>:$mask, UnitAttr:$causal, OptionalAttr<F64Attr>:$scale);
  let results = (outs Tenon_Tensor:$query_grad, Tenon_Tensor:$key_grad, Tenon_Tensor:$value_grad);
  let assemblyFormat = [{
    $grad `,` $query `,` $key `,` $value (`mask` $mask^)? (`causal` $causal^)?
    attr-dict `:` functional-type(operands, results)
  }];
}

#endif // TENON_DIALECT_NEURALOPS_TD
