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
}

#endif // TENON_DIALECT_ATTRIBUTES_TD
