#ifndef TENON_DIALECT_INTERFACES_TD
#define TENON_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

def Tenon_ElementwiseOpInterface : OpInterface<"ElementwiseOp"> {
  let cppNamespace = "::tenon";
  let description = [{
    An op that broadcasts its operands, promotes them to a common dtype, and
    computes each element of its result from one element of each.
  }];
  let methods = [
    StaticInterfaceMethod<"How the op promotes.", "::tenon::ElementwiseRule", "getRule">,
    InterfaceMethod<"The dtype of a float number, unless it is f32.",
                    "::mlir::TypeAttr", "getDefaultDtypeAttr">,
    InterfaceMethod<"What the op may assume.", "::mlir::arith::FastMathFlags", "getFastmath">,
    InterfaceMethod<"", "void", "setFastmath", (ins "::mlir::arith::FastMathFlags":$flags)>,
  ];
  let extraClassDeclaration = [{
    /// The dtype that the promoted operands are converted to.
    ::mlir::Type getCommonDtype();
    /// The dtype that the operand is converted to before the op reads it.
    ::mlir::Type getOperandDtype(unsigned index);
  }];
}

def Tenon_DeviceRuleOpInterface : OpInterface<"DeviceRuleOp"> {
  let cppNamespace = "::tenon";
  let description = [{
    An op that says where its results are. `inferDevice` applies the rule. An op
    of another dialect has that of an op whose tensors all have the role `Joins`.
  }];
  let methods = [
    InterfaceMethod<[{
      The device that the op states, which wins over its operands'. It is null if
      it is known only at run time.
    }], "std::optional<::tenon::DeviceAttr>", "getStatedDevice">,
    StaticInterfaceMethod<"The role of a tensor operand.", "::tenon::DeviceRole", "getDeviceRole",
                          (ins "unsigned":$operand)>,
  ];
}

#endif // TENON_DIALECT_INTERFACES_TD
