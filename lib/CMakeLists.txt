add_subdirectory(Runtime)

# The compiler spends its time in LLVM, which is built already: -O1 costs users
# nothing, and the build much less.
add_library(TenonObjects OBJECT)
target_compile_options(TenonObjects PRIVATE -fno-exceptions $<$<CONFIG:Release>:-O1>)
target_precompile_headers(TenonObjects PRIVATE Precompiled.h)
add_dependencies(TenonObjects TenonGenerated TenonModelRuntime)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^Runtime/")
target_sources(TenonObjects PRIVATE ${sources})
# The stable_sort of libstdc++ 12 calls what that library itself deprecates.
set_source_files_properties(Codegen/Fusion/Nest.cpp Codegen/Fusion/Schedule.cpp
  PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
set(embedded Description.h ErrorCode.h Value.h)
list(TRANSFORM embedded PREPEND ${PROJECT_SOURCE_DIR}/include/tenon/Runtime/)
set_source_files_properties(Standalone/Embedded.cpp PROPERTIES SKIP_PRECOMPILE_HEADERS ON
  OBJECT_DEPENDS "${TENON_MODEL_RUNTIME};${embedded}")
if(TENON_SANITIZE)
  # What the fuzzers in test/fuzz steer by.
  list(FILTER sources INCLUDE REGEX "^(Dialect|Tools)/|Source.cpp")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS
    -fsanitize-coverage=inline-8bit-counters,pc-table,trace-cmp)
endif()

# For programs in C++, which use MLIR themselves.
add_library(TenonCompiler STATIC $<TARGET_OBJECTS:TenonObjects>)
target_link_libraries(TenonCompiler PUBLIC TenonRuntime Tenon::Upstream)
target_compile_features(TenonCompiler INTERFACE cxx_std_20)
set_target_properties(TenonCompiler PROPERTIES EXPORT_NAME Compiler)

# For the tools, Python and programs in C.
add_library(Tenon SHARED $<TARGET_OBJECTS:TenonObjects>)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/CAPI/Exports.map)
target_link_libraries(Tenon PRIVATE TenonRuntime
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:MLIRCAPIIR>>" Tenon::Upstream)
target_link_options(Tenon PRIVATE
  LINKER:--version-script=${exports} LINKER:--gc-sections LINKER:--as-needed
  $<$<NOT:$<BOOL:${TENON_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(Tenon PROPERTIES LINK_DEPENDS ${exports})
