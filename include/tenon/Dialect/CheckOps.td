#ifndef TENON_DIALECT_CHECKOPS_TD
#define TENON_DIALECT_CHECKOPS_TD

include "tenon/Dialect/Base.td"

def Tenon_CheckOp : Op<Tenon_Dialect, "check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fails the call unless `holds` is true";
  let description = [{
    A `cf.assert` that also reports an error code and up to two values. `kind`
    is `"index"`, `"size"`, `"division"`, `"matrix"` or `"value"`. The error is `message`,
    followed by `detail` with each `{}` replaced by the next of `values`.

    `equates` states that its two `values` are equal sizes once the check has
    passed, so that fusion may take either for the other.

    ```mlir
    tenon.check %ok, "size", "the batch is too large" detail "{} > {}"(%rows, %limit)
    tenon.check %same, "size", "the rows differ" detail "{} and {}"(%m, %n) equates
    ```
  }];
  let arguments = (ins I1:$holds, StrAttr:$kind, StrAttr:$message,
                       DefaultValuedOptionalAttr<StrAttr, "\"\"">:$detail, Variadic<Index>:$values,
                       UnitAttr:$equates);
  let assemblyFormat = [{
    $holds `,` $kind `,` $message (`detail` $detail^)? (`(` $values^ `)`)?
    (`equates` $equates^)? attr-dict
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

#endif // TENON_DIALECT_CHECKOPS_TD
