find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_native NB_SUPPRESS_WARNINGS NOMINSIZE NB_DOMAIN tenon
  native/Call.cpp native/GpuResources.cpp native/IR.cpp native/Iree.cpp native/Module.cpp
  native/Options.cpp native/Torch.cpp)
target_link_libraries(_native PRIVATE Tenon)
# Beside the package's sources, where an editable install finds it.
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/tenon
  INSTALL_RPATH $ORIGIN/lib)
install(TARGETS _native DESTINATION . COMPONENT Python EXCLUDE_FROM_ALL)
