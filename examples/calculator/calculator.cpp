// A frontend for a tiny language, on Tenon's C++ API. `x` is the i32 vector
// [1, 2, 3, 4], and numbers are Python's:
//
//   $ calculator "(x + 1) / 2 - sum(x)"
//   tensor<4xf32> -9 -8.5 -8 -7.5

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/ImplicitLocOpBuilder.h"
#include "tenon/Compiler/Executable.h"
#include "tenon/Dialect/Ops.h"
#include "llvm/Support/Format.h"

using namespace mlir;

namespace {
/// Builds ops as it reads. The dialect infers their types.
class Parser {
public:
  Parser(ImplicitLocOpBuilder &b, StringRef text, Value x)
      : b(b), whole(text), rest(text), x(x) {}

  Value parse() {
    Value result = parseSum();
    if (!rest.empty())
      fail("an operator");
    return result;
  }

private:
  [[noreturn]] void fail(StringRef expected) {
    llvm::errs() << "column " << whole.size() - rest.size() + 1 << ": expected "
                 << expected << "\n";
    exit(EXIT_FAILURE);
  }

  bool take(StringRef token) {
    rest = rest.ltrim();
    return rest.consume_front(token);
  }

  template <typename Op, typename... Rest>
  Value make(Value lhs, Value rhs, Rest... absent) {
    return Op::create(b, lhs, rhs, absent..., /*default_dtype=*/TypeAttr());
  }

  Value parseSum() {
    for (Value sum = parseProduct();;) {
      if (take("+"))
        sum = make<tenon::AddOp>(sum, parseProduct(), /*alpha=*/Value());
      else if (take("-"))
        sum = make<tenon::SubOp>(sum, parseProduct(), /*alpha=*/Value());
      else
        return sum;
    }
  }

  Value parseProduct() {
    for (Value product = parseAtom();;) {
      if (take("*"))
        product = make<tenon::MulOp>(product, parseAtom());
      else if (take("/"))
        product = make<tenon::DivOp>(product, parseAtom());
      else
        return product;
    }
  }

  Value parseAtom() {
    if (take("x"))
      return x;
    if (take("sum")) {
      Value input = parseAtom();
      if (tenon::getShapeOf(input.getType()).empty())
        return input;
      return tenon::SumOp::create(b, input, ArrayRef<int64_t>{0},
                                  /*keepdim=*/false);
    }
    if (take("(")) {
      Value inner = parseSum();
      return take(")") ? inner : (fail("')'"), nullptr);
    }
    StringRef digits =
        rest.take_while([](char each) { return isdigit(each) || each == '.'; });
    int64_t integer = 0;
    double real = 0;
    if (digits.getAsDouble(real))
      fail("x, a number, sum or '('");
    rest = rest.drop_front(digits.size());
    return arith::ConstantOp::create(b, digits.getAsInteger(10, integer)
                                            ? TypedAttr(b.getF64FloatAttr(real))
                                            : b.getI64IntegerAttr(integer));
  }

  ImplicitLocOpBuilder &b;
  StringRef whole, rest;
  Value x;
};
} // namespace

int main(int argc, char **argv) {
  DialectRegistry registry;
  tenon::registerDialects(registry);
  MLIRContext context(registry);
  context.loadDialect<tenon::TenonDialect, func::FuncDialect>();
  ImplicitLocOpBuilder b(UnknownLoc::get(&context), &context);
  OwningOpRef<ModuleOp> module = ModuleOp::create(b);
  b.setInsertionPointToEnd(module->getBody());

  Type vector = RankedTensorType::get(4, b.getI32Type());
  auto function =
      func::FuncOp::create(b, "main", b.getFunctionType(vector, {}));
  b.setInsertionPointToEnd(function.addEntryBlock());
  Value value =
      Parser(b, argc == 2 ? argv[1] : "", function.getArgument(0)).parse();
  Type printed =
      RankedTensorType::get(tenon::getShapeOf(value.getType()), b.getF64Type());
  func::ReturnOp::create(b,
                         tenon::CastOp::create(b, printed, value).getResult());
  function.setType(b.getFunctionType(vector, printed));

  std::unique_ptr<tenon::Executable> executable =
      tenon::Executable::compile(*module, {.target = "cpu"});
  if (!executable)
    return EXIT_FAILURE;
  std::array<int32_t, 4> elements{1, 2, 3, 4};
  int64_t size = elements.size();
  TenonValue x = tenonTensor(TenonInt32, 1, &size, elements.data()), result;
  if (auto error = executable->lookup("main")->call({&x, 1}, {&result, 1})) {
    llvm::errs() << *error << "\n";
    return EXIT_FAILURE;
  }
  tenon::runtime::OwnedMemory memory(result.data);
  llvm::outs() << value.getType();
  for (double each :
       ArrayRef(static_cast<double *>(result.data), result.rank ? size : 1))
    llvm::outs() << llvm::format(" %g", each);
  llvm::outs() << "\n";
}
