add_subdirectory(Runtime)

# -O2 made no measurable difference to compile times: see docs/performance.md.
set(TENON_OPTIMIZATION -O1 CACHE STRING "How a release build optimizes the compiler itself")
include(TenonLibrary)

# test_layering.py holds the includes of each folder against these lists.
tenon_library(Support Support DEPENDS Runtime)
tenon_library(Dialect Dialect DEPENDS Runtime)
tenon_library(KernelDialect Dialect/Kernel DEPENDS Dialect)
tenon_library(StructuredDialect Dialect/Structured)
tenon_library(Analysis Analysis DEPENDS Dialect)
tenon_library(Transforms Transforms DEPENDS Analysis Dialect Support)
tenon_library(Conversion Conversion DEPENDS Dialect StructuredDialect Support)
tenon_library(Interpreter Interpreter DEPENDS Dialect Runtime)
tenon_library(Target Target DEPENDS Runtime)
tenon_library(Codegen Codegen SUBFOLDERS Fusion
  DEPENDS Analysis Dialect KernelDialect Runtime StructuredDialect Support Target)
tenon_library(CPU Target/CPU SUBFOLDERS Math
  DEPENDS Codegen Dialect KernelDialect Runtime Support Target)
tenon_library(CUDA Target/CUDA DEPENDS Codegen Dialect Runtime Support Target)
tenon_library(CUDAEmulator Target/CUDA/Emulator DEPENDS CPU Runtime Support)
tenon_library(IREE Target/IREE
  DEPENDS Analysis Codegen Dialect Runtime StructuredDialect Support Target)
tenon_library(Driver Compiler
  DEPENDS Codegen Conversion CPU CUDA CUDAEmulator Dialect Interpreter IREE KernelDialect Runtime
          StructuredDialect Support Target Transforms)
tenon_library(Standalone Standalone DEPENDS CPU Dialect Driver Runtime)
tenon_library(CAPI CAPI DEPENDS Driver IREE Runtime Standalone Support)
tenon_library(Tools Tools DEPENDS CAPI Codegen Dialect Driver Runtime Standalone)

# The stable_sort of libstdc++ 12 calls what that library itself deprecates.
set_source_files_properties(Codegen/JoinKernels.cpp Codegen/Nest.cpp Codegen/Fusion/Materializer.cpp
  PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
add_dependencies(TenonStandalone TenonModelRuntime)
set(embedded Description.h ErrorCode.h GpuResources.h Value.h)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/include/tenon/Runtime/)
set_source_files_properties(Standalone/Embedded.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  OBJECT_DEPENDS "${TENON_MODEL_RUNTIME};${embedded}")
if(TENON_SANITIZE)
  # What the fuzzers in test/fuzz steer by.
  file(GLOB fuzzed Dialect/*.cpp Tools/*.cpp Compiler/Source.cpp)
  set_source_files_properties(${fuzzed} PROPERTIES COMPILE_OPTIONS
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endif()

# For programs in C++, which use MLIR themselves.
add_library(TenonCompiler INTERFACE)
target_link_libraries(TenonCompiler INTERFACE TenonTools)
set_target_properties(TenonCompiler PROPERTIES EXPORT_NAME Compiler)

# For the tools, Python and programs in C.
add_library(Tenon SHARED $<TARGET_OBJECTS:TenonCAPI> $<TARGET_OBJECTS:TenonTools>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/CAPI/Exports.map)
target_link_libraries(Tenon PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:MLIRCAPIIR>>"
  TenonCompiler)
target_link_options(Tenon PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed
  $<$<NOT:$<BOOL:${TENON_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(Tenon PROPERTIES LINK_DEPENDS ${exports})
