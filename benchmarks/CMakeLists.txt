add_executable(fma-peak fma_peak.cpp)
target_compile_options(fma-peak PRIVATE -O2 -march=native -ffp-contract=fast)
set_target_properties(fma-peak PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(read-bandwidth read_bandwidth.cpp)
target_compile_options(read-bandwidth PRIVATE -O2)
set_target_properties(read-bandwidth PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
