#ifndef TENON_DIALECT_ELEMENTWISEOPS_TD
#define TENON_DIALECT_ELEMENTWISEOPS_TD

include "mlir/Dialect/Arith/IR/ArithBase.td"
include "tenon/Dialect/Base.td"

// The result is the same whether a zero operand is +0.0 or -0.0.
def Tenon_IgnoresZeroSign : NativeOpTrait<"IgnoresZeroSign"> { let cppNamespace = "::tenon"; }
// No element of a real result is -0.0.
def Tenon_NeverNegativeZero : NativeOpTrait<"NeverNegativeZero"> { let cppNamespace = "::tenon"; }

// `kind` is a PromotionKind, and `domain` the Domain of the common dtype.
class Tenon_ElementwiseOp<string mnemonic, string text, string kind, string domain,
                          dag ins_, string syntax, list<Trait> traits>
    : Tenon_InferredOp<mnemonic, traits # [Tenon_ElementwiseOpInterface]> {
  let summary = text;
  string details = "";
  let description = details # "\n\nPromotion kind: `" # kind # "`. Domain: `" # domain # "`.";
  let arguments = !con(ins_, (ins
      OptionalAttr<Tenon_FloatDtypeAttr>:$default_dtype,
      DefaultValuedOptionalAttr<Arith_FastMathAttr, "::mlir::arith::FastMathFlags::none">:$fastmath));
  string types = "functional-type(operands, results)";
  let assemblyFormat = syntax # " (`fastmath` `` $fastmath^)? attr-dict `:` " # types;
  // The operands that promote, as further fields of ElementwiseRule.
  string promoted = "";
  let declarations = "static ElementwiseRule getRule() { return {PromotionKind::" # kind #
      ", Domain::" # domain # promoted # "}; }";
  // What the op requires beyond its rule: an expression of type LogicalResult.
  code constraint = "::llvm::success()";
  let inference = [{
    if (failed(inference.elementwise(getRule(), op.getOperands(), op.getDefaultDtypeAttr())))
      return ::llvm::failure();
    return }] # constraint # ";";
}

class Tenon_UnaryOp<string mnemonic, string text, string kind, string domain, list<Trait> traits = []>
    : Tenon_ElementwiseOp<mnemonic, text, kind, domain, (ins Tenon_Operand:$input), "$input", traits> {
  let types = "custom<ElementwiseTypes>(type($input), type($result))";
}

class Tenon_BinaryOp<string mnemonic, string text, string kind, string domain, list<Trait> traits = []>
    : Tenon_ElementwiseOp<mnemonic, text, kind, domain,
                          (ins Tenon_Operand:$lhs, Tenon_Operand:$rhs), "$lhs `,` $rhs", traits>;

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

class Tenon_AdditiveOp<string mnemonic, string text, string domain>
    : Tenon_ElementwiseOp<mnemonic, text, "Default", domain,
          (ins Tenon_Operand:$lhs, Tenon_Operand:$rhs, Optional<Tenon_Number>:$alpha),
          "$lhs `,` $rhs (`alpha` $alpha^)?", []> {
  let details = [{
    `alpha` takes no part in promotion, and its category may not be above the
    result's. It is rounded to the result's dtype, and the product is not.

    ```mlir
    %r = tenon.}] # mnemonic # [{ %x, %y alpha %two : (tensor<4xf32>, tensor<4xui8>, i64) -> tensor<4xf32>
    ```}];
  let promoted = ", /*first=*/0, /*count=*/2";
  let constraint = "inference.checkAlpha(op.getAlpha())";
  let hasCanonicalizer = 1;
  let hasFolder = 1;
}

def Tenon_AddOp : Tenon_AdditiveOp<"add", "`lhs + alpha * rhs`", "Any">;
def Tenon_SubOp : Tenon_AdditiveOp<"sub", "`lhs - alpha * rhs`", "NoBoolOperand">;

// A right operand of one element is not rounded to a 16-bit float first, so
// these ops do not commute.
class Tenon_ScalingOp<string mnemonic, string text, string kind, string domain, list<Trait> traits = []>
    : Tenon_BinaryOp<mnemonic, text, kind, domain, traits> {
  let details = "A `rhs` of one element is read in f32 where the result is a 16-bit float.";
  let promoted = ", /*first=*/0, /*count=*/2, /*preciseScale=*/true";
}

let hasCanonicalizer = 1, hasFolder = 1 in {
def Tenon_MulOp : Tenon_ScalingOp<"mul", "Product", "Default", "Any">;
def Tenon_DivOp : Tenon_ScalingOp<"div", "True division", "IntToFloat", "Any">;
}
def Tenon_FloorDivOp : Tenon_ScalingOp<"floor_div",
    "Quotient rounded down, as in Python; an integer divisor of 0 raises", "Default", "Real", [Tenon_MayRaise]>;
def Tenon_TruncDivOp : Tenon_ScalingOp<"trunc_div",
    "Quotient rounded toward 0; an integer divisor of 0 raises", "Default", "Real", [Tenon_MayRaise]>;
def Tenon_RemainderOp : Tenon_BinaryOp<"remainder",
    "Remainder with the sign of `rhs`; an integer divisor of 0 raises", "Default", "Real", [Tenon_MayRaise]>;
def Tenon_FmodOp : Tenon_BinaryOp<"fmod",
    "Remainder with the sign of `lhs`; an integer divisor of 0 raises", "Default", "Real", [Tenon_MayRaise]>;
def Tenon_PowOp : Tenon_BinaryOp<"pow",
    "Power; an integer to the power of a negative number raises", "Default", "Any">;
def Tenon_MaximumOp : Tenon_BinaryOp<"maximum", "The greater operand, or NaN", "Default", "Ordered">;
def Tenon_MinimumOp : Tenon_BinaryOp<"minimum", "The lesser operand, or NaN", "Default", "Ordered">;
def Tenon_CopysignOp : Tenon_BinaryOp<"copysign", "`lhs` with the sign of `rhs`", "IntToFloat", "Ordered">;
def Tenon_Atan2Op : Tenon_BinaryOp<"atan2", "The angle of the point (`rhs`, `lhs`)", "IntToFloat", "Ordered">;

class Tenon_FusedAddOp<string mnemonic, string text, string domain>
    : Tenon_ElementwiseOp<mnemonic, text, "Default", domain,
          (ins Tenon_Tensor:$input, Tenon_Tensor:$lhs, Tenon_Tensor:$rhs, Optional<Tenon_Number>:$value),
          "$input `,` $lhs `,` $rhs (`value` $value^)?", []> {
  let details = "`value` takes no part in promotion. The result is rounded once.";
  let promoted = ", /*first=*/0, /*count=*/3";
  let constraint = [{inference.checkScale("value", op.getValue())}];
  let hasCanonicalizeMethod = 1;
}

def Tenon_AddcmulOp : Tenon_FusedAddOp<"addcmul", "`input + value * lhs * rhs`", "Numeric">;
def Tenon_AddcdivOp : Tenon_FusedAddOp<"addcdiv", "`input + value * lhs / rhs`", "Inexact">;

let hasFolder = 1 in
def Tenon_NegOp : Tenon_UnaryOp<"neg", "Negation", "Default", "Numeric">;
def Tenon_AbsOp : Tenon_UnaryOp<"abs", "Magnitude", "ComplexToReal", "Numeric",
    [Tenon_IgnoresZeroSign, Tenon_NeverNegativeZero]>;
def Tenon_RealOp : Tenon_UnaryOp<"real", "Real part", "ComplexToReal", "Any">;
def Tenon_ImagOp : Tenon_UnaryOp<"imag", "Imaginary part; 0 for a real number", "ComplexToReal", "Any">;
def Tenon_SignOp : Tenon_UnaryOp<"sign", "-1, 0 or 1; 0 for NaN", "Default", "Ordered",
    [Tenon_IgnoresZeroSign, Tenon_NeverNegativeZero]>;
def Tenon_FloorOp : Tenon_UnaryOp<"floor", "Rounds down", "Default", "Real">;
def Tenon_CeilOp : Tenon_UnaryOp<"ceil", "Rounds up", "Default", "Real">;
def Tenon_TruncOp : Tenon_UnaryOp<"trunc", "Rounds toward 0", "Default", "Real">;
def Tenon_RoundOp : Tenon_UnaryOp<"round", "Rounds to the nearest integer, ties to even", "Default", "Real">;

//===----------------------------------------------------------------------===//
// Math
//===----------------------------------------------------------------------===//

class Tenon_MathOp<string mnemonic, string text, list<Trait> traits = []>
    : Tenon_UnaryOp<mnemonic, text, "IntToFloat", "Any", traits>;
defvar Tenon_Positive = [Tenon_IgnoresZeroSign, Tenon_NeverNegativeZero];

def Tenon_ReciprocalOp : Tenon_MathOp<"reciprocal", "`1 / input`">;
def Tenon_SqrtOp : Tenon_MathOp<"sqrt", "Square root">;
def Tenon_RsqrtOp : Tenon_MathOp<"rsqrt", "`1 / sqrt(input)`">;
def Tenon_ExpOp : Tenon_MathOp<"exp", "Exponential", Tenon_Positive>;
def Tenon_Exp2Op : Tenon_MathOp<"exp2", "2 to the power of `input`", Tenon_Positive>;
def Tenon_Expm1Op : Tenon_MathOp<"expm1", "`exp(input) - 1`, accurate near 0">;
def Tenon_LogOp : Tenon_MathOp<"log", "Natural logarithm">;
def Tenon_Log2Op : Tenon_MathOp<"log2", "Logarithm to base 2">;
def Tenon_Log10Op : Tenon_MathOp<"log10", "Logarithm to base 10">;
def Tenon_Log1pOp : Tenon_MathOp<"log1p", "`log(1 + input)`, accurate near 0">;
def Tenon_SinOp : Tenon_MathOp<"sin", "Sine">;
def Tenon_CosOp : Tenon_MathOp<"cos", "Cosine", [Tenon_IgnoresZeroSign]>;
def Tenon_TanOp : Tenon_MathOp<"tan", "Tangent">;
def Tenon_AsinOp : Tenon_MathOp<"asin", "Inverse sine">;
def Tenon_AcosOp : Tenon_MathOp<"acos", "Inverse cosine">;
def Tenon_AtanOp : Tenon_MathOp<"atan", "Inverse tangent">;
def Tenon_SinhOp : Tenon_MathOp<"sinh", "Hyperbolic sine">;
def Tenon_CoshOp : Tenon_MathOp<"cosh", "Hyperbolic cosine", Tenon_Positive>;
def Tenon_TanhOp : Tenon_MathOp<"tanh", "Hyperbolic tangent">;
def Tenon_SigmoidOp : Tenon_MathOp<"sigmoid", "`1 / (1 + exp(-input))`", Tenon_Positive>;
def Tenon_ErfOp : Tenon_UnaryOp<"erf", "Error function", "IntToFloat", "Ordered">;

//===----------------------------------------------------------------------===//
// Comparisons, logic and bits
//===----------------------------------------------------------------------===//

class Tenon_PredicateOp<string mnemonic, string text, string domain>
    : Tenon_BinaryOp<mnemonic, text, "AlwaysBool", domain, [Tenon_IgnoresZeroSign]>;
class Tenon_TestOp<string mnemonic, string text>
    : Tenon_UnaryOp<mnemonic, text, "AlwaysBool", "Any", [Tenon_IgnoresZeroSign]>;

def Tenon_EqOp : Tenon_PredicateOp<"eq", "`lhs == rhs`", "Any">;
def Tenon_NeOp : Tenon_PredicateOp<"ne", "`lhs != rhs`", "Any">;
def Tenon_LtOp : Tenon_PredicateOp<"lt", "`lhs < rhs`", "Ordered">;
def Tenon_LeOp : Tenon_PredicateOp<"le", "`lhs <= rhs`", "Ordered">;
def Tenon_GtOp : Tenon_PredicateOp<"gt", "`lhs > rhs`", "Ordered">;
def Tenon_GeOp : Tenon_PredicateOp<"ge", "`lhs >= rhs`", "Ordered">;
def Tenon_IsNanOp : Tenon_TestOp<"isnan", "Whether an element is NaN">;
def Tenon_IsInfOp : Tenon_TestOp<"isinf", "Whether an element is infinite">;

def Tenon_LogicalNotOp : Tenon_TestOp<"logical_not", "Whether an element is 0">;
def Tenon_LogicalAndOp : Tenon_PredicateOp<"logical_and", "Whether neither operand is 0", "Any">;
def Tenon_LogicalOrOp : Tenon_PredicateOp<"logical_or", "Whether either operand is not 0", "Any">;
def Tenon_LogicalXorOp : Tenon_PredicateOp<"logical_xor", "Whether just one operand is 0", "Any">;

def Tenon_BitwiseNotOp : Tenon_UnaryOp<"bitwise_not", "`~input`", "Default", "Integral">;
def Tenon_BitwiseAndOp : Tenon_BinaryOp<"bitwise_and", "`lhs & rhs`", "Default", "Integral">;
def Tenon_BitwiseOrOp : Tenon_BinaryOp<"bitwise_or", "`lhs | rhs`", "Default", "Integral">;
def Tenon_BitwiseXorOp : Tenon_BinaryOp<"bitwise_xor", "`lhs ^ rhs`", "Default", "Integral">;
def Tenon_ShiftLeftOp : Tenon_BinaryOp<"shift_left",
    "`lhs << rhs`; a count outside the width shifts every bit out", "Default", "Integer">;
def Tenon_ShiftRightOp : Tenon_BinaryOp<"shift_right",
    "`lhs >> rhs`; a count outside the width shifts every bit out", "Default", "Integer">;

def Tenon_PhiloxOp : Tenon_BinaryOp<"philox", "Random bits, from the key `lhs` and the counter `rhs`",
    "Default", "Integer"> {
  let details = [{
    The low bits of Philox4x32-10 (Salmon et al., 2011). Both operands are extended
    to 64 bits, and the upper half of the generator's counter is 0.}];
}

//===----------------------------------------------------------------------===//
// Selection
//===----------------------------------------------------------------------===//

def Tenon_WhereOp : Tenon_ElementwiseOp<"where", "`lhs` where `condition` holds, else `rhs`",
    "Default", "Any", (ins Tenon_Operand:$condition, Tenon_Operand:$lhs, Tenon_Operand:$rhs),
    "$condition `,` $lhs `,` $rhs", []> {
  let details = "`condition` is bool. It broadcasts, and takes no part in promotion.";
  let promoted = ", /*first=*/1";
  let constraint = [{inference.checkDomain("a condition", op.getCondition(), Domain::Bool)}];
  let hasFolder = 1;
}

def Tenon_ClampOp : Tenon_ElementwiseOp<"clamp", "Limits `input` to a range", "Default", "Ordered",
    (ins Tenon_Tensor:$input, Optional<Tenon_Operand>:$min, Optional<Tenon_Operand>:$max),
    "$input (`min` $min^)? (`max` $max^)?", [AttrSizedOperandSegments]> {
  let details = [{
    At least one bound is given. NaN in any operand gives NaN, and `max` wins
    where the bounds cross. A number that the result's dtype cannot hold raises.}];
  let constraint = [{inference.require(op.getMin() || op.getMax(), "needs a min or a max")}];
}

//===----------------------------------------------------------------------===//
// Conversion
//===----------------------------------------------------------------------===//

def Tenon_CastOp : Tenon_Op<"cast"> {
  let summary = "Converts to another dtype, or a number to a 0-d tensor";
  let description = [{
    Integers wrap, floats round to nearest even (through f32 on the way to 16
    bits), floats truncate toward 0 on the way to an integer, and a complex
    number loses its imaginary part on the way to a real one. Anything but 0 is
    true. A float that the integer dtype cannot hold gives an unspecified value.

    ```mlir
    %h = tenon.cast %x : tensor<4xf32> -> tensor<4xf16>
    ```
  }];
  let arguments = (ins Tenon_Operand:$input);
  let assemblyFormat = "$input" # unaryTypes;
  let hasFolder = 1;
}

def Tenon_BitcastOp : Tenon_Op<"bitcast"> {
  let summary = "The same bits as another dtype of the same width, neither bool nor complex";
  let arguments = (ins Tenon_Tensor:$input);
  let assemblyFormat = "$input" # unaryTypes;
}

def Tenon_ComplexOp : Tenon_InferredOp<"complex"> {
  let summary = "`real + imag * i`, from floats of one dtype, which broadcast";
  let arguments = (ins Tenon_Tensor:$real, Tenon_Tensor:$imag);
  let assemblyFormat = "$real `,` $imag attr-dict `:` functional-type(operands, results)";
}

def Tenon_InplaceOp : Tenon_InferredOp<"inplace"> {
  let summary = "What an in-place op leaves in its target";
  let description = [{
    `value` is the result of the op's out-of-place form. It must have the shape
    of `target`, and cast safely to its dtype: its category is no higher.

    ```mlir
    // x.mul_(y)
    %product = tenon.mul %x, %y : (tensor<4xf16>, tensor<4xf32>) -> tensor<4xf32>
    %new_x = tenon.inplace %x, %product : (tensor<4xf16>, tensor<4xf32>) -> tensor<4xf16>
    ```
  }];
  let arguments = (ins Tenon_Tensor:$target, Tenon_Tensor:$value);
  let deviceRoles = ["Anchors", "Joins"];
  let assemblyFormat = "$target `,` $value attr-dict `:` functional-type(operands, results)";
}

def Tenon_ItemOp : Tenon_InferredOp<"item"> {
  let summary = "The element of a 0-d tensor, as a number";
  let arguments = (ins Tenon_Tensor:$input);
  let results = (outs Tenon_Number:$result);
  let assemblyFormat = "$input" # unaryTypes;
}

#endif // TENON_DIALECT_ELEMENTWISEOPS_TD
