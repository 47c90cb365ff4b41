#include "KernelBuilder.h"
#include "PassInput.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Dialect/Dialect.h"
#include "tenon/Support/Term.h"

using namespace mlir;
using namespace tenon::fusion;

namespace tenon {

#define GEN_PASS_DEF_CHECKVALUERANGESPASS
#include "tenon/Codegen/Passes.h.inc"

/// A stage must store something, so this one reduces the outcomes to a flag
/// that nothing reads.
static void checkRange(ImplicitLocOpBuilder &host, BlockArgument argument,
                       DenseI64ArrayAttr range, bool isUnsigned) {
  auto type = cast<MemRefType>(argument.getType());
  int64_t count = type.getNumElements();
  if (count == 0)
    return;
  Value flat = memref::ReinterpretCastOp::create(
      host, kernel::getBufferType(type.getElementType()), argument,
      host.getIndexAttr(0), OpFoldResult(Index(count).get(host)),
      OpFoldResult(host.getIndexAttr(1)));
  SizeTable sizes;
  Type byte = host.getI8Type();
  kernel::BufferOp flag = allocateBuffer(host, sizes, byte, 1, {});
  flag.setFrozen(true);
  KernelBuilder b(host, sizes, {});
  b.getKernel().setFrozen(true);
  kernel::StageOp stage =
      b.addStage({{count}, 0, {{flag, 0, {0}}}, {{flat, 0, {1}}}});
  Term element(b, stage.getBody()->getArgument(0));
  element = isUnsigned ? element.convert<arith::ExtUIOp>(b.getI64Type())
            : element.getType().isInteger(64)
                ? element
                : element.convert<arith::ExtSIOp>(b.getI64Type());
  Term holds = (element >= element.likeBits(range[0])) &
               (element <= element.likeBits(range[1]));
  emitCheck(b, holds,
            "argument " + Twine(argument.getArgNumber()) +
                " has a value outside its " + kValueRangeAttr);
  kernel::YieldOp::create(b, Value(holds.convert<arith::ExtUIOp>(byte)));

  stage.setIdentityAttr(b.getArrayAttr(b.getZeroAttr(byte)));
  Block *combiner = b.createBlock(&stage.getCombiner(), {}, {byte, byte},
                                  {b.getLoc(), b.getLoc()});
  kernel::YieldOp::create(b, Value(Term(b, combiner->getArgument(0)) |
                                   Term(b, combiner->getArgument(1))));
}

namespace {
struct CheckValueRangesPass
    : impl::CheckValueRangesPassBase<CheckValueRangesPass> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (failed(requireFused(*this, module)))
      return signalPassFailure();
    if (module->hasAttr(kAcceleratorAttr))
      return;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function.isExternal())
        continue;
      auto host = ImplicitLocOpBuilder::atBlockBegin(function.getLoc(),
                                                     &function.front());
      for (BlockArgument argument : function.getArguments()) {
        unsigned position = argument.getArgNumber();
        // Only bool and ui8 are stored as another integer type than their own.
        if (auto range = function.getArgAttrOfType<DenseI64ArrayAttr>(
                position, kValueRangeAttr))
          checkRange(host, argument, range,
                     bool(function.getArgAttr(position, kDtypeAttr)));
      }
    }
  }
};
} // namespace

} // namespace tenon
