// The C interface of libTenon. Modules are built with MLIR's own C API, which
// the library exports too.

#ifndef TENON_CAPI_TENON_H
#define TENON_CAPI_TENON_H

#include "mlir-c/Diagnostics.h"
#include "mlir-c/IR.h"
#include "tenon/Runtime/Description.h"
#include "tenon/Runtime/ErrorCode.h"
#include "tenon/Runtime/External.h"
#include "tenon/Runtime/GpuResources.h"
#include "tenon/Runtime/Value.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_EXPORTED __attribute__((visibility("default")))

typedef struct TenonExecutable TenonExecutable;
typedef struct TenonFunction TenonFunction;
typedef struct TenonFrozenState TenonFrozenState;

/// A context with Tenon's dialect and those that it builds on.
TENON_EXPORTED MlirContext tenonContextCreate(void);
/// Parses text or bytecode. On failure it emits diagnostics and returns null.
TENON_EXPORTED MlirModule tenonModuleParse(MlirContext context,
                                           MlirStringRef source,
                                           MlirStringRef name);

/// The same for a file.
TENON_EXPORTED MlirModule tenonModuleRead(MlirContext context,
                                          MlirStringRef path);
/// Lets `mlirParsePassPipeline` find what `tensor-opt` has.
TENON_EXPORTED void tenonRegisterPasses(void);

/// A dictionary of strings that says what a diagnostic of Tenon's is about, or
/// null. docs/embedding.md lists them.
TENON_EXPORTED MlirAttribute tenonDiagnosticGetFacts(MlirDiagnostic diagnostic);

/// A row of docs/reference/options.md.
typedef struct TenonOptionInfo {
  MlirStringRef name, help, defaultValue;
  /// Its value is "true" or "false".
  bool isFlag;
  /// Who takes it.
  bool inCApi, inPython, inTensorRun, inTensorCompile, inPipelines;
} TenonOptionInfo;
/// Returns false past the last option.
TENON_EXPORTED bool tenonGetOptionInfo(size_t index, TenonOptionInfo *info);

/// Returns false past the last target.
TENON_EXPORTED bool tenonGetTargetName(size_t index, MlirStringRef *name);
/// Both are false for a name that is no target's.
TENON_EXPORTED bool tenonTargetTakesCudaTensors(MlirStringRef target);
/// For an option that not every target reads.
TENON_EXPORTED bool tenonTargetReadsOption(MlirStringRef target,
                                           MlirStringRef option);

/// One of the options that the C API takes, with its value as text.
typedef struct TenonOption {
  MlirStringRef name, value;
} TenonOption;

/// On failure it emits diagnostics in the module's context and returns null.
TENON_EXPORTED TenonExecutable *
tenonCompile(MlirModule module, const TenonOption *options, size_t count);
/// Writes a standalone library, and a header beside it. On failure it emits
/// diagnostics in the module's context and returns false.
TENON_EXPORTED bool tenonWriteLibrary(MlirModule module,
                                      const TenonOption *options, size_t count,
                                      MlirStringRef path);
/// Opens one. Returns null, or an error message that lasts until this thread's
/// next call.
TENON_EXPORTED const char *tenonOpenLibrary(MlirStringRef path,
                                            TenonExecutable **executable);
TENON_EXPORTED void tenonExecutableDestroy(TenonExecutable *executable);
/// Gives back the memory that waits for its next call.
TENON_EXPORTED void tenonExecutableTrim(const TenonExecutable *executable);
/// A public function, which lives as long as the executable, or null.
TENON_EXPORTED const TenonFunction *
tenonExecutableLookup(const TenonExecutable *executable, MlirStringRef name);

/// The names, types and ranges of what it takes and returns.
TENON_EXPORTED const TenonSignature *
tenonFunctionGetSignature(const TenonFunction *function);
/// Results that are written to arguments do not count.
TENON_EXPORTED size_t
tenonFunctionGetResultCount(const TenonFunction *function);
/// Whether a call writes to that argument.
TENON_EXPORTED bool tenonFunctionMutates(const TenonFunction *function,
                                         size_t argument);
/// Returns null, or an error message that lasts until this thread's next call.
/// The caller frees each tensor in `results` with `tenonFree`. `state` may be
/// null. All tensors are in the host's memory, whatever the target.
TENON_EXPORTED const char *tenonFunctionCall(const TenonFunction *function,
                                             const TenonValue *arguments,
                                             size_t count, TenonValue *results,
                                             TenonFrozenState *state);
/// The same, but the tensors that the program places on a GPU are in its
/// memory, and the call may return before its work in `stream` is done. When
/// such a result is freed, only that stream may still use it.
TENON_EXPORTED const char *tenonFunctionCallInStream(
    const TenonFunction *function, const TenonValue *arguments, size_t count,
    TenonValue *results, TenonFrozenState *state, const TenonStream *stream);
/// Until it is called with null, this thread's calls take their results and
/// temporaries on GPUs from `resources`. Only then can a CUDA graph capture
/// one.
TENON_EXPORTED void tenonUseGpuResources(const TenonGpuResources *resources);
/// Sets what runs the `tenon.external` functions of this thread's calls, and
/// returns what did before.
TENON_EXPORTED TenonExternalHandler
tenonHandleExternalCalls(TenonExternalHandler handler);
/// Why this thread's last call failed, or `TenonOk`.
TENON_EXPORTED TenonErrorCode tenonGetLastErrorCode(void);
/// Until it is called with null, this thread's calls pass `notify` a label for
/// each kernel, just before they launch it.
TENON_EXPORTED void tenonObserveKernels(void (*notify)(void *context,
                                                       const char *label),
                                        void *context);
/// Whether a call in a stream has an argument, or a result, on a GPU.
TENON_EXPORTED bool tenonFunctionTakesOnGpu(const TenonFunction *function,
                                            size_t argument);
TENON_EXPORTED bool tenonFunctionReturnsOnGpu(const TenonFunction *function,
                                              size_t result);
/// The N of the `cuda:N` that has it, if the program has several GPUs. It is
/// otherwise -1, for the GPU of the stream.
TENON_EXPORTED int32_t
tenonFunctionGetArgumentGpu(const TenonFunction *function, size_t argument);
TENON_EXPORTED int32_t tenonFunctionGetResultGpu(const TenonFunction *function,
                                                 size_t result);
TENON_EXPORTED void tenonFree(void *data);
/// The bytes that results, frozen states and running calls hold.
TENON_EXPORTED int64_t tenonGetBytesInUse(void);

/// Gives the memory that waits for reuse back to the system.
TENON_EXPORTED void tenonTrimMemory(void);

/// Keeps what one function computes from one set of frozen arguments.
TENON_EXPORTED TenonFrozenState *tenonFrozenStateCreate(void);
/// The same, but a call computes it again if those arguments have changed. They
/// must be in the host's memory.
TENON_EXPORTED TenonFrozenState *tenonFrozenStateCreateWatching(void);
TENON_EXPORTED void tenonFrozenStateDestroy(TenonFrozenState *state);

/// The command-line tools, whole.
TENON_EXPORTED int tenonOptMain(int argc, char **argv);
TENON_EXPORTED int tenonRunMain(int argc, char **argv);
TENON_EXPORTED int tenonCompileMain(int argc, char **argv);

#ifdef __cplusplus
}
#endif

#endif // TENON_CAPI_TENON_H
