#ifndef TENON_DIALECT_INDEXINGOPS_TD
#define TENON_DIALECT_INDEXINGOPS_TD

include "tenon/Dialect/Base.td"

// Indices are i32 or i64, and one that is out of range raises.
class Tenon_IndexingOp<string mnemonic, string syntax> : Tenon_InferredOp<mnemonic, [Tenon_MayRaise]> {
  let assemblyFormat = syntax # " attr-dict `:` functional-type(operands, results)";
}

def Tenon_GatherOp : Tenon_IndexingOp<"gather", "$input `,` $index `dim` $dim"> {
  let summary = "`result[i][j] = input[i][index[i][j]]`, for `dim` 1";
  let description = [{
    `index` has the input's rank, and outside `dim` no greater sizes. A negative
    index raises.
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$index, I64Attr:$dim);
}

def Tenon_ScatterOp : Tenon_IndexingOp<"scatter",
    "$input `,` $index `,` $source `dim` $dim (`accumulate` $accumulate^)? (`reduce` $reduce^)?"> {
  let summary = "`input`, with `result[i][index[i][j]] = source[i][j]`, for `dim` 1";
  let description = [{
    `index` is as for `gather`, and has no greater sizes than `source`. Elements
    are written in row-major order; `accumulate` adds them instead, and `reduce`
    combines them as `"prod"`, `"amax"` or `"amin"` does.
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$index, Tenon_Tensor:$source,
                       I64Attr:$dim, UnitAttr:$accumulate, OptionalAttr<StrAttr>:$reduce);
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "::mlir::Value":$index, "::mlir::Value":$source,
                                 "uint64_t":$dim, CArg<"bool", "false">:$accumulate), [{
    build($_builder, $_state, input, index, source, dim, accumulate, ::mlir::StringAttr());
  }]>];
  let useCustomPropertiesEncoding = 1;
}

def Tenon_IndexSelectOp : Tenon_IndexingOp<"index_select", "$input `,` $index `dim` $dim"> {
  let summary = "Picks whole slices along `dim`, as an embedding does";
  let description = "The dimensions of `index` replace `dim`. A negative index raises.";
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$index, I64Attr:$dim);
}

def Tenon_IndexOp : Tenon_IndexingOp<"index", "$input `[` $indices `]` `dims` $dims"> {
  let summary = "NumPy's advanced indexing";
  let description = [{
    `indices` broadcast together and address `dims`, which rise. Their common
    shape replaces those dimensions if they are adjacent, and else comes first.
    A negative index counts from the end.

    ```mlir
    // x[:, i]
    %r = tenon.index %x[%i] dims [1] : (tensor<3x8xf32>, tensor<5xi64>) -> tensor<3x5xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$input, Variadic<Tenon_Tensor>:$indices, DenseI64ArrayAttr:$dims);
  let deviceRoles = ["Anchors", "Addresses"];
}

def Tenon_IndexPutOp : Tenon_IndexingOp<"index_put",
    "$input `,` $source `[` $indices `]` `dims` $dims (`accumulate` $accumulate^)?"> {
  let summary = "`input`, with `source` in the places that `index` would read";
  let description = [{
    `source` broadcasts to the shape that `index` would give. Elements are
    written in row-major order; `accumulate` adds them instead.
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$source, Variadic<Tenon_Tensor>:$indices,
                       DenseI64ArrayAttr:$dims, UnitAttr:$accumulate);
  let deviceRoles = ["Anchors", "Joins", "Addresses"];
}

#endif // TENON_DIALECT_INDEXINGOPS_TD
