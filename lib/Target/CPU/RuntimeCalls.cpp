#include "RuntimeCalls.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Runtime/Failure.h"

using namespace mlir;

namespace tenon::cpu {

/// On a task function: the first slot of scratch memory that its parent leaves.
static constexpr StringLiteral kFirstSlotAttr = "first_slot";

/// Those that tasks may read, and must not reuse.
static int64_t countSharedSlots(func::FuncOp function) {
  int64_t count = 0;
  function.walk([&](memref::AllocaOp scratch) {
    count += !scratch->getParentOfType<scf::ForallOp>();
  });
  return count;
}

Value callRuntime(OpBuilder &b, Operation *at, StringRef name,
                  ValueRange operands, SymbolTableCollection &symbols,
                  Type result) {
  FailureOr<LLVM::LLVMFuncOp> function = LLVM::lookupOrCreateFn(
      b, at->getParentOfType<ModuleOp>(), name,
      llvm::to_vector(operands.getTypes()),
      result ? result : LLVM::LLVMVoidType::get(b.getContext()),
      /*isVarArg=*/false, /*isReserved=*/true, &symbols);
  // User functions have a prefix by now, so the name cannot be taken.
  return LLVM::CallOp::create(b, at->getLoc(), function.value_or(nullptr),
                              operands)
      .getResult();
}

DenseSet<StringAttr> outlineParallelLoops(ModuleOp module) {
  DenseSet<StringAttr> tasks;
  SymbolTable symbols(module);
  module.walk([&](scf::ForallOp loop) {
    auto parent = loop->getParentOfType<func::FuncOp>();
    llvm::SetVector<Value> captured;
    getUsedValuesDefinedAbove(loop.getRegion(), captured);
    ImplicitLocOpBuilder b(loop.getLoc(), loop);
    SmallVector<Value> operands = loop.getUpperBound(b);
    Block &body = *loop.getBody();
    for (Value value : captured) {
      b.setInsertionPointToStart(&body);
      Value inside;
      if (matchPattern(value, m_Constant())) {
        inside = b.clone(*value.getDefiningOp())->getResult(0);
      } else {
        inside = body.addArgument(value.getType(), value.getLoc());
        operands.push_back(value);
      }
      replaceAllUsesInRegionWith(value, inside, loop.getRegion());
    }
    body.getTerminator()->erase();
    b.setInsertionPointToEnd(&body);
    func::ReturnOp::create(b);

    auto task = func::FuncOp::create(
        loop.getLoc(), (parent.getSymName() + "_task").str(),
        b.getFunctionType(body.getArgumentTypes(), {}));
    task.setPrivate();
    task->setAttr(kFirstSlotAttr,
                  b.getI64IntegerAttr(countSharedSlots(parent)));
    task.getBody().takeBody(loop.getRegion());
    tasks.insert(symbols.insert(task, parent->getIterator()));
    b.setInsertionPoint(loop);
    func::CallOp::create(b, task, operands);
    loop.erase();
  });
  return tasks;
}

static Value getWord(ImplicitLocOpBuilder &b, Value words, int32_t index) {
  return LLVM::GEPOp::create(b, words.getType(), b.getI64Type(), words,
                             ArrayRef<LLVM::GEPArg>(index));
}

/// Reads a value with one word for each of its scalars, from `next` on.
static Value loadWords(ImplicitLocOpBuilder &b, Type type, Value words,
                       int32_t &next) {
  auto aggregate = dyn_cast<LLVM::LLVMStructType>(type);
  if (!aggregate)
    return LLVM::LoadOp::create(b, type, getWord(b, words, next++));
  Value result = LLVM::PoisonOp::create(b, type);
  for (auto [index, field] : llvm::enumerate(aggregate.getBody()))
    result = LLVM::InsertValueOp::create(
        b, result, loadWords(b, field, words, next), int64_t(index));
  return result;
}

static void storeWords(ImplicitLocOpBuilder &b, Value value, Value words,
                       int32_t &next) {
  size_t fields = 0;
  if (auto aggregate = dyn_cast<LLVM::LLVMStructType>(value.getType()))
    fields = aggregate.getBody().size();
  else if (auto array = dyn_cast<LLVM::LLVMArrayType>(value.getType()))
    fields = array.getNumElements();
  else
    LLVM::StoreOp::create(b, value, getWord(b, words, next++));
  for (size_t index = 0; index < fields; ++index)
    storeWords(b, LLVM::ExtractValueOp::create(b, value, int64_t(index)), words,
               next);
}

/// Starts a function that calls `callee`. Its first argument holds those of
/// `callee` as words; its second is of type `extra`.
static LLVM::LLVMFuncOp beginWrapper(ImplicitLocOpBuilder &b,
                                     LLVM::LLVMFuncOp callee, const Twine &name,
                                     Type extra) {
  b.setInsertionPointAfter(callee);
  auto type =
      LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                  {b.getType<LLVM::LLVMPointerType>(), extra});
  auto wrapper = LLVM::LLVMFuncOp::create(b, name.str(), type);
  b.setInsertionPointToStart(wrapper.addEntryBlock(b));
  b.setInsertionPoint(LLVM::ReturnOp::create(b, ValueRange()));
  callee.setAlwaysInline(true);
  return wrapper;
}

static SmallVector<Value> loadAll(ImplicitLocOpBuilder &b, TypeRange types,
                                  Value words) {
  int32_t next = 0;
  return llvm::map_to_vector(
      types, [&](Type type) { return loadWords(b, type, words, next); });
}

void addEntryPoint(LLVM::LLVMFuncOp function, StringRef name) {
  ImplicitLocOpBuilder b(function.getLoc(), function.getContext());
  LLVM::LLVMFuncOp entry =
      beginWrapper(b, function, name, b.getType<LLVM::LLVMPointerType>());
  auto call = LLVM::CallOp::create(
      b, function,
      loadAll(b, function.getArgumentTypes(), entry.getArgument(0)));
  int32_t next = 0;
  if (Value results = call.getResult())
    storeWords(b, results, entry.getArgument(1), next);
}

void launchParallelCalls(ModuleOp module, const DenseSet<StringAttr> &tasks) {
  SymbolTableCollection symbols;
  SmallVector<LLVM::CallOp> calls;
  module.walk([&](LLVM::CallOp call) {
    if (call.getCallee() && tasks.contains(call.getCalleeAttr().getAttr()))
      calls.push_back(call);
  });
  for (LLVM::CallOp call : calls) {
    auto body =
        symbols.lookupSymbolIn<LLVM::LLVMFuncOp>(module, call.getCalleeAttr());
    ImplicitLocOpBuilder b(call.getLoc(), call.getContext());
    ValueRange captured = call.getArgOperands().drop_front();
    LLVM::LLVMFuncOp task =
        beginWrapper(b, body, body.getSymName() + "_entry", b.getI64Type());
    task.setLinkage(LLVM::Linkage::Internal);
    SmallVector<Value> arguments =
        loadAll(b, TypeRange(captured), task.getArgument(0));
    arguments.insert(arguments.begin(), task.getArgument(1));
    LLVM::CallOp::create(b, body, arguments);

    b.setInsertionPointToStart(&call->getParentRegion()->front());
    Value words = LLVM::AllocaOp::create(
        b, b.getType<LLVM::LLVMPointerType>(), b.getI64Type(),
        LLVM::ConstantOp::create(
            b, b.getI64IntegerAttr(int64_t(captured.size()))));
    b.setInsertionPoint(call);
    int32_t next = 0;
    for (Value value : captured)
      storeWords(b, value, words, next);
    callRuntime(
        b, call, "tenonParallelFor",
        {LLVM::AddressOfOp::create(b, task), words, call.getArgOperands()[0]},
        symbols);
    call.erase();
  }
}

namespace {
template <typename Op>
struct RuntimePattern : ConvertOpToLLVMPattern<Op> {
  RuntimePattern(const LLVMTypeConverter &converter,
                 SymbolTableCollection &symbols)
      : ConvertOpToLLVMPattern<Op>(converter, /*benefit=*/2), symbols(symbols) {
  }

  SymbolTableCollection &symbols;
};

struct CheckLowering : RuntimePattern<CheckOp> {
  using RuntimePattern::RuntimePattern;

  LogicalResult
  matchAndRewrite(CheckOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    std::string text = encodeCheck(op);
    LLVM::GlobalOp &message = messages[text];
    if (!message) {
      OpBuilder::InsertionGuard guard(rewriter);
      rewriter.setInsertionPointToStart(
          op->getParentOfType<ModuleOp>().getBody());
      message = LLVM::GlobalOp::create(
          rewriter, loc,
          LLVM::LLVMArrayType::get(rewriter.getI8Type(), text.size()),
          /*isConstant=*/true, LLVM::Linkage::Private,
          "message." + std::to_string(messages.size()),
          rewriter.getStringAttr(text));
    }
    Block *before = op->getBlock();
    Block *after = rewriter.splitBlock(before, op->getIterator());
    Block *failure =
        rewriter.createBlock(before->getParent(), before->getParent()->end());
    SmallVector<Value> operands{
        LLVM::AddressOfOp::create(rewriter, loc, message)};
    llvm::append_range(operands, adaptor.getValues());
    operands.resize(1 + runtime::kMaxCheckValues,
                    createIndexAttrConstant(rewriter, loc, getIndexType(), 0));
    callRuntime(rewriter, op, "tenonFailCheck", operands, symbols);
    LLVM::UnreachableOp::create(rewriter, loc);
    rewriter.setInsertionPointToEnd(before);
    LLVM::CondBrOp::create(rewriter, loc, adaptor.getHolds(), after, failure);
    rewriter.eraseOp(op);
    return success();
  }

  mutable llvm::StringMap<LLVM::GlobalOp> messages;
};

/// Each allocation in a function has a slot of its own in each thread. All
/// functions but tasks number their slots from 0, so one that a kernel calls
/// must have none.
struct ScratchLowering : RuntimePattern<memref::AllocaOp> {
  using RuntimePattern::RuntimePattern;

  LogicalResult
  matchAndRewrite(memref::AllocaOp op, OpAdaptor adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Location loc = op.getLoc();
    SmallVector<Value> sizes, strides;
    Value bytes;
    getMemRefDescriptorSizes(loc, op.getType(), adaptor.getDynamicSizes(),
                             rewriter, sizes, strides, bytes);
    auto function = op->getParentOfType<FunctionOpInterface>();
    auto first = function->getAttrOfType<IntegerAttr>(kFirstSlotAttr);
    Value slot = createIndexAttrConstant(rewriter, loc, getIndexType(),
                                         (first ? first.getInt() : 0) +
                                             slots[function]++);
    Value memory = callRuntime(rewriter, op, "tenonScratch", {slot, bytes},
                               symbols, getPtrType());
    rewriter.replaceOp(
        op, {createMemRefDescriptor(loc, op.getType(), memory, memory, sizes,
                                    strides, rewriter)});
    return success();
  }

  mutable DenseMap<Operation *, int64_t> slots;
};
} // namespace

void populateRuntimePatterns(const LLVMTypeConverter &converter,
                             RewritePatternSet &patterns,
                             SymbolTableCollection &symbols) {
  patterns.add<CheckLowering, ScratchLowering>(converter, symbols);
}

} // namespace tenon::cpu
