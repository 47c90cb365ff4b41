#ifndef TENON_DIALECT_STRUCTURED_OPS_TD
#define TENON_DIALECT_STRUCTURED_OPS_TD

include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Structured_Dialect : Dialect {
  let name = "structured";
  let cppNamespace = "::tenon::structured";
  let summary = "The ops on tensors that linalg cannot express";
  let description = [{
    These stand beside linalg until a target schedules them. For a target that
    has no schedule, `--tenon-expand-structured` rewrites each in upstream's
    dialects. Element types are those of linalg: signless integers and floats.

    Each op states its `sizes`, so that no pass has to ask a tensor for them. The
    run-time checks on sizes and indices come before the op, which cannot fail.
  }];
}

def Structured_Tensor : RankedTensorOf<[AnySignlessInteger, AnyFloat]>;
def Structured_FloatTensor : RankedTensorOf<[AnyFloat]>;

class Structured_Op<string mnemonic, list<Trait> traits = []>
    : Op<Structured_Dialect, mnemonic, traits # [Pure]> {
  dag sizes = (ins Variadic<Index>:$dynamic_sizes, DenseI64ArrayAttr:$static_sizes);
  string sizesFormat = " `sizes` custom<DynamicIndexList>($dynamic_sizes, $static_sizes) ";
  let results = (outs Structured_Tensor:$result);
  code methods = [{
    ::llvm::SmallVector<::mlir::OpFoldResult> getSizes() {
      return getMixedValues(getStaticSizes(), getDynamicSizes(), getContext());
    }
  }];
  let extraClassDeclaration = methods;
  let hasVerifier = 1;
}

def Structured_ScanOp : Structured_Op<"scan", [AllTypesMatch<["input", "result"]>]> {
  let summary = "An inclusive scan along one dimension";
  let description = [{
    The accumulator starts at `identity`, and the region combines it with each
    element in turn. A float accumulator may be wider than the elements, which
    are extended to it, and each result is then rounded back.

    ```mlir
    %0 = structured.scan %x sizes [%n, 8] dim 1 identity(0.0 : f64) {
    ^bb0(%sum: f64, %element: f64):
      %1 = arith.addf %sum, %element : f64
      structured.yield %1 : f64
    } : tensor<?x8xf32>
    ```
  }];
  let arguments = !con((ins Structured_Tensor:$input), sizes,
                       (ins I64Attr:$dim, TypedAttrInterface:$identity));
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = "$input" # sizesFormat # [{
    `dim` $dim `identity` `(` $identity `)` attr-dict-with-keyword $combiner `:` type($result)
  }];
}

def Structured_ScatterOp : Structured_Op<"scatter", [
    AllTypesMatch<["dest", "result"]>, AttrSizedOperandSegments]> {
  let summary = "`dest` with the elements that `indices` address updated";
  let description = [{
    At each point within `sizes`, `index_map` gives the element to read from each
    of `indices`. `dest_map` takes those as its symbols, and gives the element of
    `dest`, which must exist. The region combines that element with the one that
    `updates` has at the point.

    Updates of one element happen in any order, or in row-major order if the op
    is `ordered`.

    ```mlir
    %0 = structured.scatter %rows into %table[%ids] sizes [4, 8]
        index_map affine_map<(i, j) -> (i)> dest_map affine_map<(i, j)[id] -> (id, j)> {
    ^bb0(%old: f32, %update: f32):
      structured.yield %update : f32
    } : tensor<4x8xf32> into tensor<100x8xf32>[tensor<4xi64>]
    ```
  }];
  let arguments = !con(
    (ins Structured_Tensor:$updates, Structured_Tensor:$dest, Variadic<RankedTensorOf<[I64]>>:$indices),
    sizes, (ins AffineMapAttr:$index_map, AffineMapAttr:$dest_map, UnitAttr:$ordered));
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = "$updates `into` $dest `[` $indices `]`" # sizesFormat # [{
    `index_map` $index_map `dest_map` $dest_map (`ordered` $ordered^)? attr-dict-with-keyword
    $combiner `:` type($updates) `into` type($result) `[` type($indices) `]`
  }];
}

def Structured_ArgsortOp : Structured_Op<"argsort"> {
  let summary = "The positions that put signed integer keys in stable, rising order along one dimension";
  let description = "Floats, unsigned integers and a falling order are first mapped to such keys.";
  let arguments = !con((ins RankedTensorOf<[I32, I64]>:$input), sizes, (ins I64Attr:$dim));
  let results = (outs RankedTensorOf<[I64]>:$result);
  let assemblyFormat = "$input" # sizesFormat # [{
    `dim` $dim attr-dict `:` type($input) `->` type($result)
  }];
}

def Structured_AttentionOp : Structured_Op<"attention", [
    AllElementTypesMatch<["query", "key", "value"]>, AttrSizedOperandSegments]> {
  let summary = "`softmax(scale * query @ key^T + mask) @ value`";
  let description = [{
    `sizes` are `[batch..., L, S, E, V]`, for a query of `[..., L, E]`, a key of
    `[..., S, E]`, a value of `[..., S, V]` and a mask of `[..., L, S]`. An operand
    broadcasts along the batch dimensions that it lacks or has with static size 1,
    and the mask along L and S too. The scale, the mask and the result have the type that the op
    computes in, which is at least as wide as the query's.

    `causal` hides the keys after a query's own position. A query with every key
    hidden gives zeros.
  }];
  let arguments = !con(
    (ins Structured_FloatTensor:$query, Structured_FloatTensor:$key, Structured_FloatTensor:$value,
         Optional<Structured_FloatTensor>:$mask, AnyFloat:$scale),
    sizes, (ins UnitAttr:$causal));
  let results = (outs Structured_FloatTensor:$result);
  let assemblyFormat = "$query `,` $key `,` $value (`mask` $mask^)? `scale` $scale" # sizesFormat # [{
    (`causal` $causal^)? attr-dict `:` type($query) `,` type($key) `,` type($value)
    (`mask` type($mask)^)? `scale` type($scale) `->` type($result)
  }];
  let extraClassDeclaration = methods # [{
    /// Whether its types are those of a `kernel.attention`.
    bool hasKernelForm() {
      ::mlir::Type type = getScale().getType();
      ::mlir::Type element = ::llvm::cast<::mlir::ShapedType>(getOperand(0).getType()).getElementType();
      return element.isF16() || element.isBF16() ? type.isF32()
                                                 : element == type && (type.isF32() || type.isF64());
    }
  }];
}

def Structured_AttentionGradOp : Structured_Op<"attention_grad", [
    AllTypesMatch<["query", "query_grad"]>, AllTypesMatch<["key", "key_grad"]>,
    AllTypesMatch<["value", "value_grad"]>, AttrSizedOperandSegments]> {
  let summary = "The gradients of `attention` for its query, its key and its value";
  let description = [{
    `sizes` are `[B, H, G, L, S, E, V]`, for a gradient of `[B, H, G, L, V]`, a query
    of `[B, H, G, L, E]`, a key of `[B, H, S, E]`, a value of `[B, H, S, V]` and a mask
    of `[B, H, G, L, S]`. Nothing broadcasts. The mask has the scale's type. The others
    share that type, or a 16-bit float if the scale is f32.
  }];
  let arguments = !con(
    (ins Structured_FloatTensor:$grad, Structured_FloatTensor:$query, Structured_FloatTensor:$key,
         Structured_FloatTensor:$value, Optional<Structured_FloatTensor>:$mask, AnyTypeOf<[F32, F64]>:$scale),
    sizes, (ins UnitAttr:$causal));
  let results = (outs Structured_FloatTensor:$query_grad, Structured_FloatTensor:$key_grad,
                      Structured_FloatTensor:$value_grad);
  let assemblyFormat = "$grad `,` $query `,` $key `,` $value (`mask` $mask^)? `scale` $scale" # sizesFormat # [{
    (`causal` $causal^)? attr-dict `:` type($grad) `,` type($query) `,` type($key) `,` type($value)
    (`mask` type($mask)^)? `scale` type($scale)
  }];
}

def Structured_QuantizedMatmulOp : Structured_Op<"quantized_matmul", [AttrSizedOperandSegments]> {
  let summary = "`tenon.quantized_matmul` on signless integers";
  let description = [{
    `sizes` are `[M, N, G, J]`. `unsigned_input` and `unsigned_weight` say how to read
    those operands, and a zero point of their type.
  }];
  let arguments = !con(
    (ins Structured_Tensor:$input, RankedTensorOf<[I8]>:$weight, Structured_FloatTensor:$scale,
         Optional<Structured_Tensor>:$zero_point, Optional<RankedTensorOf<[I8]>>:$input_zero_point),
    sizes, (ins UnitAttr:$nibbles, UnitAttr:$unsigned_input, UnitAttr:$unsigned_weight));
  let results = (outs RankedTensorOf<[F32]>:$result);
  let assemblyFormat = [{
    $input `,` $weight `scale` $scale (`zero_point` $zero_point^)? (`input_zero_point` $input_zero_point^)?
  }] # sizesFormat # [{
    attr-dict `:` type($input) `,` type($weight) `scale` type($scale) (`zero_point` type($zero_point)^)?
    (`input_zero_point` type($input_zero_point)^)? `->` type($result)
  }];
}

def Structured_FftOp : Structured_Op<"fft", [AllElementTypesMatch<["input", "roots", "result"]>]> {
  let summary = "The Fourier transform of each row, times `scale`";
  let description = [{
    `sizes` are `[M, N]`, for M rows of N complex numbers, which are `[M, N, 2]`. N is static,
    and has no prime factor above 13. `roots` is `[2, N]`: the real and the imaginary parts of
    `exp(-2 pi i k / N)`.

    With `real`, a row of the signal is 2N real numbers, a row of the spectrum is their first
    N + 1 frequencies, and `roots` is for 2N.
  }];
  let arguments = !con((ins 3DTensorOf<[F32, F64]>:$input, 2DTensorOf<[F32, F64]>:$roots), sizes,
                       (ins F64Attr:$scale, UnitAttr:$inverse, UnitAttr:$real));
  let assemblyFormat = "$input `roots` $roots" # sizesFormat # [{
    (`inverse` $inverse^)? (`real` $real^)? `scale` $scale attr-dict
    `:` type($input) `,` type($roots) `->` type($result)
  }];
  let extraClassDeclaration = methods # "static constexpr int64_t kMaxRadix = 13;";
}

def Structured_MersenneTwisterOp : Structured_Op<"mersenne_twister", [
    AllTypesMatch<["state", "next"]>, AttrSizedOperandSegments]> {
  let summary = "The next outputs of an mt19937, and its state after them";
  let description = [{
    `state` is 624 words, and then how many of those have been used. A greater count is
    taken as 624. The result is a vector of i32.

    With `below`, each element takes two outputs, and is an i8. It is 1 if their low 53 bits
    are less than `below`. The earlier output has the high bits. So dropout stores a byte for
    each element, and not eight.
  }];
  let arguments = !con((ins 1DTensorOf<[I32]>:$state, Optional<I64>:$below), sizes);
  let results = (outs 1DTensorOf<[I32]>:$next, 1DTensorOf<[I8, I32]>:$result);
  let assemblyFormat = "$state (`below` $below^)?" # sizesFormat # [{
    attr-dict `:` type($state) `->` type($result)
  }];
}

def Structured_FactorizeOp : Structured_Op<"factorize", [
    AllTypesMatch<["input", "factors"]>, AllElementTypesMatch<["input", "coefficients"]>]> {
  let summary = "`tenon.cholesky`, `tenon.lu` or `tenon.qr`, as `kind` says";
  let description = [{
    `sizes` are `[B, M, N]`, for B matrices. `coefficients` is `[B, min(M, N)]`: the rows of
    LU's pivots, from 0, or the `tau` of QR. Cholesky leaves those undefined, and the upper
    triangle too. This op has no expansion.
  }];
  let arguments = !con((ins StrAttr:$kind, 3DTensorOf<[F32, F64]>:$input), sizes);
  let results = (outs 3DTensorOf<[F32, F64]>:$factors, 2DTensorOf<[F32, F64]>:$coefficients);
  let assemblyFormat = "$kind $input" # sizesFormat # "attr-dict `:` type($input) `,` type($coefficients)";
}

def Structured_TriangularSolveOp : Structured_Op<"triangular_solve", [
    AllTypesMatch<["rhs", "result"]>, AllElementTypesMatch<["matrix", "rhs"]>]> {
  let summary = "`tenon.triangular_solve`, with one dimension for the batch";
  let description = "`sizes` are those of `rhs`. This op has no expansion.";
  let arguments = !con((ins 3DTensorOf<[F32, F64]>:$matrix, 3DTensorOf<[F32, F64]>:$rhs), sizes,
                       (ins UnitAttr:$upper, UnitAttr:$unit));
  let assemblyFormat = "$matrix `,` $rhs" # sizesFormat # [{
    (`upper` $upper^)? (`unit` $unit^)? attr-dict `:` type($matrix) `,` type($rhs)
  }];
}

def Structured_YieldOp : Op<Structured_Dialect, "yield", [
    Pure, Terminator, ParentOneOf<["ScanOp", "ScatterOp"]>]> {
  let summary = "Gives the combined value";
  let arguments = (ins AnyType:$value);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

#endif // TENON_DIALECT_STRUCTURED_OPS_TD
