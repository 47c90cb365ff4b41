#include "Dump.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace tenon {

namespace {
class Dumper : public PassInstrumentation {
public:
  explicit Dumper(std::string folder) : folder(std::move(folder)) {}

  /// A pass that runs on each function adds each to its one file.
  void write(const void *stage, StringRef name, Operation *op) {
    size_t number = numbers.try_emplace(stage, numbers.size()).first->second;
    std::string path =
        llvm::formatv("{0}/{1,0+2}-{2}.mlir", folder, number, name);
    std::error_code error;
    llvm::raw_fd_ostream out(path, error, llvm::sys::fs::OF_Append);
    if (!error) {
      op->print(out, OpPrintingFlags()
                         .elideLargeElementsAttrs(256)
                         .elideLargeResourceString()
                         .useLocalScope());
      out << "\n";
      out.close();
      error = out.error();
    }
    out.clear_error();
    if (error)
      emitWarning(op->getLoc())
          << "cannot write " << path << ": " << error.message();
  }

  void runAfterPass(Pass *pass, Operation *op) override {
    if (!pass->getArgument().empty())
      write(pass, pass->getArgument(), op);
  }

private:
  std::string folder;
  DenseMap<const void *, size_t> numbers;
};
} // namespace

llvm::Error dumpStages(PassManager &passes, ModuleOp module, StringRef folder) {
  std::error_code error = llvm::sys::fs::create_directories(folder);
  for (unsigned number = 0; !error || error == std::errc::file_exists;
       ++number) {
    std::string own = (folder + "/" + Twine(number)).str();
    error = llvm::sys::fs::create_directory(own, /*IgnoreExisting=*/false);
    if (error)
      continue;
    auto dumper = std::make_unique<Dumper>(own);
    dumper->write(nullptr, "input", module);
    passes.addInstrumentation(std::move(dumper));
    return llvm::Error::success();
  }
  return llvm::createFileError(folder, error);
}

} // namespace tenon
