// Transfers, and the ops that borrow a shape or a dtype from another tensor.

#ifndef TENON_DIALECT_DEVICEOPS_TD
#define TENON_DIALECT_DEVICEOPS_TD

include "tenon/Dialect/Attributes.td"

def Tenon_ToDeviceOp : Tenon_InferredOp<"to_device", [AttrSizedOperandSegments]> {
  let summary = "The same tensor on another device";
  let description = [{
    The device is either stated, or that of the tensor `like`. With an `index`,
    a stated device type has its index only at run time. PyTorch's `cpu()` and
    `cuda()` are this op.

    ```mlir
    %y = tenon.to_device %x to <cuda:0> : tensor<4xf32> -> tensor<4xf32>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$input, Optional<Tenon_Tensor>:$like, Optional<I64>:$index,
                       OptionalAttr<Tenon_DeviceAttr>:$device);
  let assemblyFormat = [{
    $input (`to` ` ` `` $device^)? (`index` $index^)? (`like` `(` $like^ `:` type($like) `)`)?
  }] # unaryTypes;
  let builders = [OpBuilder<(ins "::mlir::Value":$input, "DeviceAttr":$device), [{
    build($_builder, $_state, input.getType(), input, {}, {}, device);
  }]>];
  let deviceRoles = ["Ignored", "Anchors"];
  let statedDevice = "getLike() ? std::nullopt : std::optional(getIndex() ? DeviceAttr() : getDeviceAttr())";
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

class Tenon_BorrowingOp<string mnemonic, string text> : Tenon_InferredOp<mnemonic> {
  let summary = text;
  let arguments = (ins Tenon_Tensor:$input, Tenon_Tensor:$other);
  let assemblyFormat = "$input `,` $other attr-dict `:` functional-type(operands, results)";
  let deviceRoles = ["Anchors", "Ignored"];
}

let inference = "return inference.reshape(op.getInput(), getShapeOf(op.getOther().getType()));" in {
def Tenon_ReshapeAsOp : Tenon_BorrowingOp<"reshape_as", "`reshape` to the shape of `other`, wherever that is">;
def Tenon_ViewAsOp : Tenon_BorrowingOp<"view_as", "`reshape_as`, since values have no storage to share">;
}
def Tenon_ExpandAsOp : Tenon_BorrowingOp<"expand_as", "`expand` to the shape of `other`, wherever that is"> {
  let inference = "return inference.expand(op.getInput(), getShapeOf(op.getOther().getType()));";
}
def Tenon_TypeAsOp : Tenon_BorrowingOp<"type_as", "`input` with the dtype and on the device of `other`"> {
  let deviceRoles = ["Ignored", "Anchors"];
  let inference = "return inference.yield(getShapeOf(op.getInput().getType()), getDtype(op.getOther()));";
}

def Tenon_FullLikeOp : Tenon_Op<"full_like"> {
  let summary = "`full`, with the shape of `input`, and on its device unless one is stated";
  let arguments = (ins Tenon_Tensor:$input, Tenon_Number:$value, OptionalAttr<Tenon_DeviceAttr>:$device);
  let assemblyFormat = [{
    $input `,` $value (`on` ` ` `` $device^)? attr-dict `:` functional-type(operands, results)
  }];
  let deviceRoles = ["Anchors"];
  let statedDevice = ownDevice;
}

#endif // TENON_DIALECT_DEVICEOPS_TD
