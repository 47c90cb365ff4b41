#ifndef TENON_DIALECT_SHAPEOPS_TD
#define TENON_DIALECT_SHAPEOPS_TD

include "tenon/Dialect/Base.td"

class Tenon_ResizeOp<string mnemonic> : Tenon_InferredOp<mnemonic> {
  let arguments = (ins Tenon_Tensor:$input, Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes);
  let assemblyFormat = "$input custom<DynamicIndexList>($sizes, $static_sizes)" # unaryTypes;
  let hasFolder = 1;
}

def Tenon_ReshapeOp : Tenon_ResizeOp<"reshape"> {
  let summary = "The same elements, in row-major order, with other sizes";
  let description = [{
    ```mlir
    %r = tenon.reshape %x [%n, 2, 2] : tensor<?x4xf32> -> tensor<?x2x2xf32>
    ```
  }];
}

def Tenon_ExpandOp : Tenon_ResizeOp<"expand"> {
  let summary = "Broadcasts to the given sizes";
}

def Tenon_PermuteOp : Tenon_InferredOp<"permute"> {
  let summary = "Reorders dimensions: dimension `i` of the result is `dims[i]` of the input";
  let arguments = (ins Tenon_Tensor:$input, DenseI64ArrayAttr:$dims);
  let assemblyFormat = "$input $dims" # unaryTypes;
  let hasFolder = 1;
}

def Tenon_FlipOp : Tenon_InferredOp<"flip"> {
  let summary = "Reverses the order of elements along `dims`";
  let arguments = (ins Tenon_Tensor:$input, DenseI64ArrayAttr:$dims);
  let assemblyFormat = "$input $dims" # unaryTypes;
}

class Tenon_SlicingOp<string mnemonic, dag tensors> : Tenon_InferredOp<mnemonic> {
  let arguments = !con(tensors, (ins I64Attr:$dim, Variadic<Index>:$bounds,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<2>]>:$static_bounds,
      DefaultValuedOptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>, "1">:$step));
  string range = " `dim` $dim custom<DynamicIndexList>($bounds, $static_bounds) (`step` $step^)? ";
}

def Tenon_SliceOp : Tenon_SlicingOp<"slice", (ins Tenon_Tensor:$input)> {
  let summary = "`input[start:end:step]` along one dimension";
  let description = [{
    As in Python, a negative bound counts from the end, and bounds are clamped.

    ```mlir
    %r = tenon.slice %x dim 1 [1, -1] step 2 : tensor<3x8xf32> -> tensor<3x3xf32>
    ```
  }];
  let assemblyFormat = "$input" # range # unaryTypes;
  let hasFolder = 1;
}

def Tenon_SliceScatterOp : Tenon_SlicingOp<"slice_scatter", (ins Tenon_Tensor:$input, Tenon_Tensor:$source)> {
  let summary = "`input`, with `source` in place of a slice that has its shape and dtype";
  let assemblyFormat = "$input `,` $source" # range #
      "attr-dict `:` `(` type($input) `,` type($source) `)` `->` type($result)";
}

def Tenon_ConcatOp : Tenon_InferredOp<"concat"> {
  let summary = "Joins tensors along a dimension";
  let description = "The inputs promote, and agree in every other size.";
  let arguments = (ins Variadic<Tenon_Tensor>:$inputs, I64Attr:$dim);
  let assemblyFormat = "$inputs `dim` $dim attr-dict `:` functional-type(operands, results)";
}

def Tenon_PadOp : Tenon_InferredOp<"pad", [AttrSizedOperandSegments]> {
  let summary = "Surrounds a tensor with a number";
  let description = [{
    `low` and `high` have an amount for each dimension. A negative one crops.

    ```mlir
    %r = tenon.pad %x, %zero low [0, 1] high [0, 2] : (tensor<3x4xf32>, f64) -> tensor<3x7xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Number:$value, Variadic<Index>:$low,
      Variadic<Index>:$high, DenseI64ArrayAttr:$static_low, DenseI64ArrayAttr:$static_high);
  let assemblyFormat = [{
    $input `,` $value `low` custom<DynamicIndexList>($low, $static_low)
    `high` custom<DynamicIndexList>($high, $static_high)
    attr-dict `:` `(` type($input) `,` type($value) `)` `->` type($result)
  }];
}

def Tenon_AsStridedOp : Tenon_InferredOp<"as_strided", [AttrSizedOperandSegments]> {
  let summary = "A strided window on the row-major elements of `input`";
  let description = [{
    Values have no storage, so an importer first permutes the input into the
    order that its traced strides give. A window that leaves the input raises.
  }];
  let arguments = (ins Tenon_Tensor:$input, Variadic<Index>:$sizes, Variadic<Index>:$strides,
      Variadic<Index>:$offset, DenseI64ArrayAttr:$static_sizes, DenseI64ArrayAttr:$static_strides,
      ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<1>]>:$static_offset);
  let assemblyFormat = [{
    $input custom<DynamicIndexList>($sizes, $static_sizes)
    `strides` custom<DynamicIndexList>($strides, $static_strides)
    `offset` custom<DynamicIndexList>($offset, $static_offset)
  }] # unaryTypes;
}

#endif // TENON_DIALECT_SHAPEOPS_TD
