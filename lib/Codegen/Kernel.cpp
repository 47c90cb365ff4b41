#include "tenon/Codegen/Kernel.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace tenon {

MemRefType getBufferType(Type element) {
  return MemRefType::get(ShapedType::kDynamic, element);
}

int64_t getByteSize(Type element) {
  return element.isIndex() ? 8
                           : llvm::divideCeilSigned(
                                 int64_t(element.getIntOrFloatBitWidth()), 8);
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

SmallVector<func::CallOp> findLaunches(ModuleOp module,
                                       const SymbolTable &symbols) {
  SmallVector<func::CallOp> calls;
  module.walk([&](func::CallOp call) {
    if (symbols.lookup(call.getCallee())->hasAttr(kKernelAttr) &&
        !call->getParentOfType<func::FuncOp>()->hasAttr(kKernelAttr))
      calls.push_back(call);
  });
  return calls;
}

Type View::getElementType() const { return getElementTypeOrSelf(buffer); }

Index View::locate(ArrayRef<Index> point) const {
  Index position = offset;
  for (auto [index, stride] : llvm::zip_equal(point, strides))
    position = position + index * stride;
  return position;
}

Stage Stage::read(ImplicitLocOpBuilder &b, linalg::GenericOp op) {
  Stage stage;
  stage.sizes.resize(op.getNumLoops());
  stage.origin.resize(op.getNumLoops());
  stage.parallelCount = op.getNumParallelLoops();
  for (OpOperand &operand : op->getOpOperands()) {
    auto cast = operand.get().getDefiningOp<memref::ReinterpretCastOp>();
    Indices sizes = toIndices(b, cast.getMixedSizes());
    llvm::copy(sizes, stage.sizes.begin());
    View view{cast.getSource(), Index(b, cast.getMixedOffsets().front()),
              toIndices(b, cast.getMixedStrides())};
    view.strides.resize(op.getNumLoops());
    stage.inputs.push_back(view);
  }
  stage.output = stage.inputs.pop_back_val();
  stage.body = op.getBody();
  stage.value = stage.body->getTerminator()->getOperand(0);
  stage.isContraction = op->hasAttr(kContractionAttr);
  if (op.getNumReductionLoops() == 0)
    return stage;

  stage.combiner = stage.value.getDefiningOp();
  stage.value = stage.combiner->getOperand(1);
  auto fill = cast<linalg::FillOp>(op->getPrevNode());
  matchPattern(fill.value(), m_Constant(&stage.identity));
  return stage;
}

Stage Stage::copy(const Indices &sizes, View from, View to) {
  return {sizes,
          Indices(sizes.size()),
          unsigned(sizes.size()),
          {std::move(from)},
          std::move(to)};
}

Stage Stage::slice(unsigned loop, Index begin, Index extent) const {
  Stage part = *this;
  part.sizes[loop] = extent;
  part.origin[loop] = origin[loop] + begin;
  for (View &view :
       llvm::concat<View>(part.inputs, MutableArrayRef(part.output)))
    view.offset = view.offset + begin * view.strides[loop];
  return part;
}

unsigned Stage::getFactor(unsigned side) const {
  Value factor = value.getDefiningOp()->getOperand(side);
  if (auto widened = factor.getDefiningOp<arith::ExtFOp>())
    factor = widened.getIn();
  return cast<BlockArgument>(factor).getArgNumber();
}

Indices getDenseStrides(ArrayRef<Index> sizes) {
  Indices strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return strides;
}

} // namespace tenon
