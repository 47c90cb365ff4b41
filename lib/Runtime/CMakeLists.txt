add_compile_options(-fno-exceptions)
add_library(TenonRuntime STATIC Call.cpp External.cpp Failure.cpp Features.cpp FreeRanges.cpp
  Function.cpp GuardPages.cpp Layout.cpp Manifest.cpp MatrixTiles.cpp Memory.cpp Scratch.cpp
  Signature.cpp Sort.cpp Threads.cpp
  CUDA/Call.cpp CUDA/Driver.cpp CUDA/Gpu.cpp CUDA/Staging.cpp)
target_link_libraries(TenonRuntime PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(TenonRuntime PROPERTIES EXPORT_NAME Runtime)

# One object for the compiler to link into each standalone library, with the few functions of the C
# library that its shared form lacks.
add_library(TenonModel OBJECT Model.cpp)
set(object ${PROJECT_BINARY_DIR}/include/tenon/Standalone/Runtime.o)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tenon/Standalone)
add_custom_command(OUTPUT ${object}
  COMMAND ${CMAKE_CXX_COMPILER} -r -nostdlib -o ${object} $<TARGET_OBJECTS:TenonModel>
          $<TARGET_OBJECTS:TenonRuntime> -lc_nonshared
  DEPENDS $<TARGET_OBJECTS:TenonModel> $<TARGET_OBJECTS:TenonRuntime>
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(TenonModelRuntime DEPENDS ${object})
set(TENON_MODEL_RUNTIME ${object} PARENT_SCOPE)
