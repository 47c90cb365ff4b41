#ifndef TENON_DIALECT_KERNEL_OPS_TD
#define TENON_DIALECT_KERNEL_OPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Kernel_Dialect : Dialect {
  let name = "kernel";
  let cppNamespace = "::tenon::kernel";
  let summary = "Loop nests on flat buffers, grouped in kernels";
  let description = [{
    The form between fusion and a target's schedules. A buffer is a flat
    `memref<?xT>`. A stage is a loop nest that reads and writes buffers through
    strided views, so a permutation, slice, broadcast or reshape is only a choice
    of strides. A kernel is a list of stages that share their outer loops.

    A kernel starts as a `kernel.region` in the host's code, where passes join
    and rewrite it. It is then outlined as a `kernel.func`, which the host
    launches. `on "cuda"` names the target of a kernel or a buffer that is not
    the host's.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Kernel_ViewType : TypeDef<Kernel_Dialect, "View"> {
  let mnemonic = "view";
  let summary = "an offset, and a stride for each loop of a stage";
}

def Kernel_Buffer : Type<CPred<"::tenon::kernel::isBuffer($_self)">,
                         "flat buffer (memref<?xT>)", "::mlir::MemRefType">;

def Kernel_Contraction : I32EnumAttr<"Contraction", "kind of contraction", [
  I32EnumAttrCase<"Matmul", 0, "matmul">, I32EnumAttrCase<"Convolution", 1, "convolution">
]> {
  let cppNamespace = "::tenon::kernel";
}

class Kernel_Op<string mnemonic, list<Trait> traits = []> : Op<Kernel_Dialect, mnemonic, traits>;

def Kernel_InKernel : ParentOneOf<["RegionOp", "FuncOp"]>;

//===----------------------------------------------------------------------===//
// Buffers and views
//===----------------------------------------------------------------------===//

def Kernel_BufferOp : Kernel_Op<"buffer"> {
  let summary = "Allocates a flat buffer";
  let description = [{
    A `frozen` buffer is written only by frozen kernels, and keeps its contents
    from call to call. A buffer that is allocated inside a kernel is local: no
    element outlives the iteration of the shared loops that wrote it, so a
    schedule may shrink it to a tile or keep it in registers.

    ```mlir
    %0 = kernel.buffer [%count] on "cuda" : memref<?xf32>
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamic_count, DenseI64ArrayAttr:$static_count,
                       UnitAttr:$frozen, OptionalAttr<StrAttr>:$device);
  let results = (outs Res<Kernel_Buffer, "", [MemAlloc]>:$result);
  let builders = [OpBuilder<(ins "::mlir::Type":$element, "::mlir::OpFoldResult":$count,
                                 CArg<"::mlir::StringAttr", "{}">:$device)>];
  let assemblyFormat = [{
    custom<DynamicIndexList>($dynamic_count, $static_count) (`frozen` $frozen^)? (`on` $device^)?
    attr-dict `:` type($result)
  }];
  let extraClassDeclaration = "::mlir::OpFoldResult getCount();";
  let hasVerifier = 1;
}

def Kernel_UploadConstantOp : Kernel_Op<"upload_constant", [
    Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "A copy of a constant global on an accelerator, made at its first use";
  let arguments = (ins AnyStaticShapeMemRef:$source, StrAttr:$device);
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = "$source `to` $device attr-dict `:` type($result)";
  let hasVerifier = 1;
}

class Kernel_StridedOp<string mnemonic> : Kernel_Op<mnemonic, [
    Pure, AttrSizedOperandSegments, Kernel_InKernel]> {
  dag strided = (ins Variadic<Index>:$dynamic_offset, DenseI64ArrayAttr:$static_offset,
                     Variadic<Index>:$dynamic_strides, DenseI64ArrayAttr:$static_strides);
  string stridedFormat = [{
    `` custom<DynamicIndexList>($dynamic_offset, $static_offset)
    `strides` custom<DynamicIndexList>($dynamic_strides, $static_strides) attr-dict
  }];
  let results = (outs Kernel_ViewType:$result);
  let extraClassDeclaration = [{
    ::mlir::OpFoldResult getOffset();
    ::llvm::SmallVector<::mlir::OpFoldResult> getStrides();
  }];
  let extraClassDefinition = [{
    ::mlir::OpFoldResult $cppClass::getOffset() {
      return getMixedValues(getStaticOffset(), getDynamicOffset(), getContext()).front();
    }
    ::llvm::SmallVector<::mlir::OpFoldResult> $cppClass::getStrides() {
      return getMixedValues(getStaticStrides(), getDynamicStrides(), getContext());
    }
    ::llvm::LogicalResult $cppClass::verify() { return verifyStrided(*this); }
  }];
  let hasVerifier = 1;
}

def Kernel_ViewOp : Kernel_StridedOp<"view"> {
  let summary = "The element of a buffer that each point of a stage's loops touches";
  let description = [{
    At the point `(i, j)`, this view is the element `8 + 32 * i + j`:

    ```mlir
    %0 = kernel.view %buffer[8] strides [32, 1] : memref<?xf32>
    ```
  }];
  let arguments = !con((ins Kernel_Buffer:$buffer), strided);
  let builders = [OpBuilder<(ins "::mlir::Value":$buffer, "::mlir::OpFoldResult":$offset,
                                 "::llvm::ArrayRef<::mlir::OpFoldResult>":$strides)>];
  let assemblyFormat = "$buffer" # stridedFormat # "`:` type($buffer)";
}

def Kernel_IndexOp : Kernel_StridedOp<"index"> {
  let summary = "A linear function of the point of a stage's loops";
  let description = [{
    A view of no buffer, whose element is the position itself. A stage's body
    learns where it is only this way, so its loops can be reordered, split and
    merged without a change to the body. At the point `(i, j)`, this is `j - i`:

    ```mlir
    %0 = kernel.index[0] strides [-1, 1]
    ```
  }];
  let arguments = strided;
  let builders = [OpBuilder<(ins "::mlir::OpFoldResult":$offset,
                                 "::llvm::ArrayRef<::mlir::OpFoldResult>":$strides)>];
  let assemblyFormat = stridedFormat;
}

//===----------------------------------------------------------------------===//
// The work of a kernel
//===----------------------------------------------------------------------===//

def Kernel_StageOp : Kernel_Op<"stage", [
    AttrSizedOperandSegments, Kernel_InKernel, MemoryEffects<[MemRead, MemWrite]>,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "A loop nest that stores an element for each point of its parallel loops";
  let description = [{
    The body takes an element of each of `ins` and the value of each of
    `indices`, and yields a value for each of `outs`. It holds scalar ops,
    `tenon.check`, and `memref.load` for a gather. No two points of the parallel
    loops may store to one element.

    A stage with reduction loops has an accumulator for each of `outs`, which
    starts at its `identity`. The body yields their terms. The combiner takes two
    lists of such values, and merges them into one. It must be commutative and
    associative, since a schedule may apply it in any order. Only a reduction may
    have several outputs, as an argmax or a running softmax needs.

    ```mlir
    kernel.stage parallel [64] reduction [%n] ins(%rows) outs(%sums) {
    ^bb0(%x: f32):
      kernel.yield %x : f32
    } identity [0.0 : f32] combiner {
    ^bb0(%lhs: f32, %rhs: f32):
      %0 = arith.addf %lhs, %rhs : f32
      kernel.yield %0 : f32
    }
    ```

    `matmul` and `convolution` ask for a tiled schedule. Such a stage sums the
    product of two of its inputs in f32 or f64, or of two i8 in i32. It may widen
    either first, from a narrower float or from i8. Its last
    parallel loop is N, along which the left operand has stride 0. The loops
    before that along which the right operand has stride 0 are M, and the rest
    are the batch. The reduction loops are K.

    `causal` gives the key's index less the query's, for a stage of causal
    attention. A schedule may skip the points where that is positive, provided
    that it skips them in each stage that reads the results too.

    A `partial` stage reduces the parts of a split reduction. What combines its
    results belongs in a later kernel, since the parts would otherwise run on one
    thread again.

    A `scan` has one reduction loop, which it takes in order, and stores its one
    accumulator after each step. A float accumulator may be wider than the output,
    to which it is then rounded.

    `copy_reason` says why fusion had to insert a copy.
  }];
  let arguments = (ins OptionalAttr<Kernel_Contraction>:$contraction,
                       Variadic<Index>:$dynamic_parallel, DenseI64ArrayAttr:$static_parallel,
                       Variadic<Index>:$dynamic_reduction, DenseI64ArrayAttr:$static_reduction,
                       Variadic<Kernel_ViewType>:$inputs, Variadic<Kernel_ViewType>:$indices,
                       Optional<Kernel_ViewType>:$causal, Variadic<Kernel_ViewType>:$outputs,
                       OptionalAttr<ArrayAttr>:$identity, UnitAttr:$partial, UnitAttr:$scan,
                       OptionalAttr<StrAttr>:$copy_reason);
  let regions = (region SizedRegion<1>:$region, MaxSizedRegion<1>:$combiner);
  let assemblyFormat = [{
    ($contraction^)? (`partial` $partial^)? (`scan` $scan^)?
    `parallel` custom<DynamicIndexList>($dynamic_parallel, $static_parallel)
    `` custom<ReductionLoops>($dynamic_reduction, $static_reduction)
    (`ins` `(` $inputs^ `)`)? (`indices` `(` $indices^ `)`)? (`causal` `(` $causal^ `)`)?
    `outs` `(` $outputs `)` attr-dict-with-keyword $region
    (`identity` $identity^ `combiner` $combiner)?
  }];
  let extraClassDeclaration = [{
    /// The parallel loops, and then the reduction loops.
    ::llvm::SmallVector<::mlir::OpFoldResult> getSizes();
    unsigned getParallelCount() { return getStaticParallel().size(); }
    bool isReduction() { return !getStaticReduction().empty(); }
    ::llvm::SmallVector<ViewOp, 4> getInputViews();
    ::llvm::SmallVector<ViewOp, 1> getOutputViews();
    /// The first output, which is the only one unless the stage is a reduction.
    ViewOp getOutputView();
    /// What each point stores, or the terms that it adds to the accumulators.
    ::mlir::OperandRange getValues();
    /// The position in `ins` of a contraction's left (0) or right (1) operand.
    std::optional<unsigned> getFactor(unsigned side);
    /// Whether that operand is an integer that is widened without its sign.
    bool isFactorUnsigned(unsigned side);
    /// Whether it stores its one input unchanged.
    bool isCopy();
  }];
  let hasRegionVerifier = 1;
}

def Kernel_YieldOp : Kernel_Op<"yield", [Pure, Terminator, HasParent<"StageOp">]> {
  let summary = "Ends the body or the combiner of a stage with its results";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins)>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Kernel_SerialOp : Kernel_Op<"serial", [
    Kernel_InKernel, NoRegionArguments, NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "An `scf.for` that loads and stores single elements";
  let description = [{
    Scatters, and scans that were expanded, take this form. It is the only work of its kernel. A
    target may spread over threads the outer loops that are marked
    `tenon.independent` or `tenon.unordered`.
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "attr-dict-with-keyword $region";
  let hasRegionVerifier = 1;
}

def Kernel_SortOp : Kernel_Op<"sort", [Kernel_InKernel]> {
  let summary = "Stores the positions that put each row of integer keys in stable, rising order";
  let description = [{
    `keys` and `order` each hold `rows` dense rows of `length` elements, the keys
    from `offset` on. Only the `places` from `begin` up to `end` in each row of
    `order` are wanted, as for a top-k. The others are left undefined. It is the
    only work of its kernel.

    ```mlir
    kernel.sort %rows by %length of %keys[%offset] places %begin to %end into %order
        : memref<?xi32>, memref<?xi64>
    ```
  }];
  let arguments = (ins Index:$rows, Index:$length, Arg<Kernel_Buffer, "", [MemRead]>:$keys, Index:$offset,
                       Index:$begin, Index:$end, Arg<Kernel_Buffer, "", [MemWrite]>:$order);
  let assemblyFormat = [{
    $rows `by` $length `of` $keys `[` $offset `]` `places` $begin `to` $end `into` $order attr-dict
    `:` type($keys) `,` type($order)
  }];
  let hasVerifier = 1;
}

def Kernel_AttentionOp : Kernel_Op<"attention", [
    Kernel_InKernel, AttrSizedOperandSegments, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured.attention` on views";
  let description = [{
    The `sizes` and the operands are that op's. Each view has a stride for each dimension
    of the batch, and then for its rows and its columns. It is the only work of its kernel.
    With a scale of f32, the query, the key and the value may be f16 or bf16.

    `ends` is a view of i64, with stride 0 along its columns. The mask hides from each query
    all the keys from its end on, so a schedule need not read them.
  }];
  let arguments = (ins Variadic<Index>:$sizes, AnyTypeOf<[F32, F64]>:$scale, Kernel_ViewType:$output,
                       Kernel_ViewType:$query, Kernel_ViewType:$key, Kernel_ViewType:$value,
                       Optional<Kernel_ViewType>:$mask, Optional<Kernel_ViewType>:$ends, UnitAttr:$causal);
  let assemblyFormat = [{
    `sizes` ` ` `[` $sizes `]` `ins` `(` $query `,` $key `,` $value `)` (`mask` $mask^)? (`ends` $ends^)?
    (`causal` $causal^)? `outs` `(` $output `)` attr-dict `scale` $scale `:` type($scale)
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(getSizes().size() + 1, 1); }
    ::mlir::OperandRange getInputs() { return getOperands().drop_front(getSizes().size() + 2); }
  }];
  let hasVerifier = 1;
}

def Kernel_AttentionGradOp : Kernel_Op<"attention_grad", [Kernel_InKernel, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured.attention_grad` on views";
  let description = [{
    The seven `sizes` and the operands are that op's, and each view has a stride for
    each dimension of its tensor. It is the only work of its kernel.
  }];
  let arguments = (ins Index:$batch, Index:$heads, Index:$sharers, Index:$queries, Index:$keys,
                       Index:$features, Index:$values, AnyTypeOf<[F32, F64]>:$scale,
                       Kernel_ViewType:$query_grad, Kernel_ViewType:$key_grad, Kernel_ViewType:$value_grad,
                       Kernel_ViewType:$grad, Kernel_ViewType:$query, Kernel_ViewType:$key,
                       Kernel_ViewType:$value, Optional<Kernel_ViewType>:$mask, UnitAttr:$causal);
  let assemblyFormat = [{
    `sizes` ` ` `[` $batch `,` $heads `,` $sharers `,` $queries `,` $keys `,` $features `,` $values `]`
    `ins` `(` $grad `,` $query `,` $key `,` $value `)` (`mask` $mask^)? (`causal` $causal^)?
    `outs` `(` $query_grad `,` $key_grad `,` $value_grad `)` attr-dict `scale` $scale `:` type($scale)
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(8, 3); }
    ::mlir::OperandRange getInputs() { return getOperands().drop_front(11); }
  }];
  let hasVerifier = 1;
}

def Kernel_QuantizedMatmulOp : Kernel_Op<"quantized_matmul", [
    Kernel_InKernel, AttrSizedOperandSegments, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured.quantized_matmul` on views";
  let description = [{
    The operands and the attributes are that op's, whose sizes are `rows` and then `shape`.
    Each view has a stride for each dimension of its tensor. It is the only work of its kernel.
  }];
  let arguments = (ins Index:$rows, Kernel_ViewType:$output, Kernel_ViewType:$input, Kernel_ViewType:$weight,
                       Kernel_ViewType:$scale, Optional<Kernel_ViewType>:$zero_point,
                       Optional<Kernel_ViewType>:$input_zero_point,
                       ConfinedAttr<DenseI64ArrayAttr, [DenseArrayCount<3>,
                                                        DenseArrayStrictlyPositive<DenseI64ArrayAttr>]>:$shape,
                       UnitAttr:$nibbles, UnitAttr:$unsigned_input, UnitAttr:$unsigned_weight);
  let assemblyFormat = [{
    $rows `by` $shape `ins` `(` $input `,` $weight `)` `scale` $scale (`zero_point` $zero_point^)?
    (`input_zero_point` $input_zero_point^)? `outs` `(` $output `)` attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(1, 1); }
    ::mlir::OperandRange getInputs() { return getOperands().drop_front(2); }
  }];
  let hasVerifier = 1;
}

def Kernel_FftOp : Kernel_Op<"fft", [Kernel_InKernel, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured.fft` on views";
  let description = [{
    The operands and the attributes are that op's, whose sizes are `rows` and `length`. Each
    view has a stride for its rows, and then a stride of 1. It is the only work of its kernel.
  }];
  let arguments = (ins Index:$rows, Kernel_ViewType:$output, Kernel_ViewType:$input, Kernel_ViewType:$roots,
                       ConfinedAttr<I64Attr, [IntPositive]>:$length, F64Attr:$scale,
                       UnitAttr:$inverse, UnitAttr:$real);
  let assemblyFormat = [{
    $rows `by` $length (`inverse` $inverse^)? (`real` $real^)? `scale` $scale
    `ins` `(` $input `,` $roots `)` `outs` `(` $output `)` attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(1, 1); }
    ::mlir::OperandRange getInputs() { return getOperands().drop_front(2); }
  }];
  let hasVerifier = 1;
}

def Kernel_MersenneTwisterOp : Kernel_Op<"mersenne_twister", [
    Kernel_InKernel, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured.mersenne_twister` on views";
  let description = "Each view has one stride. It is the only work of its kernel.";
  let arguments = (ins Index:$count, Kernel_ViewType:$next, Kernel_ViewType:$output, Kernel_ViewType:$state,
                       Optional<I64>:$below);
  let assemblyFormat = [{
    $count (`below` $below^)? `ins` `(` $state `)` `outs` `(` $next `,` $output `)` attr-dict
  }];
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(1, 2); }
    ::mlir::OperandRange getInputs() { return getOperands().slice(3, 1); }
  }];
  let hasVerifier = 1;
}

class Kernel_MatrixOp<string mnemonic, int outputs> : Kernel_Op<mnemonic, [
    Kernel_InKernel, MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "`structured." # mnemonic # "` on views";
  let description = [{
    The operands and the attributes are that op's, whose sizes are `count`, `rows` and `columns`.
    Each view is a dense tensor, with one stride of 1. It is the only work of its kernel.
  }];
  dag sizes = (ins Index:$count, Index:$rows, Index:$columns);
  string sizesFormat = " $count `by` $rows `by` $columns ";
  let extraClassDeclaration = [{
    ::mlir::OperandRange getOutputs() { return getOperands().slice(3, }] # outputs # [{); }
    ::mlir::OperandRange getInputs() { return getOperands().drop_front(3 + }] # outputs # [{); }
  }];
  let hasVerifier = 1;
}

def Kernel_FactorizeOp : Kernel_MatrixOp<"factorize", 2> {
  let arguments = !con(sizes, (ins Kernel_ViewType:$factors, Kernel_ViewType:$coefficients,
                                   Kernel_ViewType:$input, StrAttr:$kind));
  let assemblyFormat = "$kind" # sizesFormat # [{
    `ins` `(` $input `)` `outs` `(` $factors `,` $coefficients `)` attr-dict
  }];
}

def Kernel_TriangularSolveOp : Kernel_MatrixOp<"triangular_solve", 1> {
  let arguments = !con(sizes, (ins Kernel_ViewType:$output, Kernel_ViewType:$matrix, Kernel_ViewType:$rhs,
                                   UnitAttr:$upper, UnitAttr:$unit));
  let assemblyFormat = sizesFormat # [{
    (`upper` $upper^)? (`unit` $unit^)? `ins` `(` $matrix `,` $rhs `)` `outs` `(` $output `)` attr-dict
  }];
}

def Kernel_TransferOp : Kernel_Op<"transfer", [
    Kernel_InKernel, AllTypesMatch<["source", "target"]>]> {
  let summary = "Copies adjacent elements from the host to the kernel's device, or back";
  let description = [{
    It is the only work of its kernel. With `from`, the source is on another device of
    the same kind, and not on the host.

    ```mlir
    kernel.transfer %count of %source[%offset] to %target to_host : memref<?xf32>
    kernel.transfer %count of %source[%offset] to %target from "cuda:1" : memref<?xf32>
    ```
  }];
  let arguments = (ins Index:$count, Arg<Kernel_Buffer, "", [MemRead]>:$source, Index:$offset,
                       Arg<Kernel_Buffer, "", [MemWrite]>:$target, UnitAttr:$to_host,
                       OptionalAttr<StrAttr>:$peer);
  let assemblyFormat = [{
    $count `of` $source `[` $offset `]` `to` $target (`to_host` $to_host^)? (`from` $peer^)?
    attr-dict `:` type($source)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

defvar kernelAttributes = (ins
  DefaultValuedAttr<ConfinedAttr<I64Attr, [IntNonNegative]>, "0">:$shared,
  UnitAttr:$frozen, OptionalAttr<StrAttr>:$device);

def Kernel_RegionOp : Kernel_Op<"region", [
    NoRegionArguments, NoTerminator, RecursiveMemoryEffects, SingleBlock]> {
  let summary = "A kernel in the host's code";
  let description = [{
    It holds stages, or one op that takes their place, such as `kernel.sort` or
    `kernel.attention`, with their views, their local buffers, and products of sizes.

    The first `shared` loops of all its stages are parallel and the same. Of what
    the kernel writes, an iteration of those loops reads only its own part. A
    schedule can therefore run all stages on one tile before it goes to the next.

    A `frozen` kernel reads only frozen buffers, and runs only when those have
    changed.

    ```mlir
    kernel.region shared 1 on "cuda" {
      ...
    }
    ```
  }];
  let arguments = kernelAttributes;
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`shared` $shared^)? (`frozen` $frozen^)? (`on` $device^)? attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Kernel_FuncOp : Kernel_Op<"func", [
    AutomaticAllocationScope, FunctionOpInterface, IsolatedFromAbove, NoTerminator,
    HasParent<"::mlir::ModuleOp">]> {
  let summary = "An outlined kernel";
  let description = [{
    It has the contents and the rules of a `kernel.region`, until a target's
    schedule replaces them by its own code. A buffer that it writes is reached
    through no other argument. An argument marked `tenon.frozen` changes only
    when the frozen kernels run.

    ```mlir
    kernel.func @kernel_0(%x: memref<?xf32>, %y: memref<?xf32>) shared 1 {
      ...
    }
    ```
  }];
  let arguments = !con(kernelAttributes, (ins
    SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
    OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs));
  let regions = (region SizedRegion<1>:$body);
  let skipDefaultBuilders = 1;
  let builders = [OpBuilder<(ins "::llvm::StringRef":$name, "::mlir::TypeRange":$arguments)>];
  let extraClassDeclaration = [{
    ::mlir::Region *getCallableRegion() { return &getBody(); }
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return {}; }
    /// Whether no op for which `isWork` holds is left in it.
    bool isScheduled();
  }];
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
}

class Kernel_CallingOp<string mnemonic> : Kernel_Op<mnemonic, [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = (ins FlatSymbolRefAttr:$callee, Variadic<AnyType>:$arguments);
  let assemblyFormat = "$callee `(` $arguments `)` attr-dict (`:` type($arguments)^)?";
  let extraClassDefinition = [{
    ::llvm::LogicalResult $cppClass::verifySymbolUses(::mlir::SymbolTableCollection &symbols) {
      return verifyCallee(*this, symbols);
    }
  }];
  let hasVerifier = 1;
}

def Kernel_LaunchOp : Kernel_CallingOp<"launch"> {
  let summary = "Runs a `kernel.func` from the host's code";
  let description = [{
    Kernels run in the order of their launches, but one on an accelerator may
    still be running when the host goes on. The op's location lists the source
    ops that were fused.
  }];
}

def Kernel_CallOp : Kernel_CallingOp<"call"> {
  let summary = "Calls a microkernel from scheduled code, on the same thread";
}

def Kernel_AwaitChecksOp : Kernel_Op<"await_checks"> {
  let summary = "Waits for the launched kernels, and fails the call if a check failed in any";
  let description = [{
    A function writes to its arguments only after this op, so a call that fails a
    check changes none.
  }];
  let assemblyFormat = "attr-dict";
}

#endif // TENON_DIALECT_KERNEL_OPS_TD
