// IREE's command-line tools, and the flags that each target gives them.

#ifndef TENON_LIB_TARGET_IREE_TOOLS_H
#define TENON_LIB_TARGET_IREE_TOOLS_H

#include "tenon/Target/Options.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/Error.h"

namespace tenon::iree {

using Flags = llvm::SmallVector<std::string>;

/// `devices` are those that the module names, if it has several.
Flags getCompileFlags(const CompileOptions &options,
                      llvm::ArrayRef<std::string> devices);
/// Changes flags that `iree-compile` failed with to ones that it may not fail
/// with. False if there are none.
bool retreat(Flags &flags, llvm::StringRef message);
Flags getDeviceFlags(const CompileOptions &options,
                     llvm::ArrayRef<std::string> devices);

llvm::Expected<std::string> findTool(llvm::StringRef name,
                                     const CompileOptions &options);
/// Returns what the tool prints, or an error with that.
llvm::Expected<std::string> runTool(llvm::StringRef tool,
                                    llvm::ArrayRef<std::string> flags);
/// As a shell would take it.
std::string formatCommand(llvm::StringRef tool,
                          llvm::ArrayRef<std::string> flags);

} // namespace tenon::iree

#endif // TENON_LIB_TARGET_IREE_TOOLS_H
