add_compile_options(-fno-exceptions)
set(sources Call.cpp External.cpp Failure.cpp FeaturesAArch64.cpp FeaturesX86.cpp FreeRanges.cpp
  Function.cpp GuardPages.cpp Layout.cpp Manifest.cpp MatrixTiles.cpp Memory.cpp Scratch.cpp
  Signature.cpp Sort.cpp Threads.cpp Transfer.cpp
  CUDA/Call.cpp CUDA/Driver.cpp CUDA/Gpu.cpp CUDA/Staging.cpp)
add_library(TenonRuntime STATIC ${sources})
target_link_libraries(TenonRuntime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(TenonRuntime PROPERTIES EXPORT_NAME Runtime)
add_library(TenonModel OBJECT Model.cpp)

# lib/Standalone/Embedded.cpp puts these files in the compiler.
set(folder ${PROJECT_BINARY_DIR}/include/tenon/Standalone)
set(embedded ${folder}/Runtime.o ${folder}/Runtime-aarch64.o ${folder}/Runner-aarch64)
file(MAKE_DIRECTORY ${folder})

# Links the objects of the targets after OBJECTS into `name`, with the flags after FLAGS.
function(link_embedded name)
  cmake_parse_arguments(given "" "" "OBJECTS;FLAGS" ${ARGN})
  list(TRANSFORM given_OBJECTS REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
  add_custom_command(OUTPUT ${folder}/${name}
    COMMAND ${CMAKE_CXX_COMPILER} -o ${folder}/${name} ${objects} ${given_FLAGS}
    DEPENDS ${objects} COMMAND_EXPAND_LISTS VERBATIM)
endfunction()

# One object for the compiler to link into each standalone library, with the few functions of the C
# library that its shared form lacks.
set(partial -r -nostdlib -lc_nonshared)
link_embedded(Runtime.o OBJECTS TenonModel TenonRuntime FLAGS ${partial})

# The same for AArch64 on another machine, if Clang finds a cross compiler's libraries.
set(cross --target=aarch64-linux-gnu)
execute_process(COMMAND ${CMAKE_CXX_COMPILER} ${cross} -print-file-name=libstdc++.so
  OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(found MATCHES "^/.*aarch64" AND NOT CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND NOT TENON_SANITIZE)
  add_library(TenonRuntimeAArch64 OBJECT ${sources})
  add_library(TenonModelAArch64 OBJECT Model.cpp)
  add_library(TenonRunnerAArch64 OBJECT Runner.cpp)
  set_target_properties(TenonRuntimeAArch64 TenonModelAArch64 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  foreach(part Runtime Model Runner)
    # The outlined atomics are in a static library that a user's machine lacks.
    target_compile_options(Tenon${part}AArch64 PRIVATE ${cross} -mno-outline-atomics)
  endforeach()
  list(APPEND cross -fuse-ld=lld)
  link_embedded(Runtime-aarch64.o OBJECTS TenonModelAArch64 TenonRuntimeAArch64
    FLAGS ${cross} ${partial})
  link_embedded(Runner-aarch64 OBJECTS TenonRunnerAArch64 TenonRuntimeAArch64
    FLAGS ${cross} -s -Wl,--gc-sections)
else()
  foreach(name Runtime-aarch64.o Runner-aarch64)
    add_custom_command(OUTPUT ${folder}/${name} COMMAND ${CMAKE_COMMAND} -E touch ${folder}/${name})
  endforeach()
endif()
add_custom_target(TenonModelRuntime DEPENDS ${embedded})
set(TENON_MODEL_RUNTIME ${embedded} PARENT_SCOPE)
