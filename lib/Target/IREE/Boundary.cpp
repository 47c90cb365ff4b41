#include "Parameters.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "tenon/Codegen/Callees.h"
#include "tenon/Dialect/TensorBuilder.h"
#include "tenon/Runtime/Layout.h"
#include "tenon/Support/Diagnostics.h"
#include "tenon/Support/Index.h"
#include "tenon/Support/Term.h"
#include "tenon/Target/IREE/Dialects.h"
#include "tenon/Target/IREE/Passes.h"
#include "tenon/Target/IREE/Program.h"

using namespace mlir;

namespace tenon {

#define GEN_PASS_DEF_IREEBOUNDARYPASS
#include "tenon/Target/IREE/Passes.h.inc"

/// A smaller constant stays in the IR, where IREE may fold it.
static constexpr size_t kMinParameterBytes = 256;

/// The tensor that a number of this type is passed in.
static RankedTensorType getCarrier(Type type) {
  Builder b(type.getContext());
  if (auto complex = dyn_cast<ComplexType>(type))
    return RankedTensorType::get(2, complex.getElementType());
  return RankedTensorType::get({}, type.isIndex()      ? b.getI64Type()
                                   : type.isInteger(1) ? b.getI8Type()
                                                       : type);
}

static Value unpack(ImplicitLocOpBuilder &b, Value carrier, Type type) {
  if (isa<ComplexType>(type)) {
    auto read = [&](int64_t part) {
      return tensor::ExtractOp::create(
          b, carrier, Value(arith::ConstantIndexOp::create(b, part)));
    };
    Value real = read(0), imaginary = read(1);
    return complex::CreateOp::create(b, type, real, imaginary);
  }
  Term element(b, tensor::ExtractOp::create(b, carrier, ValueRange()));
  return type.isIndex()      ? element.convert<arith::IndexCastOp>(type)
         : type.isInteger(1) ? element.ne(0)
                             : element;
}

static Value pack(ImplicitLocOpBuilder &b, Value number) {
  RankedTensorType carrier = getCarrier(number.getType());
  SmallVector<Value> elements{number};
  if (isa<ComplexType>(number.getType()))
    elements = {b.createOrFold<complex::ReOp>(number),
                b.createOrFold<complex::ImOp>(number)};
  else if (number.getType().isIndex())
    elements[0] =
        arith::IndexCastOp::create(b, carrier.getElementType(), number);
  else if (number.getType().isInteger(1))
    elements[0] = arith::ExtUIOp::create(b, carrier.getElementType(), number);
  return tensor::FromElementsOp::create(b, carrier, elements);
}

static void checkWrittenShapes(func::FuncOp function) {
  function.walk([&](func::ReturnOp exit) {
    ImplicitLocOpBuilder b(exit.getLoc(), exit);
    for (auto [index, result] : llvm::enumerate(exit.getOperands())) {
      auto target =
          function.getResultAttrOfType<IntegerAttr>(index, kMutatesAttr);
      auto getSizes = [&](Value tensor) {
        return toIndices(b, tensor::getMixedSizes(b, b.getLoc(), tensor));
      };
      if (target)
        for (auto [own, wanted] :
             llvm::zip(getSizes(result),
                       getSizes(function.getArgument(target.getInt()))))
          emitCheck(b, compare(b, arith::CmpIPredicate::eq, own, wanted),
                    kWrongWrittenShape, {TenonSizeError});
    }
  });
}

/// Tenon's runtime checks these too, but a .vmfb may run without that.
static void checkSizeRanges(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
    for (bool isLeast : {true, false}) {
      auto limits = function.getArgAttrOfType<DenseI64ArrayAttr>(
          index, isLeast ? kMinSizesAttr : kMaxSizesAttr);
      for (int64_t dim = 0; limits && dim < limits.size(); ++dim) {
        if (limits[dim] == (isLeast ? 0 : INT64_MAX))
          continue;
        Index size(b, tensor::getMixedSize(b, b.getLoc(), argument, dim));
        emitCheck(b,
                  compare(b,
                          isLeast ? arith::CmpIPredicate::sge
                                  : arith::CmpIPredicate::sle,
                          size, limits[dim]),
                  "size " + Twine(dim) + " of argument " + Twine(index) +
                      (isLeast ? " is below " : " is above ") +
                      Twine(limits[dim]),
                  {TenonSizeError});
      }
    }
  }
}

/// IREE's tools and bindings pass numbers in several ways, and tensors in one.
static void passNumbersInTensors(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  for (BlockArgument argument : function.getArguments()) {
    Type type = argument.getType();
    if (isa<TensorType>(type))
      continue;
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    argument.setType(getCarrier(type));
    Value number = uses.empty() ? nullptr : unpack(b, argument, type);
    for (OpOperand *use : uses)
      use->set(number);
  }
  function.walk([&](func::ReturnOp exit) {
    b.setInsertionPoint(exit);
    for (OpOperand &operand : exit->getOpOperands())
      if (!isa<TensorType>(operand.get().getType()))
        operand.set(pack(b, operand.get()));
  });
  auto results =
      llvm::map_to_vector(function.getResultTypes(), [](Type type) -> Type {
        return isa<TensorType>(type) ? type : getCarrier(type);
      });
  function.setFunctionType(
      b.getFunctionType(function.front().getArgumentTypes(), results));
}

/// Declares a parameter before the function that `b` is in, and reads it at
/// `b`.
static Value loadParameter(ImplicitLocOpBuilder &b, StringRef scope,
                           const std::string &key, Type type) {
  std::string name = ("tenon." + scope + "." + key).str();
  ImplicitLocOpBuilder outer(
      b.getLoc(), b.getBlock()->getParent()->getParentOfType<func::FuncOp>());
  Attribute source = iree::getForeignAttr(
      b, "flow", "parameter.named<\"" + scope + "\"::\"" + key + "\">", type);
  iree::createForeign(outer, "util.global", {}, {},
                      {{"sym_name", b.getStringAttr(name)},
                       {"sym_visibility", b.getStringAttr("private")},
                       {"type", TypeAttr::get(type)},
                       {"initial_value", source}});
  return iree::createForeign(
             b, "util.global.load", {}, type,
             {{"global", FlatSymbolRefAttr::get(b.getContext(), name)},
              {"is_immutable", b.getUnitAttr()}})
      ->getResult(0);
}

static void freezeArguments(func::FuncOp function) {
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(function.getLoc(), &function.front());
  SmallVector<int64_t> positions;
  llvm::BitVector frozen(function.getNumArguments());
  for (auto [position, argument] : llvm::enumerate(function.getArguments())) {
    auto type = dyn_cast<RankedTensorType>(argument.getType());
    if (!function.getArgAttr(position, kFrozenAttr) || !type ||
        !type.hasStaticShape() || type.getNumElements() == 0)
      continue;
    argument.replaceAllUsesWith(
        loadParameter(b, "frozen", std::to_string(position), type));
    positions.push_back(int64_t(position));
    frozen.set(position);
  }
  (void)function.eraseArguments(frozen);
  if (!positions.empty())
    function->setAttr(iree::kFrozenPositionsAttr,
                      b.getDenseI64ArrayAttr(positions));
}

static ArrayRef<char> getBytes(Attribute value) {
  if (auto resource = dyn_cast<DenseResourceElementsAttr>(value))
    return resource.getData();
  auto dense = dyn_cast<DenseIntOrFPElementsAttr>(value);
  return dense && !dense.isSplat() ? dense.getRawData() : ArrayRef<char>();
}

static llvm::Error exportConstants(ModuleOp module, StringRef path) {
  SmallVector<iree::Parameter, 0> parameters;
  module.walk([&](arith::ConstantOp constant) {
    ArrayRef<char> bytes = getBytes(constant.getValue());
    std::optional<TenonDtype> dtype = runtime::parseDtype(
        formatType(getElementTypeOrSelf(constant.getType())));
    if (bytes.size() < kMinParameterBytes || !dtype)
      return;
    ArrayRef<int64_t> shape = cast<ShapedType>(constant.getType()).getShape();
    parameters.push_back(
        {std::to_string(parameters.size()),
         runtime::makeRowMajor(*dtype, shape,
                               const_cast<char *>(bytes.data()))});
    ImplicitLocOpBuilder b(constant.getLoc(), constant);
    constant.replaceAllUsesWith(loadParameter(
        b, "constants", parameters.back().name, constant.getType()));
    constant.erase();
  });
  return parameters.empty() ? llvm::Error::success()
                            : iree::writeParameters(path, parameters);
}

static void dropOwnAttributes(ModuleOp module) {
  auto filter = [&](DictionaryAttr attributes) {
    return DictionaryAttr::get(
        module.getContext(),
        llvm::filter_to_vector(attributes, [](NamedAttribute attribute) {
          return !attribute.getName().strref().starts_with("tenon.");
        }));
  };
  module.walk([&](Operation *op) {
    op->setDiscardableAttrs(filter(op->getDiscardableAttrDictionary()));
    if (auto region = dyn_cast<scf::ExecuteRegionOp>(op))
      region.setNoInline(false);
    if (auto function = dyn_cast<func::FuncOp>(op)) {
      SmallVector<DictionaryAttr> arguments, results;
      function.getAllArgAttrs(arguments);
      function.getAllResultAttrs(results);
      function.setAllArgAttrs(llvm::map_to_vector(arguments, filter));
      function.setAllResultAttrs(llvm::map_to_vector(results, filter));
    }
  });
}

namespace {
struct IREEBoundaryPass : impl::IREEBoundaryPassBase<IREEBoundaryPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (Operation *function = findRecursion(module)) {
      emitRefusal(function->getLoc())
          << "'func.func' op has no lowering to IREE, whose compiler does not "
             "end on recursion";
      return signalPassFailure();
    }
    separateCallees(module);
    auto entries = llvm::filter_to_vector(
        module.getOps<func::FuncOp>(), [](func::FuncOp function) {
          return function.isPublic() && !function.isExternal();
        });
    llvm::for_each(entries, checkSizeRanges);
    llvm::for_each(entries, checkWrittenShapes);
    convertChecksToAsserts(module);
    // IREE loads all parameters with the module, and a call has only its own.
    if (freezes && entries.size() == 1)
      freezeArguments(entries.front());

    llvm::for_each(entries, passNumbersInTensors);
    dropOwnAttributes(module);
    if (parameters.empty())
      return;
    if (llvm::Error error = exportConstants(module, parameters)) {
      emitError(module.getLoc(),
                "cannot write the parameters: " + toString(std::move(error)));
      signalPassFailure();
    }
  }
};
} // namespace

} // namespace tenon
