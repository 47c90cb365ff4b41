// Random numbers. They are those of eager PyTorch on the CPU.

#ifndef TENON_DIALECT_RANDOMOPS_TD
#define TENON_DIALECT_RANDOMOPS_TD

include "tenon/Dialect/Base.td"

def Tenon_Generator
    : Type<CPred<"$_self == ::tenon::generator::getType($_self.getContext())">,
           "generator's state (tensor<632xi64>)", "::mlir::RankedTensorType">,
      BuildableType<"::tenon::generator::getType($_builder.getContext())">;

def Tenon_SeedOp : Tenon_Op<"seed"> {
  let summary = "A generator's state, as `torch.manual_seed` leaves it";
  let description = [{
    The state is that of PyTorch's CPU generator, an mt19937. It has the bytes of
    `torch.get_rng_state()`. Each op that draws from a state returns the next one.

    ```mlir
    %state = tenon.seed %seed : tensor<i64>
    %next, %noise = tenon.rand %state [%n, 4] : tensor<?x4xf32>
    ```
  }];
  let arguments = (ins 0DTensorOf<[I64]>:$seed);
  let results = (outs Tenon_Generator:$result);
  let assemblyFormat = "$seed attr-dict `:` type($seed)";
  let hasVerifier = 0;
}

// It fills its result in row-major order.
class Tenon_DrawOp<string mnemonic, list<Type> dtypes, dag ins_ = (ins), string syntax = "">
    : Tenon_Op<mnemonic> {
  let arguments = !con((ins Tenon_Generator:$state), ins_,
                       (ins Variadic<Index>:$sizes, DenseI64ArrayAttr:$static_sizes));
  let results = (outs Tenon_Generator:$next, RankedTensorOf<dtypes>:$result);
  let assemblyFormat = "$state custom<DynamicIndexList>($sizes, $static_sizes) " # syntax #
                       " attr-dict `:` type($result)";
}

def Tenon_RandOp : Tenon_DrawOp<"rand", [F32, F64]> {
  let summary = "Uniform numbers from 0 up to 1, as `torch.rand`";
  let description = "An f32 is the low 24 bits of one word, and an f64 the low 53 bits of two.";
}

def Tenon_RandnOp : Tenon_DrawOp<"randn", [F32, F64], (ins UnitAttr:$pairwise), "(`pairwise` $pairwise^)?"> {
  let summary = "Standard normal numbers, as `torch.randn`";
  let description = [{
    The Box-Muller transform turns blocks of 16 uniform numbers into as many normal
    ones. With fewer than 16 elements, or with `pairwise`, it takes two f64 at a time,
    and the state keeps a result that is left over. Eager does that for a tensor
    that is not contiguous.
  }];
}

def Tenon_RandintOp : Tenon_DrawOp<"randint", [I64], (ins I64:$low, I64:$high), "`from` $low `to` $high"> {
  let summary = "Uniform integers from `low` up to `high`, as `torch.randint`";
  let description = "It raises unless `low` is less than `high`.";
}

def Tenon_BernoulliOp : Tenon_DrawOp<"bernoulli", [I1], (ins F64:$probability), "`,` $probability"> {
  let summary = "Elements that are true with one probability, as dropout's mask";
  let description = [{
    Each is whether an f64 of `rand` is less than `probability`, which raises unless
    it is from 0 to 1.

    ```mlir
    %next, %keep = tenon.bernoulli %state [8, 128], %p : tensor<8x128xi1>
    ```
  }];
}

def Tenon_RandpermOp : Tenon_DrawOp<"randperm", [I64]> {
  let summary = "A permutation of 0, 1, 2 and so on, as `torch.randperm`";
  let description = "It has one dimension, of at most 214,748,363 elements.";
}

#endif // TENON_DIALECT_RANDOMOPS_TD
