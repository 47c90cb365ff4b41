# The tools' code is in libTenon, which holds the one copy of LLVM.
foreach(tool tensor-opt tensor-run tensor-compile)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE Tenon)
  set_target_properties(${tool} PROPERTIES INSTALL_RPATH $ORIGIN/../lib)
  install(TARGETS ${tool} DESTINATION bin COMPONENT Programs)
endforeach()
