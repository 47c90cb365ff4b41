// LLD runs in this process, so that users need no compiler or linker.

#include "Link.h"

#include "Embedded.h"

#include "lld/Common/Driver.h"
#include "tenon/Runtime/Model.h"
#include "tenon/Target/CPU/Machine.h"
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

/// An object with the `runtime::ModelContents`, and a C function for each of
/// the model's.
static Expected<std::unique_ptr<MemoryBuffer>>
emitContents(const runtime::Manifest &manifest, StringRef cpu,
             const Names &names) {
  auto target = cpu::createTargetMachine(cpu);
  if (!target)
    return target.takeError();
  std::string features = cpu::listFeatures(**target),
              encoded = manifest.encode();

  LLVMContext context;
  Module module("contents", context);
  module.setTargetTriple((*target)->getTargetTriple());
  module.setDataLayout((*target)->createDataLayout());
  IRBuilder<> b(context);
  auto define = [&](Constant *value, StringRef name = "") {
    return new GlobalVariable(module, value->getType(), /*isConstant=*/true,
                              name.empty() ? GlobalValue::PrivateLinkage
                                           : GlobalValue::ExternalLinkage,
                              value, name);
  };
  auto text = [&](StringRef bytes) {
    return define(ConstantDataArray::getString(context, bytes));
  };
  SmallVector<Constant *> entries;
  for (const runtime::Signature &function : manifest.functions)
    entries.push_back(module.getOrInsertGlobal(
        runtime::kEntryPrefix + function.name, b.getInt8Ty()));
  define(ConstantStruct::getAnon(
             {text(encoded), b.getInt64(encoded.size()),
              define(ConstantStruct::getAnon(context, entries)),
              text((*target)->getTargetCPU()), text(features)}),
         "tenon_model_contents");
  for (auto [name, function] : zip_equal(names.functions, manifest.functions))
    defineCaller(module, name, function);
  return orc::SimpleCompiler(**target)(module);
}

/// This process's copies serve, since a user may have no development files.
static SmallVector<std::string> findSystemLibraries() {
  SmallVector<std::string> paths;
  for (const char *name :
       {"libstdc++.so.6", "libm.so.6", "libgcc_s.so.1", "libc.so.6"}) {
    std::array<char, PATH_MAX> folder{};
    if (void *handle = dlopen(name, RTLD_LAZY);
        handle && dlinfo(handle, RTLD_DI_ORIGIN, folder.data()) == 0)
      paths.push_back(std::string(folder.data()) + "/" + name);
  }
  return paths;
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

Expected<std::unique_ptr<MemoryBuffer>> link(const Artifact &artifact,
                                             StringRef cpu, StringRef fileName,
                                             const Names &names) {
  auto contents = emitContents(artifact.manifest, cpu, names);
  if (!contents)
    return contents;
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("tenon", folder))
    return createFileError(folder, error);
  scope_exit cleanup([&] { (void)sys::fs::remove_directories(folder); });

  std::string output = (folder + "/library").str();
  SmallVector<std::string> flags{
      "--shared",      "-Bsymbolic",  "--gc-sections",
      "--discard-all", "--strip-all", "--eh-frame-hdr",
      "--as-needed",   "--threads=1", "--soname=" + fileName.str(),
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
      {"", getRuntimeObject()},
      {"", (*contents)->getBuffer()}};
  for (const auto &object : artifact.objects)
    files.emplace_back("", object->getBuffer());
  for (auto [number, file] : enumerate(files)) {
    std::string path = (folder + "/" + Twine(number)).str();
    if (Error error = writeToOutput(path, [&](raw_ostream &out) {
          return out << file.second, Error::success();
        }))
      return error;
    flags.push_back(file.first.str() + path);
  }
  flags.append(findSystemLibraries());
  if (Error error = runLinker(flags))
    return error;
  return errorOrToExpected(MemoryBuffer::getFile(output));
}

} // namespace tenon::standalone
