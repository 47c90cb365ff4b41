// A thread becomes a coroutine, which is suspended where it must wait for
// others. Intrinsics and accesses to memory become calls to the emulator, and
// libdevice's functions become libm's.

#include "Translate.h"

#include "tenon/Runtime/CUDA/Driver.h"
#include "tenon/Support/NativeCode.h"
#include "tenon/Target/CPU/Processor.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/Support/NVPTXAddrSpace.h"

#include <bit>
#include <cmath>

using namespace llvm;

namespace tenon::cuda::emulator {

Module::Module() = default;
Module::~Module() = default;

static constexpr StringLiteral kResumeName = "emulator.resume";
static constexpr StringLiteral kAssertName = "__assertfail";
/// Only a copy has an operand that it may lack.
static constexpr unsigned kCopyOperands = 3;

/// The name of what is called, or its inline PTX.
static StringRef getCalledText(const CallInst &call) {
  const auto *text = dyn_cast<InlineAsm>(call.getCalledOperand());
  return text ? text->getAsmString() : call.getCalledOperand()->getName();
}

/// Whether the host cannot make the call as it stands.
static bool needsEmulation(const CallInst &call) {
  return call.isInlineAsm() || call.getCalledFunction()->isTargetIntrinsic() ||
         isa<MemIntrinsic>(call) ||
         call.getIntrinsicID() == Intrinsic::masked_store ||
         getCalledText(call) == kAssertName;
}

static std::optional<Instruction> classify(const CallInst &call) {
  using enum Instruction;
  using namespace Intrinsic;
  StringRef text = getCalledText(call);
  if (text == kAssertName)
    return FailAssertion;
  if (text.contains("wgmma.mma_async.sync.aligned.m64n256k16.f32.f16.f16"))
    return WarpgroupMultiplyF16;
  if (text.contains("wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16"))
    return WarpgroupMultiplyBF16;
  static const DenseMap<ID, Instruction> table{
      {nvvm_read_ptx_sreg_tid_x, ThreadIndex},
      {nvvm_read_ptx_sreg_ctaid_x, BlockIndex},
      {nvvm_f2tf32_rna, ConvertToTf32},
      {nvvm_cp_async_ca_shared_global_4, CopyAsync4},
      {nvvm_cp_async_ca_shared_global_4_s, CopyAsync4},
      {nvvm_cp_async_ca_shared_global_8, CopyAsync8},
      {nvvm_cp_async_ca_shared_global_8_s, CopyAsync8},
      {nvvm_cp_async_cg_shared_global_16, CopyAsync16},
      {nvvm_cp_async_cg_shared_global_16_s, CopyAsync16},
      {nvvm_cp_async_commit_group, CommitCopies},
      {nvvm_cp_async_wait_group, WaitForCopies},
      {nvvm_mbarrier_init_shared, InitBarrier},
      {nvvm_mbarrier_arrive_shared, Arrive},
      {nvvm_mbarrier_arrive_scope_cta_space_cta, Arrive},
      {nvvm_mbarrier_arrive_expect_tx_scope_cta_space_cta, ExpectBytes},
      {nvvm_mbarrier_try_wait_parity_scope_cta_space_cta, AwaitPhase},
      {nvvm_cp_async_bulk_tensor_g2s_tile_2d, CopyBox},
      {nvvm_cp_async_bulk_tensor_g2s_tile_3d, CopyBox},
      {nvvm_cp_async_bulk_tensor_g2s_tile_4d, CopyBox},
      {nvvm_cp_async_bulk_tensor_g2s_tile_5d, CopyBox},
      {nvvm_fence_mbarrier_init_release_cluster, Fence},
      {nvvm_wgmma_fence_sync_aligned, Fence},
      {nvvm_wgmma_commit_group_sync_aligned, CommitMultiplies},
      {nvvm_wgmma_wait_group_sync_aligned, WaitForMultiplies},
      {nvvm_barrier_cta_sync_aligned_all, Barrier},
      {nvvm_shfl_sync_bfly_i32, Shuffle},
      {nvvm_shfl_sync_bfly_i32p, Shuffle},
      {nvvm_ldmatrix_sync_aligned_m8n8_x4_b16, LoadMatrices},
      {nvvm_ldmatrix_sync_aligned_m8n8_x4_trans_b16, LoadTransposedMatrices},
      {nvvm_mma_m16n8k16_row_col_f32_f32, MultiplyF16},
      {nvvm_mma_m16n8k16_row_col_bf16, MultiplyBF16},
      {nvvm_mma_m16n8k8_row_col_tf32, MultiplyTf32}};
  auto found = table.find(call.getIntrinsicID());
  return found == table.end() ? std::nullopt : std::optional(found->second);
}

namespace {
class Translation {
public:
  explicit Translation(Function &kernel);
  Error run(unsigned omittedBarrier);

private:
  Value *call(StringRef name, Type *result, SmallVector<Value *> operands);
  Value *getWord(unsigned index) {
    return b.CreateConstGEP1_32(b.getInt64Ty(), start->getArg(0), index);
  }
  void redirect(llvm::Instruction &access, unsigned operand, Type *type,
                Align alignment);
  void replace(CallInst &intrinsic, Instruction instruction);
  void suspend();

  llvm::Module &module;
  IRBuilder<> b;
  Function *start;
  Value *coroutine;
  BasicBlock *leave;
  uint32_t sites = 0;
};
} // namespace

/// Moves the kernel's body to a function of the type `Start`.
Translation::Translation(Function &kernel)
    : module(*kernel.getParent()), b(kernel.getContext()) {
  PointerType *pointer = b.getPtrTy();
  start =
      Function::Create(FunctionType::get(pointer, {pointer, pointer}, false),
                       Function::ExternalLinkage, "", module);
  start->takeName(&kernel);
  start->setPresplitCoroutine();
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", start));
  Constant *null = ConstantPointerNull::get(pointer);
  Value *id =
      b.CreateIntrinsic(Intrinsic::coro_id, {b.getInt32(0), null, null, null});
  Value *frame =
      call("emulator.allocateFrame", pointer,
           {b.CreateIntrinsic(Intrinsic::coro_size, b.getInt64Ty(), {})});
  coroutine = b.CreateIntrinsic(Intrinsic::coro_begin, {id, frame});
  for (Argument &parameter : kernel.args()) {
    Value *place =
        b.CreateLoad(pointer, b.CreateConstGEP1_32(pointer, start->getArg(1),
                                                   parameter.getArgNo()));
    parameter.replaceAllUsesWith(
        parameter.hasByValAttr() ? place
                                 : b.CreateLoad(parameter.getType(), place));
  }
  b.CreateBr(&kernel.front());
  start->splice(start->end(), &kernel);
  kernel.eraseFromParent();

  leave = BasicBlock::Create(b.getContext(), "", start);
  b.SetInsertPoint(leave);
  b.CreateIntrinsic(
      Intrinsic::coro_end,
      {coroutine, b.getFalse(), ConstantTokenNone::get(b.getContext())});
  b.CreateRet(coroutine);
}

Value *Translation::call(StringRef name, Type *result,
                         SmallVector<Value *> operands) {
  operands.insert(operands.begin(), start->getArg(0));
  auto types = map_to_vector(operands, std::mem_fn(&Value::getType));
  return b.CreateCall(
      module.getOrInsertFunction(name, FunctionType::get(result, types, false)),
      operands);
}

void Translation::redirect(llvm::Instruction &access, unsigned operand,
                           Type *type, Align alignment) {
  Value *address = access.getOperand(operand);
  // A thread's own stack is no concern of the GPU's.
  if (isa<AllocaInst>(getUnderlyingObject(address)))
    return;
  bool isShared = address->getType()->getPointerAddressSpace() ==
                  NVPTXAS::ADDRESS_SPACE_SHARED;
  access.setOperand(
      operand, call("emulator.access", b.getPtrTy(),
                    {b.CreatePtrToInt(address, b.getInt64Ty()),
                     b.getInt32(module.getDataLayout().getTypeStoreSize(type)),
                     b.getInt32(alignment.value()), b.getInt32(isShared),
                     b.getInt32(++sites)}));
}

void Translation::suspend() {
  BasicBlock *before = b.GetInsertBlock(),
             *after = before->splitBasicBlock(b.GetInsertPoint());
  before->getTerminator()->eraseFromParent();
  b.SetInsertPoint(before);
  Value *outcome =
      b.CreateIntrinsic(Intrinsic::coro_suspend,
                        {ConstantTokenNone::get(b.getContext()), b.getFalse()});
  b.CreateSwitch(outcome, leave)->addCase(b.getInt8(0), after);
  b.SetInsertPoint(after->begin());
}

void Translation::replace(CallInst &intrinsic, Instruction instruction) {
  for (unsigned index = 0;
       index < std::max(intrinsic.arg_size(), kCopyOperands); ++index) {
    Value *operand = index < intrinsic.arg_size()
                         ? intrinsic.getArgOperand(index)
                         : b.getInt64(~uint64_t(0));
    Type *bits = b.getIntNTy(
        module.getDataLayout().getTypeSizeInBits(operand->getType()));
    b.CreateStore(
        b.CreateZExt(b.CreateBitOrPointerCast(operand, bits), b.getInt64Ty()),
        getWord(index));
  }
  call("emulator.execute", b.getVoidTy(),
       {b.getInt32(uint32_t(instruction)), b.getInt32(++sites)});
  if (waits(instruction))
    suspend();
  if (auto *fields = dyn_cast<StructType>(intrinsic.getType())) {
    Value *result = PoisonValue::get(fields);
    for (auto [index, type] : enumerate(fields->elements()))
      result = b.CreateInsertValue(result, b.CreateLoad(type, getWord(index)),
                                   index);
    intrinsic.replaceAllUsesWith(result);
  } else if (!intrinsic.getType()->isVoidTy()) {
    intrinsic.replaceAllUsesWith(b.CreateLoad(intrinsic.getType(), getWord(0)));
  }
}

/// NVPTX reads elements with gaps between them in one load, under a constant
/// mask. Here that load ends at the last of them.
static void unmaskLoad(IntrinsicInst &masked) {
  auto *type = cast<FixedVectorType>(masked.getType());
  auto *mask = cast<Constant>(masked.getArgOperand(1));
  unsigned count = type->getNumElements();
  while (!mask->getAggregateElement(count - 1)->isOneValue())
    --count;
  IRBuilder<> b(&masked);
  Value *loaded =
      b.CreateAlignedLoad(FixedVectorType::get(type->getElementType(), count),
                          masked.getArgOperand(0), masked.getParamAlign(0));
  masked.replaceAllUsesWith(b.CreateShuffleVector(
      loaded, createSequentialMask(0, count, type->getNumElements() - count)));
  masked.eraseFromParent();
}

Error Translation::run(unsigned omittedBarrier) {
  for (llvm::Instruction &op : make_early_inc_range(instructions(*start)))
    if (auto *masked = dyn_cast<IntrinsicInst>(&op);
        masked && masked->getIntrinsicID() == Intrinsic::masked_load)
      unmaskLoad(*masked);
  SmallVector<llvm::Instruction *> original;
  for (BasicBlock &block : drop_end(drop_begin(*start)))
    append_range(original, make_pointer_range(block));
  for (llvm::Instruction *op : original) {
    b.SetInsertPoint(op);
    op->dropUnknownNonDebugMetadata();
    if (isa<LoadInst, StoreInst>(op)) {
      redirect(*op, isa<StoreInst>(op), getLoadStoreType(op),
               getLoadStoreAlignment(op));
    } else if (auto *update = dyn_cast<AtomicRMWInst>(op)) {
      redirect(*op, 0, update->getType(), update->getAlign());
    } else if (auto *exchange = dyn_cast<AtomicCmpXchgInst>(op)) {
      redirect(*op, 0, exchange->getNewValOperand()->getType(),
               exchange->getAlign());
    } else if (isa<ReturnInst>(op)) {
      call("emulator.execute", b.getVoidTy(),
           {b.getInt32(uint32_t(Instruction::Exit)), b.getInt32(0)});
      b.CreateBr(leave);
      op->eraseFromParent();
    } else if (auto *intrinsic = dyn_cast<CallInst>(op);
               intrinsic && needsEmulation(*intrinsic)) {
      std::optional<Instruction> instruction = classify(*intrinsic);
      if (!instruction)
        return createStringError("the emulator lacks " +
                                 getCalledText(*intrinsic));
      if (instruction != Instruction::Barrier || --omittedBarrier != 0)
        replace(*intrinsic, *instruction);
      op->eraseFromParent();
    }
  }
  return Error::success();
}

static void addResume(llvm::Module &module) {
  IRBuilder<> b(module.getContext());
  auto *resume =
      Function::Create(FunctionType::get(b.getVoidTy(), b.getPtrTy(), false),
                       Function::ExternalLinkage, kResumeName, module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", resume));
  b.CreateIntrinsic(Intrinsic::coro_resume, resume->getArg(0));
  b.CreateRetVoid();
}

/// LLVM rounds to bf16 with a call that older C libraries lack. The result is
/// in the low half of the register.
static float truncateToBf16(float value) {
  auto bits = std::bit_cast<uint32_t>(value);
  return std::bit_cast<float>(
      std::isnan(value) ? 0x7fffU : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static Error retarget(llvm::Module &module, unsigned omittedBarrier,
                      StringMap<Kernel> &kernels) {
  // The only other globals are the texts of assertions, which are never read.
  for (GlobalVariable &shared : make_early_inc_range(module.globals())) {
    shared.replaceAllUsesWith(ConstantExpr::getIntToPtr(
        ConstantInt::get(Type::getInt64Ty(module.getContext()), kSharedBase),
        shared.getType()));
    shared.eraseFromParent();
  }
  for (Function *function : to_vector(make_pointer_range(module))) {
    if (StringRef name = function->getName(); name.consume_front("__nv_"))
      function->setName(name.str());
    if (function->getCallingConv() != CallingConv::PTX_Kernel)
      continue;
    Kernel &kernel = kernels[function->getName()] = {function->getName().str()};
    (void)function->getFnAttribute("nvvm.maxntid")
        .getValueAsString()
        .split(',')
        .first.getAsInteger(10, kernel.maxThreads);
    for (Argument &parameter : function->args())
      kernel.parameterBytes += std::max<uint64_t>(
          parameter.getPassPointeeByValueCopySize(module.getDataLayout()),
          sizeof(uint64_t));
    kernel.maxSharedBytes = runtime::cuda::kDefaultSharedBytes;
    if (Error error = Translation(*function).run(omittedBarrier))
      return error;
  }
  addResume(module);
  return Error::success();
}

Expected<std::unique_ptr<Module>> translate(StringRef bitcode,
                                            unsigned omittedBarrier) {
  LLVMContext context;
  auto source = parseBitcodeFile({bitcode, "kernels"}, context);
  if (!source)
    return source.takeError();
  auto target = cpu::createTargetMachine("host");
  if (!target)
    return target.takeError();
  // x86's instructions that round to bf16 flush denormals, which a GPU keeps.
  if ((*target)->getTargetTriple().isX86())
    (*target)->setTargetFeatureString(
        ((*target)->getTargetFeatureString() + ",-avx512bf16,-avxneconvert")
            .str());
  (*source)->setTargetTriple((*target)->getTargetTriple());
  (*source)->setDataLayout((*target)->createDataLayout());
  auto module = std::make_unique<Module>();
  if (Error error = retarget(**source, omittedBarrier, module->kernels))
    return error;
  if (Error error =
          runPasses(**source, **target,
                    "coro-early,cgscc(coro-split),coro-cleanup,globaldce"))
    return error;
  // Most kernels of a test run for less time than they take to compile.
  (*target)->setOptLevel(CodeGenOptLevel::None);
  auto object = orc::SimpleCompiler(**target)(**source);
  if (!object)
    return object.takeError();
  auto jit = loadObjects(MutableArrayRef(*object),
                         {{"emulator.execute", execute},
                          {"emulator.access", access},
                          {"emulator.allocateFrame", allocateFrame},
                          {"__truncsfbf2", truncateToBf16}});
  if (!jit)
    return jit.takeError();
  module->jit = std::move(*jit);

  auto resume = module->jit->lookup(kResumeName);
  if (!resume)
    return resume.takeError();
  for (auto &[name, kernel] : module->kernels) {
    auto start = module->jit->lookup(name);
    if (!start)
      return start.takeError();
    kernel.start = start->toPtr<Start>();
    kernel.resume = resume->toPtr<Resume>();
  }
  return module;
}

} // namespace tenon::cuda::emulator
