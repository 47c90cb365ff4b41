#ifndef TENON_DIALECT_REDUCTIONOPS_TD
#define TENON_DIALECT_REDUCTIONOPS_TD

include "tenon/Dialect/Base.td"

// An op with no `identity` cannot reduce a dimension of size 0.
class Tenon_ReductionOp<string mnemonic, string text, string kind, string domain, bit identity = 1,
                        dag options = (ins)> : Tenon_InferredOp<mnemonic> {
  let summary = text;
  let description = "Reduces the dimensions in `dims`, which `keepdim` keeps with size 1. " #
      !if(identity, "", "None of them may be empty. ") #
      "\n\nPromotion kind: `" # kind # "`. Domain: `" # domain # "`.";
  let arguments = !con((ins Tenon_Tensor:$input, DenseI64ArrayAttr:$dims, UnitAttr:$keepdim), options);
  let assemblyFormat = "$input $dims (`keepdim` $keepdim^)?" # unaryTypes;
  let inference = "return inference.reduction(PromotionKind::" # kind # ", Domain::" # domain #
      ", op.getInput(), op.getDims(), op.getKeepdim(), " # !if(identity, "true", "false") # ");";
}

def Tenon_SumOp : Tenon_ReductionOp<"sum", "Sum; 16-bit floats accumulate in f32", "ToI64", "Any">;
def Tenon_ProdOp : Tenon_ReductionOp<"prod", "Product; 16-bit floats accumulate in f32", "ToI64", "Any">;
def Tenon_MeanOp : Tenon_ReductionOp<"mean", "Arithmetic mean", "Default", "Inexact">;
def Tenon_VarOp : Tenon_ReductionOp<"var",
    "Sum of squared deviations from the mean, over the count less `correction`", "Default", "Float", 1,
    (ins DefaultValuedOptionalAttr<F64Attr, "1.0">:$correction)>;
def Tenon_MomentsOp : Tenon_ReductionOp<"moments",
    "The mean, the variance as `var` gives it, and its square root", "Default", "Float", 1,
    (ins DefaultValuedOptionalAttr<F64Attr, "1.0">:$correction)> {
  let description = [{
    As for `var`, f32 accumulates in f64 where the target has that. Each result
    rounds once, so the root is finite even where the variance overflows.
  }];
  let results = (outs Tenon_Tensor:$mean, Tenon_Tensor:$variance, Tenon_Tensor:$deviation);
  let assemblyFormat = "$input $dims (`keepdim` $keepdim^)? attr-dict `:` custom<InputType>(type($input)) `->` type(results)";
  let inference = [{
    auto reduce = [&](int) {
      return inference.reduction(PromotionKind::Default, Domain::Float, op.getInput(),
                                 op.getDims(), op.getKeepdim(), true).succeeded();
    };
    return ::llvm::success(::llvm::all_of(::llvm::seq(3), reduce));
  }];
}
def Tenon_AmaxOp : Tenon_ReductionOp<"amax", "Greatest element, or NaN", "Default", "Ordered", 0>;
def Tenon_AminOp : Tenon_ReductionOp<"amin", "Least element, or NaN", "Default", "Ordered", 0>;
def Tenon_ArgmaxOp : Tenon_ReductionOp<"argmax",
    "Row-major position, among `dims`, of the first NaN or else the first greatest element",
    "AlwaysI64", "Real", 0>;
def Tenon_ArgminOp : Tenon_ReductionOp<"argmin",
    "Row-major position, among `dims`, of the first NaN or else the first least element",
    "AlwaysI64", "Real", 0>;
def Tenon_AnyOp : Tenon_ReductionOp<"any", "Whether some element is not 0", "AlwaysBool", "Any">;
def Tenon_AllOp : Tenon_ReductionOp<"all", "Whether no element is 0", "AlwaysBool", "Any">;

// An op that works along one dimension, and keeps the shape.
class Tenon_AlongOp<string mnemonic, string text, string kind, string domain>
    : Tenon_InferredOp<mnemonic> {
  let summary = text;
  let description = "Promotion kind: `" # kind # "`. Domain: `" # domain # "`.";
  let arguments = (ins Tenon_Tensor:$input, I64Attr:$dim);
  let assemblyFormat = "$input `dim` $dim" # unaryTypes;
  let inference = "return inference.along(PromotionKind::" # kind # ", Domain::" # domain #
      ", op.getInput(), op.getDim());";
}

def Tenon_CumsumOp : Tenon_AlongOp<"cumsum", "Running sum along `dim`", "ToI64", "Any">;
def Tenon_CumprodOp : Tenon_AlongOp<"cumprod", "Running product along `dim`", "ToI64", "Any">;
def Tenon_CummaxOp : Tenon_AlongOp<"cummax",
    "The last NaN so far along `dim`, or else the last greatest element", "Default", "Ordered">;
def Tenon_CumminOp : Tenon_AlongOp<"cummin",
    "The last NaN so far along `dim`, or else the last least element", "Default", "Ordered">;
def Tenon_LogcumsumexpOp : Tenon_AlongOp<"logcumsumexp",
    "Logarithm of the running sum of exponentials along `dim`", "Default", "Float">;

def Tenon_ArgsortOp : Tenon_InferredOp<"argsort"> {
  let summary = "The positions along `dim` that sort the input";
  let description = "Equal elements keep their order, and NaN is greater than all else.";
  let arguments = (ins Tenon_Tensor:$input, I64Attr:$dim, UnitAttr:$descending);
  let assemblyFormat = "$input `dim` $dim (`descending` $descending^)?" # unaryTypes;
  let inference = "return inference.along(PromotionKind::AlwaysI64, Domain::Ordered, op.getInput(), op.getDim());";
}

#endif // TENON_DIALECT_REDUCTIONOPS_TD
