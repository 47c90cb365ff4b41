# The tools' code is in libTenon, which holds the one copy of LLVM.
foreach(tool tensor-opt tensor-run)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE Tenon)
endforeach()
