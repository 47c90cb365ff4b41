// LLD runs in this process, so that users need no compiler or linker.

#include "Link.h"

#include "Embedded.h"

#include "lld/Common/Driver.h"
#include "tenon/Runtime/Model.h"
#include "tenon/Target/CPU/Processor.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ExecutionEngine/Orc/CompileUtils.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Target/TargetMachine.h"

#include <climits>
#include <dlfcn.h>

LLD_HAS_DRIVER(elf)

// For link-time optimization, which is not used, LLD registers every back end
// of LLVM's, and Polly. The linker points those that Tenon lacks here.
extern "C" void skipBackEnd() {}

using namespace llvm;

namespace tenon::standalone {

/// Defines `name(arguments, results)`, which calls `function` by its name.
static void defineCaller(Module &module, StringRef name,
                         const runtime::Signature &function) {
  IRBuilder<> b(module.getContext());
  Type *pointer = b.getPtrTy(), *count = b.getInt64Ty();
  Function *caller = Function::Create(
      FunctionType::get(pointer, {pointer, pointer}, /*isVarArg=*/false),
      GlobalValue::ExternalLinkage, name, module);
  b.SetInsertPoint(BasicBlock::Create(b.getContext(), "", caller));
  b.CreateRet(b.CreateCall(
      module.getOrInsertFunction("tenonModelCall", pointer, pointer, pointer,
                                 count, pointer, count, pointer),
      {b.CreateGlobalString(function.name), caller->getArg(0),
       b.getInt64(function.arguments.size()), caller->getArg(1),
       b.getInt64(function.results.size()), Constant::getNullValue(pointer)}));
}

/// Defines a `runtime::ModelContents`.
static GlobalVariable *defineContents(Module &module, const Variant &variant,
                                      Constant *next) {
  LLVMContext &context = module.getContext();
  IRBuilder<> b(context);
  auto define = [&](Constant *value) {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                              GlobalValue::PrivateLinkage, value);
  };
  auto text = [&](StringRef bytes) {
    return define(ConstantDataArray::getString(context, bytes));
  };
  const runtime::Manifest &manifest = variant.artifact.manifest;
  std::string encoded = manifest.encode();
  SmallVector<Constant *> entries;
  for (const runtime::Signature &function : manifest.functions)
    entries.push_back(module.getOrInsertGlobal(
        runtime::kEntryPrefix + function.name + variant.symbolSuffix,
        b.getInt8Ty()));
  return define(ConstantStruct::getAnon(
      {text(encoded), b.getInt64(encoded.size()),
       define(ConstantStruct::getAnon(context, entries)), text(variant.cpu),
       text(variant.features), next}));
}

/// An object for every processor of the family, with what `fill` defines.
static std::unique_ptr<MemoryBuffer>
emitObject(StringRef triple, function_ref<void(Module &)> fill) {
  std::unique_ptr<TargetMachine> target = cantFail(cpu::createTargetMachine(
      cpu::isAArch64(triple) ? "generic" : "x86-64", triple));
  LLVMContext context;
  Module module("contents", context);
  module.setTargetTriple(target->getTargetTriple());
  module.setDataLayout(target->createDataLayout());
  fill(module);
  return cantFail(orc::SimpleCompiler(*target)(module));
}

/// The list of contents, and a C function for each of the model's.
static void defineModel(Module &module, const Variants &variants,
                        const Names &names) {
  Constant *first =
      ConstantPointerNull::get(PointerType::getUnqual(module.getContext()));
  for (const Variant &variant : reverse(variants))
    first = defineContents(module, variant, first);
  first->setName("tenon_model_contents");
  cast<GlobalVariable>(first)->setLinkage(GlobalValue::ExternalLinkage);
  for (auto [name, function] :
       zip_equal(names.functions, variants.front().artifact.manifest.functions))
    defineCaller(module, name, function);
}

Error writeBytes(StringRef path, StringRef bytes) {
  return writeToOutput(
      path, [&](raw_ostream &out) { return out << bytes, Error::success(); });
}

static Error runLinker(ArrayRef<std::string> flags) {
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  SmallVector<const char *> command{"ld.lld"};
  for (const std::string &flag : flags)
    command.push_back(flag.c_str());
  std::string printed;
  raw_string_ostream log(printed);
  if (lld::lldMain(command, log, log, {{lld::Gnu, &lld::elf::link}}).retCode)
    return createStringError("the library cannot be linked: " + printed);
  return Error::success();
}

static constexpr std::array kSystemLibraries{"libstdc++.so.6", "libm.so.6",
                                             "libgcc_s.so.1", "libc.so.6"};

/// This process's copies serve, since a user may have no development files.
static void addSystemLibraries(SmallVectorImpl<std::string> &flags) {
  flags.emplace_back("--as-needed");
  for (const char *name : kSystemLibraries) {
    std::array<char, PATH_MAX> folder{};
    if (void *handle = dlopen(name, RTLD_LAZY);
        handle && dlinfo(handle, RTLD_DI_ORIGIN, folder.data()) == 0)
      flags.push_back(std::string(folder.data()) + "/" + name);
  }
}

/// Another family's are not on this machine. Empty libraries of the same names
/// make the loader there look in them.
static Error addStandIns(SmallVectorImpl<std::string> &flags, StringRef triple,
                         StringRef folder) {
  std::string empty = (folder + "/empty").str();
  if (Error error =
          writeBytes(empty, emitObject(triple, [](Module &) {})->getBuffer()))
    return error;
  for (std::string name : kSystemLibraries) {
    flags.push_back((folder + "/" + name).str());
    if (Error error = runLinker({"--shared", "--threads=1", "--soname=" + name,
                                 "-o" + flags.back(), empty}))
      return error;
  }
  return Error::success();
}

Expected<std::unique_ptr<MemoryBuffer>> link(const Variants &variants,
                                             StringRef triple,
                                             StringRef fileName,
                                             const Names &names) {
  std::unique_ptr<MemoryBuffer> contents = emitObject(
      triple, [&](Module &module) { defineModel(module, variants, names); });
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("tenon", folder))
    return createFileError(folder, error);
  scope_exit cleanup([&] { (void)sys::fs::remove_directories(folder); });

  std::string output = (folder + "/library").str();
  SmallVector<std::string> flags{"--shared",      "-Bsymbolic",
                                 "--gc-sections", "--discard-all",
                                 "--strip-all",   "--eh-frame-hdr",
                                 "--threads=1",   "--soname=" + fileName.str(),
                                 "-o" + output};
  std::string exports = "{ global: " + join(names.functions, "; ") + "; ";
  for (const auto &[name, own] :
       {std::pair(names.call, "tenonModelCall"),
        {names.free, "tenonModelFree"},
        {names.signature, "tenonModelSignature"},
        {names.errorCode, "tenonModelErrorCode"},
        {names.trim, "tenonModelTrim"},
        {names.unload, "tenonModelUnload"},
        {names.useGpuResources, "tenonModelUseGpuResources"}}) {
    flags.push_back("--defsym=" + name + "=" + own);
    exports += name + "; ";
  }
  exports += std::string(runtime::kModelSymbol) + "; local: *; };";
  SmallVector<std::pair<StringRef, StringRef>> files{
      {"--version-script=", exports},
      {"", getRuntimeObject(triple)},
      {"", contents->getBuffer()}};
  // Only x86 has a flag that keeps large data out of the code's way.
  if (cpu::isAArch64(triple))
    files.emplace_back("--script=", "SECTIONS { .lrodata : ALIGN(65536) { "
                                    "*(.lrodata) } } INSERT AFTER .bss;");
  for (const Variant &variant : variants)
    for (const auto &object : variant.artifact.objects)
      files.emplace_back("", object->getBuffer());
  for (auto [number, file] : enumerate(files)) {
    std::string path = (folder + "/" + Twine(number)).str();
    if (Error error = writeBytes(path, file.second))
      return error;
    flags.push_back(file.first.str() + path);
  }
  if (!cpu::isForeign(triple))
    addSystemLibraries(flags);
  else if (Error error = addStandIns(flags, triple, folder))
    return error;
  if (Error error = runLinker(flags))
    return error;
  return errorOrToExpected(MemoryBuffer::getFile(output));
}

} // namespace tenon::standalone
