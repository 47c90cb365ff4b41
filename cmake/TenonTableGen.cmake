add_custom_target(TenonGenerated)

# Runs mlir-tblgen on `source` with the flags that follow `output`. Ninja
# rebuilds nothing where the output stays the same.
function(tenon_tablegen source output)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  cmake_path(GET path PARENT_PATH folder)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${LLVM_TOOLS_BINARY_DIR}/mlir-tblgen ${ARGN} -I${PROJECT_SOURCE_DIR}/include ${includes}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    VERBATIM)
  string(MAKE_C_IDENTIFIER "Generate_${output}" target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(TenonGenerated ${target})
endfunction()
