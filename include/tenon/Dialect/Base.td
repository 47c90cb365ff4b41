// The dialect, its types, and the base class of its ops.

#ifndef TENON_DIALECT_BASE_TD
#define TENON_DIALECT_BASE_TD

include "mlir/IR/OpBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tenon/Dialect/Interfaces.td"

def Tenon_Dialect : Dialect {
  let name = "tenon";
  let cppNamespace = "::tenon";
  let summary = "Tensor programs with the meaning that eager PyTorch gives them";
  let description = [{
    Ops take ranked builtin tensors, whose sizes may be dynamic, and Python
    numbers, which are bare `i1`, `i64`, `f64` and `complex<f64>` values.
    Tensors are values: no op writes to its operands. Promotion and
    broadcasting are implicit, and every declared type is verified against
    them.

    Sizes are `index` values: read them with `tensor.dim` and compute with
    `arith`. Dimension numbers count from 0 and are never negative.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::complex::ComplexDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::tensor::TensorDialect"
  ];
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    std::optional<ParseOpHook> getParseOperationHook(::llvm::StringRef name) const override;

  private:
    void registerOperations();
  }];
}

def Tenon_Tensor : Type<CPred<"::tenon::isTensor($_self)">,
    "tensor of a PyTorch dtype, of rank 16 or less", "::mlir::RankedTensorType">;
def Tenon_Number : Type<CPred<"::tenon::isNumber($_self)">,
    "number (i1, i64, f64 or complex<f64>)">;
def Tenon_Operand : AnyTypeOf<[Tenon_Tensor, Tenon_Number]>;

def Tenon_DtypeAttr : TypeAttrOf<Type<CPred<"::tenon::isDtype($_self)">, "dtype">>;
def Tenon_FloatDtypeAttr : TypeAttrOf<AnyTypeOf<[F16, BF16, F32, F64]>>;

// The op raises on some values of its operands, whatever their sizes.
def Tenon_MayRaise : NativeOpTrait<"MayRaise"> { let cppNamespace = "::tenon"; }

// No op has effects, so an unused one is dropped even if it could raise. It is
// speculated only where it cannot.
class Tenon_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tenon_Dialect, mnemonic, traits # [NoMemoryEffect,
         DeclareOpInterfaceMethods<ConditionallySpeculatable>,
         DeclareOpInterfaceMethods<Tenon_DeviceRuleOpInterface>]> {
  // The DeviceRole of each operand. The last stands for all that follow.
  list<string> deviceRoles = ["Joins"];
  // An expression for `getStatedDevice`, and the one for an optional `$device`.
  string statedDevice = "std::nullopt";
  string ownDevice = "getDevice()";
  let results = (outs Tenon_Tensor:$result);
  let hasVerifier = 1;
  string unaryTypes = " attr-dict `:` custom<UnaryTypes>(type($input), type($result))";
  code definitions = "";
  let extraClassDefinition = [{
    ::mlir::Speculation::Speculatability $cppClass::getSpeculatability() {
      return ::tenon::getSpeculatability(*this);
    }
    std::optional<DeviceAttr> $cppClass::getStatedDevice() { return }] # statedDevice # [{; }
    DeviceRole $cppClass::getDeviceRole(unsigned operand) {
      using enum DeviceRole;
      constexpr std::array roles{ }] # !interleave(deviceRoles, ", ") # [{ };
      return roles[std::min<size_t>(operand, roles.size() - 1)];
    }
  }] # definitions;
}

// An op whose one `infer` function serves its builders and its verifier.
class Tenon_InferredOp<string mnemonic, list<Trait> traits = []>
    : Tenon_Op<mnemonic, traits # [DeclareOpInterfaceMethods<InferTypeOpInterface>]> {
  code declarations = "";
  // The body of `infer`, for a family whose ops share it.
  code inference = "";
  let extraClassDeclaration = [{
    static ::llvm::LogicalResult infer(Adaptor op, Inference &inference);
    static bool isCompatibleReturnTypes(::mlir::TypeRange lhs, ::mlir::TypeRange rhs) {
      return areCompatible(lhs, rhs);
    }
  }] # declarations;
  let definitions = [{
    ::llvm::LogicalResult $cppClass::inferReturnTypes(
        ::mlir::MLIRContext *, std::optional<::mlir::Location> loc,
        ::mlir::ValueRange operands, ::mlir::DictionaryAttr attributes,
        ::mlir::OpaqueProperties properties, ::mlir::RegionRange,
        ::llvm::SmallVectorImpl<::mlir::Type> &types) {
      Adaptor op(operands, attributes, properties);
      // A builder infers before the op exists, and so before it is verified.
      if (loc && failed(op.verify(*loc)))
        return ::llvm::failure();
      Inference inference(getOperationName(), loc, types);
      return infer(op, inference);
    }
    ::llvm::LogicalResult $cppClass::verify() { return verifyResultTypes(*this); }
  }] # !if(!empty(inference), "", [{
    ::llvm::LogicalResult $cppClass::infer(Adaptor op, Inference &inference) {
  }] # inference # "}");
}

#endif // TENON_DIALECT_BASE_TD
