#ifndef TENON_DIALECT_FACTORYOPS_TD
#define TENON_DIALECT_FACTORYOPS_TD

include "tenon/Dialect/Attributes.td"

def Tenon_ConstantOp : Tenon_Op<"constant", [ConstantLike, AllTypesMatch<["value", "result"]>]> {
  let summary = "A constant tensor";
  let description = [{
    Constant numbers are `arith.constant` and `complex.constant`.

    ```mlir
    %c = tenon.constant dense<[1.0, 2.0]> : tensor<2xf32>
    ```
  }];
  let arguments = (ins ElementsAttr:$value, OptionalAttr<Tenon_DeviceAttr>:$device);
  let assemblyFormat = "(`on` ` ` `` $device^)? attr-dict $value";
  let builders = [OpBuilder<(ins "::mlir::ElementsAttr":$value), [{
    build($_builder, $_state, value.getType(), value, DeviceAttr());
  }]>];
  let statedDevice = ownDevice;
  let hasVerifier = 0;
  let hasFolder = 1;
}

class Tenon_FactoryOp<string mnemonic, dag ins_, string syntax> : Tenon_Op<mnemonic> {
  let arguments = !con(ins_, (ins Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes,
                                  OptionalAttr<Tenon_DeviceAttr>:$device));
  let statedDevice = ownDevice;
  let assemblyFormat = "custom<DynamicIndexList>($sizes, $static_sizes) " # syntax;
}

def Tenon_FullOp : Tenon_FactoryOp<"full", (ins Tenon_Number:$value),
    "`,` $value (`on` ` ` `` $device^)? attr-dict `:` type($value) `->` type($result)"> {
  let summary = "A tensor filled with a number";
  let description = [{
    A number that the dtype cannot hold raises.

    ```mlir
    %z = tenon.full [%n, 4], %zero : i64 -> tensor<?x4xf32>
    ```
  }];
  let hasFolder = 1;
}

def Tenon_IotaOp : Tenon_FactoryOp<"iota", (ins), "(`on` ` ` `` $device^)? attr-dict `:` type($result)"> {
  let summary = "0, 1, 2 and so on, in row-major order";
  let description = [{
    The dtype is i64. `arange` is this op, scaled, shifted and cast.

    ```mlir
    %i = tenon.iota [%n] : tensor<?xi64>
    ```
  }];
}

#endif // TENON_DIALECT_FACTORYOPS_TD
