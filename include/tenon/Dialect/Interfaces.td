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

#endif // TENON_DIALECT_INTERFACES_TD
