// Factorizations and solves, for each matrix of a batch, in f32 or f64. They
// follow LAPACK's conventions, and only the CPU and the interpreter have them.

#ifndef TENON_DIALECT_MATRIXOPS_TD
#define TENON_DIALECT_MATRIXOPS_TD

include "tenon/Dialect/Base.td"

class Tenon_FactorizationOp<string mnemonic, dag outs_> : Tenon_InferredOp<mnemonic> {
  let arguments = (ins Tenon_Tensor:$input);
  let results = !con((outs Tenon_Tensor:$factors), outs_);
  let assemblyFormat = "$input attr-dict `:` functional-type(operands, results)";
}

def Tenon_CholeskyOp : Tenon_FactorizationOp<"cholesky", (outs Tenon_Tensor:$info)> {
  let summary = "The lower triangular `L` with `L @ L^T = input`, as `torch.linalg.cholesky_ex`";
  let description = [{
    It reads only the lower triangle. `info` is an i32 for each matrix: 0, or the order of the
    first leading minor that is not positive. `L` is unspecified from that column on.

    ```mlir
    %l, %info = tenon.cholesky %a : (tensor<?x8x8xf32>) -> (tensor<?x8x8xf32>, tensor<?xi32>)
    ```
  }];
}

def Tenon_LuOp : Tenon_FactorizationOp<"lu", (outs Tenon_Tensor:$pivots, Tenon_Tensor:$info)> {
  let summary = "LU factorization with partial pivoting, as `torch.linalg.lu_factor_ex`";
  let description = [{
    `factors` has U on and above the diagonal, and below it L, whose diagonal is 1. Step `k`
    swapped the rows `k` and `pivots[k] - 1`. `info` is 0, or the place from 1 of the first zero
    on U's diagonal. Both are i32. A matrix has at most 2^24 rows.
  }];
}

def Tenon_QrOp : Tenon_FactorizationOp<"qr", (outs Tenon_Tensor:$tau)> {
  let summary = "QR factorization by Householder reflections, as `torch.geqrf`";
  let description = [{
    `factors` has R on and above the diagonal. Q is the product of `I - tau[k] * v @ v^T`, where
    `v` is 1 at row `k`, and column `k` of `factors` below that.
  }];
}

def Tenon_TriangularSolveOp : Tenon_InferredOp<"triangular_solve"> {
  let summary = "The `X` with `matrix @ X = rhs`, for a triangular `matrix`";
  let description = [{
    It reads only the lower triangle, or with `upper` that one. With `unit` it takes the
    diagonal for 1. The two batches have one shape.

    ```mlir
    %x = tenon.triangular_solve %u, %b upper : (tensor<8x8xf32>, tensor<8x3xf32>) -> tensor<8x3xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$matrix, Tenon_Tensor:$rhs, UnitAttr:$upper, UnitAttr:$unit);
  let assemblyFormat = [{
    $matrix `,` $rhs (`upper` $upper^)? (`unit` $unit^)? attr-dict `:` functional-type(operands, results)
  }];
}

def Tenon_SwapRowsOp : Tenon_InferredOp<"swap_rows", [Tenon_MayRaise]> {
  let summary = "`input` after the swaps of rows that the `pivots` of `lu` list";
  let description = [{
    The two batches have one shape, and `input` may have any real dtype. A pivot raises
    unless it is from 1 to the number of rows.
  }];
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$pivots);
  let assemblyFormat = "$input `,` $pivots attr-dict `:` functional-type(operands, results)";
}

#endif // TENON_DIALECT_MATRIXOPS_TD
