#include "Emitter.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tenon/Dialect/Checks.h"
#include "tenon/Support/Term.h"

using namespace mlir;

namespace tenon::cuda {

static constexpr StringLiteral kSharedSymbol = "shared_memory";
static constexpr auto kSharedSpace = unsigned(NVVM::NVVMMemorySpace::Shared);
/// The oldest versions of PTX that have sm_90 and sm_90a.
static constexpr StringLiteral kFeatures = "+ptx78",
                               kWarpgroupFeatures = "+ptx80";

Emitter::Emitter(ModuleOp module, Chip chip, Tf32 tf32)
    : LoopBuilder(module.getLoc(), module.getContext()), chip(chip), tf32(tf32),
      symbols(module) {
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(), getUnitAttr());
  Attribute target = NVVM::NVVMTargetAttr::get(
      context, /*optLevel=*/3, "nvptx64-nvidia-cuda", chip.name,
      chip.hasWarpgroups() ? kWarpgroupFeatures : kFeatures);
  kernels = gpu::GPUModuleOp::create(*this, "kernels", ArrayRef(target));
  symbols.insert(kernels);
  setInsertionPointToStart(kernels.getBody());
  LLVM::GlobalOp::create(
      *this, LLVM::LLVMArrayType::get(getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kSharedSymbol, Attribute(),
      chip.hasWarpgroups() ? kSwizzleBytes : kVectorBytes, kSharedSpace);
}

void Emitter::finish() {
  setInsertionPoint(kernels);
  LLVM::GlobalOp::create(*this,
                         LLVM::LLVMArrayType::get(getI8Type(), messages.size()),
                         /*isConstant=*/true, LLVM::Linkage::External,
                         runtime::kCudaMessages, getStringAttr(messages));
}

static bool isWritten(Value pointer) {
  return llvm::any_of(pointer.getUsers(), [](Operation *user) {
    return isa<LLVM::GEPOp>(user)
               ? isWritten(user->getResult(0))
               : !isa<LLVM::LoadOp, LLVM::AddrSpaceCastOp>(user);
  });
}

/// Turns the outer values that `kernel` uses into its arguments, and returns
/// them.
static SmallVector<Value> capture(gpu::GPUFuncOp kernel) {
  llvm::SetVector<Value> used;
  getUsedValuesDefinedAbove(kernel.getBody(), used);
  auto b = OpBuilder::atBlockBegin(&kernel.front());
  SmallVector<Value> operands;
  for (Value value : used) {
    bool isConstant = matchPattern(value, m_Constant());
    if (!isConstant)
      operands.push_back(value);
    replaceAllUsesInRegionWith(
        value,
        isConstant
            ? Value(b.clone(*value.getDefiningOp())->getResult(0))
            : kernel.front().addArgument(value.getType(), value.getLoc()),
        kernel.getBody());
  }
  kernel.setFunctionType(
      b.getFunctionType(kernel.front().getArgumentTypes(), {}));
  for (auto [argument, operand] : llvm::zip(kernel.getArguments(), operands)) {
    auto set = [&, number = argument.getArgNumber()](StringRef name,
                                                     Attribute value) {
      kernel.setArgAttr(number, name, value);
    };
    if (auto local = operand.getDefiningOp<LLVM::AllocaOp>()) {
      set(LLVM::LLVMDialect::getByValAttrName(), local.getElemTypeAttr());
      set(LLVM::LLVMDialect::getAlignAttrName(), local.getAlignmentAttr());
    } else if (isa<LLVM::LLVMPointerType>(argument.getType()) &&
               !isWritten(argument)) {
      // LLVM would move the accesses of a written one across barriers.
      set(LLVM::LLVMDialect::getNoAliasAttrName(), b.getUnitAttr());
    }
  }
  return operands;
}

void Emitter::launch(Index blocks, int64_t threads, bool isNarrow,
                     function_ref<void()> body) {
  memories.clear();
  status = checksCount = {};
  sharedInUse = sharedBytes = 0;
  auto host =
      getInsertionBlock()->getParent()->getParentOfType<kernel::FuncOp>();
  size_t earlier = 0;
  host.walk([&](gpu::LaunchFuncOp) { ++earlier; });
  std::string name =
      (host.getSymName() + (earlier ? "_" + Twine(earlier) : "")).str();
  kernel = gpu::GPUFuncOp::create(*this, name, getFunctionType({}, {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), getUnitAttr());
  kernel.setKnownBlockSize(ArrayRef<int32_t>{int32_t(threads), 1, 1});
  if (isNarrow)
    kernel->setAttr(kNarrowAttr, getUnitAttr());
  {
    InsertionGuard guard(*this);
    setInsertionPointToStart(&kernel.front());
    body();
    gpu::ReturnOp::create(*this);
  }
  SmallVector<Value> operands = capture(kernel);
  kernel->moveBefore(kernels.getBody(), kernels.getBody()->end());
  Values sizes = getAll(*this, {blocks, threads, 1});
  gpu::LaunchFuncOp::create(
      *this, kernel, {sizes[0], sizes[2], sizes[2]},
      {sizes[1], sizes[2], sizes[2]},
      makeConstant(*this, getI32Type(), double(sharedBytes)), operands);
}

void Emitter::preferRegisters() {
  kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                  getI32IntegerAttr(1));
}

Index Emitter::getThread() {
  return {*this, gpu::ThreadIdOp::create(*this, gpu::Dimension::x).getResult()};
}

Index Emitter::getBlock() {
  return {*this, gpu::BlockIdOp::create(*this, gpu::Dimension::x).getResult()};
}

void Emitter::barrier() { gpu::BarrierOp::create(*this); }

Value Emitter::shuffle(Value value, int64_t bit) {
  Type type = value.getType();
  if (type.isIndex())
    return Term(
               *this,
               shuffle(
                   Term(*this, value).convert<arith::IndexCastOp>(getI64Type()),
                   bit))
        .convert<arith::IndexCastOp>(type);
  unsigned width = type.getIntOrFloatBitWidth();
  Type bitsType = getIntegerType(width);
  auto resize = [&](Term bits, Type to) {
    unsigned from = bits.getType().getIntOrFloatBitWidth();
    if (bits.getType() == to)
      return bits;
    return from < to.getIntOrFloatBitWidth()
               ? bits.convert<arith::ExtUIOp>(to)
               : bits.convert<arith::TruncIOp>(to);
  };
  // The instruction moves 32 bits.
  Term bits = Term(*this, value).convert<arith::BitcastOp>(bitsType),
       result = bits.like(0);
  for (unsigned shift = 0; shift < width; shift += 32) {
    Value word = resize(bits >> shift, getI32Type());
    Term moved(*this, gpu::ShuffleOp::create(*this, word, int32_t(bit),
                                             kWarpSize, gpu::ShuffleMode::XOR)
                          .getShuffleResult());
    result = (resize(moved, bitsType) << shift) | result;
  }
  return result.convert<arith::BitcastOp>(type);
}

void Emitter::check(CheckOp op, ValueRange operands) {
  std::string encoded = encodeCheck(op);
  auto [code, isNew] = codes.try_emplace(encoded, messages.size());
  if (isNew)
    messages += encoded;
  if (!status) {
    InsertionGuard guard(*this);
    setInsertionPoint(kernel);
    status = callRuntime(*this, symbols, "tenonCudaGetStatus", {},
                         getType<LLVM::LLVMPointerType>());
  }
  Value fails = !Term(*this, operands.front());
  branch(checksCount ? both(fails, checksCount) : fails, [&, number =
                                                                 code->second] {
    Term zero = makeConstant(*this, getI32Type(), 0);
    Value outcome = LLVM::AtomicCmpXchgOp::create(
        *this, status, zero, zero.likeBits(number),
        LLVM::AtomicOrdering::monotonic, LLVM::AtomicOrdering::monotonic);
    Term before(*this, LLVM::ExtractValueOp::create(*this, outcome, 0));
    cf::AssertOp::create(*this, before.ne(int32_t(runtime::kUnwatchedStatus)),
                         op.getMessage());
    // The first thread to fail fills in the rest of the `GpuStatus`.
    branch(LLVM::ExtractValueOp::create(*this, outcome, 1), [&] {
      for (auto [index, value] : llvm::enumerate(operands.drop_front()))
        store({status, getIndexType()}, 1 + int64_t(index), value);
    });
  });
}

Value Emitter::getPointer(Value buffer) {
  Term address(*this,
               memref::ExtractAlignedPointerAsIndexOp::create(*this, buffer));
  return LLVM::IntToPtrOp::create(
      *this, getType<LLVM::LLVMPointerType>(),
      Value(address.convert<arith::IndexCastOp>(getI64Type())));
}

Memory Emitter::getMemory(Value buffer) {
  Memory &memory = memories[buffer];
  if (!memory.pointer) {
    InsertionGuard guard(*this);
    setInsertionPoint(kernel);
    memory = {getPointer(buffer), getElementTypeOrSelf(buffer)};
  }
  return memory;
}

Value Emitter::allocateGlobal(Type element, Index count) {
  auto buffer = kernel::BufferOp::create(*this, element, count.fold(*this));
  placeInGlobalMemory(buffer);
  return buffer;
}

Memory Emitter::allocateShared(Type element, int64_t count) {
  InsertionGuard guard(*this);
  setInsertionPointToStart(&kernel.front());
  Value start = LLVM::AddressOfOp::create(
      *this, LLVM::LLVMPointerType::get(context, kSharedSpace), kSharedSymbol);
  Value pointer = getAddress({start, getI8Type()}, sharedInUse);
  sharedInUse +=
      int64_t(llvm::alignTo(count * getByteSize(element), kVectorBytes));
  sharedBytes = std::max(sharedBytes, sharedInUse);
  return {pointer, element};
}

/// The LLVM dialect has no `index`.
static Type getStoredType(Type element) {
  return element.isIndex() ? IntegerType::get(element.getContext(), 64)
                           : element;
}

Value Emitter::getAddress(const Memory &memory, Index position) {
  Value offset =
      createOrFold<arith::IndexCastOp>(getI64Type(), position.get(*this));
  return LLVM::GEPOp::create(*this, memory.pointer.getType(),
                             getStoredType(memory.element), memory.pointer,
                             ValueRange(offset));
}

Values Emitter::load(const Memory &memory, Index position, int64_t count) {
  Type stored = getStoredType(memory.element);
  Value whole = LLVM::LoadOp::create(
      *this, count == 1 ? stored : VectorType::get(count, stored),
      getAddress(memory, position), count * getByteSize(stored));
  Values values;
  for (int64_t lane = 0; lane < count; ++lane) {
    Value value = count == 1
                      ? whole
                      : LLVM::ExtractElementOp::create(
                            *this, whole,
                            makeConstant(*this, getI32Type(), double(lane)));
    values.push_back(
        stored == memory.element
            ? value
            : arith::IndexCastOp::create(*this, memory.element, value));
  }
  return values;
}

void Emitter::store(const Memory &memory, Index position, ValueRange values) {
  Type stored = getStoredType(memory.element);
  auto count = int64_t(values.size());
  Value whole =
      count == 1
          ? Value()
          : LLVM::PoisonOp::create(*this, VectorType::get(count, stored));
  for (auto [lane, given] : llvm::enumerate(values)) {
    Value value = stored == memory.element
                      ? given
                      : arith::IndexCastOp::create(*this, stored, given);
    whole = count == 1 ? value
                       : LLVM::InsertElementOp::create(
                             *this, whole, value,
                             makeConstant(*this, getI32Type(), double(lane)));
  }
  LLVM::StoreOp::create(*this, whole, getAddress(memory, position),
                        count * getByteSize(stored));
}

Value Emitter::getTrue() { return makeConstant(*this, getI1Type(), 1); }

Value Emitter::both(Value lhs, Value rhs) {
  return createOrFold<arith::AndIOp>(lhs, rhs);
}

Value Emitter::isLess(Index lhs, Index rhs) {
  return compare(*this, arith::CmpIPredicate::slt, lhs, rhs);
}

Value Emitter::isMultiple(Index value, int64_t factor) {
  return compare(*this, arith::CmpIPredicate::eq, value % factor, 0);
}

} // namespace tenon::cuda
