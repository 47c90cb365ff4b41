// The call of a `tenon.external` function describes each tensor in a
// `TenonValue`, and passes those to `tenonCallExternal`.

#include "RuntimeCalls.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tenon/Codegen/RuntimeCalls.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Runtime/Layout.h"

using namespace mlir;

namespace tenon::cpu {

namespace {
/// One of an array of `TenonValue`.
struct Description {
  Description(ImplicitLocOpBuilder &b, Value array, size_t position, Type type,
              DictionaryAttr attributes)
      : b(b), array(array), position(position), type(cast<MemRefType>(type)) {
    auto stated = attributes ? attributes.getAs<TypeAttr>(kDtypeAttr) : nullptr;
    dtype = stated ? stated.getValue() : getElementTypeOrSelf(type);
    rank = unsigned(this->type.getRank()) - isa<ComplexType>(dtype);
  }

  Value locate(size_t offset) const {
    auto bytes = int32_t(position * sizeof(TenonValue) + offset);
    return LLVM::GEPOp::create(b, array.getType(), b.getI8Type(), array,
                               ArrayRef<LLVM::GEPArg>(bytes));
  }
  Value locateData() const { return locate(offsetof(TenonValue, data)); }
  Value locateSize(unsigned dim) const {
    return locate(offsetof(TenonValue, sizes) + dim * sizeof(int64_t));
  }
  void store(TypedAttr constant, Value address) const {
    LLVM::StoreOp::create(b, LLVM::ConstantOp::create(b, constant), address);
  }
  void storeType() const {
    store(b.getI32IntegerAttr(
              runtime::parseDtype(formatType(dtype)).value_or(TenonBool)),
          locate(offsetof(TenonValue, dtype)));
    store(b.getI32IntegerAttr(int32_t(rank)),
          locate(offsetof(TenonValue, rank)));
    for (unsigned dim = 0; dim < rank; ++dim)
      store(b.getI64IntegerAttr(type.getDimSize(dim)), locateSize(dim));
  }

  ImplicitLocOpBuilder &b;
  Value array;
  size_t position;
  MemRefType type;
  Type dtype;
  unsigned rank;
};

struct ExternalCallLowering : ConvertOpToLLVMPattern<func::CallOp> {
  ExternalCallLowering(const LLVMTypeConverter &converter,
                       const ExternalFunctions &externals,
                       SymbolTableCollection &symbols)
      : ConvertOpToLLVMPattern(converter, /*benefit=*/2), externals(externals),
        symbols(symbols) {}

  Value readResult(const Description &result,
                   ConversionPatternRewriter &rewriter) const {
    ImplicitLocOpBuilder &b = result.b;
    SmallVector<Value> dynamic, sizes, strides;
    for (unsigned dim = 0; dim < result.rank; ++dim)
      if (result.type.isDynamicDim(dim))
        dynamic.push_back(
            LLVM::LoadOp::create(b, b.getI64Type(), result.locateSize(dim)));
    Value bytes,
        data = LLVM::LoadOp::create(b, getPtrType(), result.locateData());
    rewriter.setInsertionPoint(b.getInsertionBlock(), b.getInsertionPoint());
    getMemRefDescriptorSizes(b.getLoc(), result.type, dynamic, rewriter, sizes,
                             strides, bytes);
    return createMemRefDescriptor(b.getLoc(), result.type, data, data, sizes,
                                  strides, rewriter);
  }

  LogicalResult
  matchAndRewrite(func::CallOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    auto found = externals.find(op.getCalleeAttr().getAttr());
    if (found == externals.end())
      return failure();
    func::FuncOp callee = *found->second.declaration;
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    auto constant = [&](size_t value) -> Value {
      return LLVM::ConstantOp::create(b, b.getI64IntegerAttr(int64_t(value)));
    };
    unsigned given = op.getNumOperands(), made = op.getNumResults();
    b.setInsertionPointToStart(&op->getParentRegion()->front());
    Value array = LLVM::AllocaOp::create(
        b, getPtrType(), b.getI8Type(),
        constant((given + made) * sizeof(TenonValue)), alignof(TenonValue));
    b.setInsertionPoint(op);
    for (auto [index, operand] : llvm::enumerate(adaptor.getOperands())) {
      Description argument(b, array, index, op.getOperand(index).getType(),
                           callee.getArgAttrDict(index));
      MemRefDescriptor memref(operand);
      argument.storeType();
      LLVM::StoreOp::create(b, memref.alignedPtr(b, b.getLoc()),
                            argument.locateData());
      for (unsigned dim = 0; dim < argument.rank; ++dim)
        if (argument.type.isDynamicDim(dim))
          LLVM::StoreOp::create(b, memref.size(b, b.getLoc(), dim),
                                argument.locateSize(dim));
    }
    SmallVector<Description> results;
    for (auto [index, type] : llvm::enumerate(op.getResultTypes()))
      results
          .emplace_back(b, array, given + index, type,
                        callee.getResultAttrDict(index))
          .storeType();
    callRuntime(b, op, "tenonCallExternal",
                {LLVM::AddressOfOp::create(b, found->second.name), array,
                 constant(given), constant(made)},
                symbols);
    rewriter.replaceOp(
        op, llvm::map_to_vector(results, [&](const Description &own) {
          return readResult(own, rewriter);
        }));
    return success();
  }

  const ExternalFunctions &externals;
  SymbolTableCollection &symbols;
};
} // namespace

ExternalFunctions takeExternalFunctions(ModuleOp module) {
  SymbolTable symbols(module);
  ExternalFunctions externals;
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (!function->hasAttr(kExternalAttr))
      continue;
    LLVM::GlobalOp name = addString(symbols, "external", function.getSymName(),
                                    LLVM::Linkage::Private);
    symbols.remove(function);
    function->remove();
    externals.try_emplace(function.getSymNameAttr(),
                          ExternalFunction{function, name});
  }
  return externals;
}

void populateExternalCallPatterns(const LLVMTypeConverter &converter,
                                  RewritePatternSet &patterns,
                                  const ExternalFunctions &externals,
                                  SymbolTableCollection &symbols) {
  patterns.add<ExternalCallLowering>(converter, externals, symbols);
}

} // namespace tenon::cpu
