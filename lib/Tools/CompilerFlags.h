// What `tensor-run` and `tensor-compile` share: their input, and its options.

#ifndef TENON_LIB_TOOLS_COMPILERFLAGS_H
#define TENON_LIB_TOOLS_COMPILERFLAGS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "tenon/Compiler/Pipelines.h"
#include "tenon/Compiler/Source.h"
#include "tenon/Standalone/Library.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/SourceMgr.h"

#include <deque>

namespace tenon {

/// The input's path, and a flag for each option that the tool takes.
class CompilerFlags {
public:
  explicit CompilerFlags(OptionInfo::Taker tool) {
    for (const OptionInfo &info : getOptionTable()) {
      if (!(info.takers & tool))
        continue;
      std::string &name = names.emplace_back(info.name);
      std::ranges::replace(name, '_', '-');
      if (info.isFlag())
        add(flags, name, info, std::get<0>(info.field));
      else
        add(texts, name, info, std::get<1>(info.field));
    }
  }

  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::cat listed{category};
  llvm::cl::opt<std::string> path{llvm::cl::Positional, llvm::cl::init("-"),
                                  llvm::cl::desc("<.mlir file>"), listed};
  /// Parsing the command line fills these in.
  CompileOptions options;

private:
  template <typename Value>
  using Flags = std::deque<llvm::cl::opt<Value, /*ExternalStorage=*/true>>;

  template <typename Value>
  void add(Flags<Value> &list, llvm::StringRef name, const OptionInfo &info,
           Value CompileOptions::*field) {
    list.emplace_back(name, llvm::cl::desc(info.help),
                      llvm::cl::location(options.*field), listed);
  }

  std::deque<std::string> names;
  Flags<bool> flags;
  Flags<std::string> texts;
};

/// A module, whose diagnostics print with its lines.
class InputModule {
public:
  explicit InputModule(std::unique_ptr<llvm::MemoryBuffer> source) {
    mlir::DialectRegistry registry;
    registerDialects(registry);
    standalone::registerTargets();
    context.appendDialectRegistry(registry);
    context.printOpOnDiagnostic(false);
    sources->AddNewSourceBuffer(std::move(source), {});
    module = parseSource(sources, &context);
  }
  /// Null if it does not parse.
  mlir::ModuleOp get() const { return module.get(); }

private:
  std::shared_ptr<llvm::SourceMgr> sources =
      std::make_shared<llvm::SourceMgr>();
  mlir::MLIRContext context{mlir::MLIRContext::Threading::DISABLED};
  mlir::SourceMgrDiagnosticHandler diagnostics{*sources, &context};
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace tenon

#endif // TENON_LIB_TOOLS_COMPILERFLAGS_H
