#ifndef TENON_DIALECT_ATTRIBUTES_TD
#define TENON_DIALECT_ATTRIBUTES_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "tenon/Dialect/Base.td"

def Tenon_DeviceAttr : AttrDef<Tenon_Dialect, "Device"> {
  let mnemonic = "device";
  let summary = "A PyTorch device";
  let description = [{
    One of PyTorch's device types, with an optional index:
    `#tenon.device<cpu>`, `#tenon.device<cuda:1>`.
  }];
  let parameters = (ins StringRefParameter<"the device type">:$kind,
                        OptionalParameter<"std::optional<unsigned>", "which device of that type">:$index);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    /// "cuda:1"
    std::string str() const;
    bool isCpu() const { return getKind() == "cpu"; }
    /// A device, or its name as lowered IR holds it. Null for anything else.
    static DeviceAttr read(::mlir::Attribute attribute);
  }];
}

def Tenon_PlacedAttr : AttrDef<Tenon_Dialect, "Placed"> {
  let mnemonic = "placed";
  let summary = "What a constant with a device folds to";
  let description = "Folding merges constants of equal attributes, so the device is part of this one.";
  let parameters = (ins "::mlir::ElementsAttr":$value, "DeviceAttr":$device);
  let assemblyFormat = "`<` $value `on` $device `>`";
}

#endif // TENON_DIALECT_ATTRIBUTES_TD
