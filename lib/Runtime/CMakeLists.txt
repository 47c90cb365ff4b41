add_library(TenonRuntime STATIC Call.cpp Function.cpp Layout.cpp Manifest.cpp MatrixTiles.cpp
  Memory.cpp Threads.cpp
  CUDA/Call.cpp CUDA/Driver.cpp CUDA/Gpu.cpp CUDA/Staging.cpp)
target_compile_options(TenonRuntime PRIVATE -fno-exceptions)
target_link_libraries(TenonRuntime PRIVATE ${CMAKE_DL_LIBS})
