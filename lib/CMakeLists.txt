add_subdirectory(Runtime)

# The compiler spends its time in LLVM, which is built already: -O1 costs users
# nothing, and the build much less.
add_library(Tenon SHARED)
target_compile_options(Tenon PRIVATE -fno-exceptions $<$<CONFIG:Release>:-O1>)
# The stable_sort of libstdc++ 12 calls what that library itself deprecates.
set_source_files_properties(Codegen/Fusion/Nest.cpp Codegen/Fusion/Schedule.cpp
  PROPERTIES COMPILE_OPTIONS -Wno-deprecated-declarations)
# A build finds IREE's tools beside the Python that it is for.
get_filename_component(scripts "${Python_EXECUTABLE}" DIRECTORY)
set_source_files_properties(Target/IREE/Tools.cpp
  PROPERTIES COMPILE_DEFINITIONS TENON_PYTHON_SCRIPTS="${scripts}")
target_precompile_headers(Tenon PRIVATE Precompiled.h)
add_dependencies(Tenon TenonGenerated)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
list(FILTER sources EXCLUDE REGEX "^Runtime/")
target_sources(Tenon PRIVATE ${sources})

# LLVM is linked statically and hidden, so that Tenon can share a process with
# other copies of it. MLIR's targets would bring in the shared LLVM, so the
# linker gets their archives instead, and takes what it needs.
get_property(mlir_libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
foreach(library IN LISTS mlir_libraries)
  get_target_property(type ${library} TYPE)
  if(type STREQUAL STATIC_LIBRARY AND NOT library MATCHES "^MLIRCAPI")
    list(APPEND mlir_archives $<TARGET_FILE:${library}>)
  endif()
endforeach()
llvm_map_components_to_libnames(llvm_libraries native NVPTX orcjit passes frontendopenmp)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/CAPI/Exports.map)
target_link_libraries(Tenon PRIVATE TenonRuntime
  "$<LINK_LIBRARY:WHOLE_ARCHIVE,$<TARGET_FILE:MLIRCAPIIR>>" ${mlir_archives} ${llvm_libraries})
target_link_options(Tenon PRIVATE
  LINKER:--version-script=${exports} LINKER:--build-id=sha1 LINKER:--gc-sections LINKER:--as-needed
  $<$<NOT:$<BOOL:${TENON_SANITIZE}>>:LINKER:--no-undefined>)
set_target_properties(Tenon PROPERTIES LINK_DEPENDS ${exports})
