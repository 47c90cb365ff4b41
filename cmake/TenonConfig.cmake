# find_package(Tenon) gives Tenon::Tenon, the shared library with the C API, which needs no MLIR.
# The component Compiler adds Tenon::Compiler, the static C++ one, and finds MLIR 22 for it.
include(${CMAKE_CURRENT_LIST_DIR}/TenonTargets.cmake)
if(Compiler IN_LIST Tenon_FIND_COMPONENTS AND NOT TARGET Tenon::Compiler)
  include(CMakeFindDependencyMacro)
  find_dependency(MLIR 22.1 CONFIG HINTS "@MLIR_DIR@")
  include(${CMAKE_CURRENT_LIST_DIR}/TenonUpstream.cmake)
  include(${CMAKE_CURRENT_LIST_DIR}/TenonCompilerTargets.cmake)
  set(Tenon_Compiler_FOUND TRUE)
endif()
