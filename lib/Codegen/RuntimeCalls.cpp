#include "tenon/Codegen/RuntimeCalls.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon {

bool isRuntimeName(StringRef name) {
  return name.starts_with("tenonCuda") || name.starts_with("tenonArgsort") ||
         llvm::is_contained({"tenonAwaitChecks", "tenonCheckStack",
                             "tenonEnterKernel", "tenonRequireMatrixTiles",
                             "tenonRetain"},
                            name);
}

Value callRuntime(ImplicitLocOpBuilder &b, SymbolTable &symbols, StringRef name,
                  ValueRange operands, Type result) {
  auto function = symbols.lookup<func::FuncOp>(name);
  if (!function) {
    function = func::FuncOp::create(
        b.getLoc(), name,
        b.getFunctionType(TypeRange(operands),
                          result ? TypeRange(result) : TypeRange()));
    function.setPrivate();
    symbols.insert(function);
  }
  auto call = func::CallOp::create(b, function, operands);
  return result ? call.getResult(0) : Value();
}

LLVM::GlobalOp addString(SymbolTable &symbols, StringRef name, StringRef text,
                         LLVM::Linkage linkage) {
  OpBuilder detached(symbols.getOp()->getContext());
  std::string data = text.str() + '\0';
  auto global = LLVM::GlobalOp::create(
      detached, symbols.getOp()->getLoc(),
      LLVM::LLVMArrayType::get(detached.getI8Type(), data.size()),
      /*isConstant=*/true, linkage, name, detached.getStringAttr(data));
  symbols.insert(global);
  return global;
}

} // namespace tenon
