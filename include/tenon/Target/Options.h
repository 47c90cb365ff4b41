#ifndef TENON_TARGET_OPTIONS_H
#define TENON_TARGET_OPTIONS_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>
#include <variant>

namespace tenon {

/// The target that a compilation gets by default, and that runs the host's
/// code.
inline constexpr llvm::StringLiteral kHostTarget = "cpu";

/// `getOptionTable` says what each means, and so does
/// docs/reference/options.md.
struct CompileOptions {
  std::string target = kHostTarget.str();
  std::string cpu = "host";
  std::string tune;
  bool fastMath = false;
  std::string chip;
  bool tf32 = false;
  std::string libdevice;
  std::string keep, ireeTools;
  std::string parameters;
  /// For `--tenon-to-iree`: whether frozen arguments become parameters too.
  bool freezes = false;
  bool explain = false;
  std::string dump;
  bool tf32Matmuls = false, tf32Convolutions = false;
  bool deterministic = false;
  std::string spareLibdevice;
  std::string prefix, header;
  bool keepNvvm = false;
  std::string triple;
  /// Ends each symbol of the machine code, so that one library can hold the
  /// code of several compilations.
  std::string symbolSuffix;

  /// Sets an option from text, by its name in the table. Returns false for a
  /// name that the C API does not take, or a flag that is not "true" or
  /// "false".
  bool set(llvm::StringRef name, llvm::StringRef value);
  /// The values of all options, for the key of a cache.
  std::string encode() const;
};

/// One option. The tools' flags, the pipelines' options, the C API, Python, the
/// reference page and the cache's key are all made from these.
struct OptionInfo {
  /// Who takes it.
  enum Taker : uint8_t {
    CApi = 1,
    Python = 2,
    TensorRun = 4,
    TensorCompile = 8,
    Pipelines = 16
  };

  llvm::StringLiteral name;
  std::variant<bool CompileOptions::*, std::string CompileOptions::*> field;
  unsigned takers;
  llvm::StringLiteral help;

  bool isFlag() const { return field.index() == 0; }
  /// A flag is "true" or "false".
  std::string getText(const CompileOptions &options) const;
  bool setText(CompileOptions &options, llvm::StringRef text) const;
};

llvm::ArrayRef<OptionInfo> getOptionTable();

} // namespace tenon

#endif // TENON_TARGET_OPTIONS_H
