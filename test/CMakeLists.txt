configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)

# Only `./dev fuzz` builds these.
foreach(parser Npy Literal Syntax)
  string(TOLOWER fuzz-${parser} name)
  add_executable(${name} EXCLUDE_FROM_ALL fuzz/${parser}.cpp)
  target_link_libraries(${name} PRIVATE TenonCompiler)
  target_link_options(${name} PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
endforeach()
