// Discrete Fourier transforms along one dimension, in f32 or f64.

#ifndef TENON_DIALECT_FOURIEROPS_TD
#define TENON_DIALECT_FOURIEROPS_TD

include "tenon/Dialect/Base.td"

class Tenon_FourierOp<string mnemonic, dag ins_ = (ins), string syntax = ""> : Tenon_InferredOp<mnemonic> {
  let arguments = !con((ins Tenon_Tensor:$input, I64Attr:$dim, DefaultValuedOptionalAttr<F64Attr, "1.0">:$scale), ins_);
  let assemblyFormat = "$input `dim` $dim " # syntax # " (`scale` $scale^)?" # unaryTypes;
}

def Tenon_FftOp : Tenon_FourierOp<"fft", (ins UnitAttr:$inverse), "(`inverse` $inverse^)?"> {
  let summary = "The Fourier transform of complex numbers";
  let description = [{
    Element `k` of `n` is `scale` times the sum of `input[j] * exp(-2 pi i j k / n)`. With
    `inverse` the exponent is positive. The length `n` is static, and from 1 to 2^24.
    Any length takes O(n log n) time.

    ```mlir
    %x = tenon.fft %spectrum dim 1 inverse scale 0.125 : tensor<?x8xcomplex<f32>>
    ```
  }];
}

def Tenon_RfftOp : Tenon_FourierOp<"rfft"> {
  let summary = "The first `n / 2 + 1` elements of the `fft` of `n` real numbers";
}

def Tenon_IrfftOp : Tenon_FourierOp<"irfft", (ins I64Attr:$length), "`length` $length"> {
  let summary = "The inverse `fft` of a spectrum of real numbers, from its first `length / 2 + 1` elements";
  let description = "It ignores the imaginary parts that such a spectrum cannot have.";
}

#endif // TENON_DIALECT_FOURIEROPS_TD
