# The wheel has the components Programs and Python. `cmake --install` has Programs and the rest.
install(TARGETS Tenon EXPORT TenonTargets DESTINATION lib COMPONENT Programs
  INCLUDES DESTINATION include)
get_property(libraries GLOBAL PROPERTY TENON_LIBRARIES)
install(TARGETS TenonCompiler TenonRuntime ${libraries} EXPORT TenonCompilerTargets DESTINATION lib
  INCLUDES DESTINATION include)
install(DIRECTORY include/tenon ${PROJECT_BINARY_DIR}/include/tenon DESTINATION include
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td PATTERN CMakeFiles EXCLUDE
  PATTERN docs EXCLUDE)
# libTenon exports what these declare.
foreach(header AffineExpr AffineMap BuiltinAttributes BuiltinTypes Diagnostics IR IntegerSet
               Interfaces Pass Support)
  find_file(${header}_HEADER mlir-c/${header}.h PATHS ${MLIR_INCLUDE_DIRS} NO_DEFAULT_PATH NO_CACHE
    REQUIRED)
  install(FILES ${${header}_HEADER} DESTINATION include/mlir-c)
endforeach()

include(CMakePackageConfigHelpers)
configure_file(cmake/TenonConfig.cmake TenonConfig.cmake @ONLY)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/TenonConfig.cmake ${PROJECT_BINARY_DIR}/TenonConfigVersion.cmake
  cmake/TenonUpstream.cmake DESTINATION lib/cmake/Tenon)
foreach(set TenonTargets TenonCompilerTargets)
  install(EXPORT ${set} NAMESPACE Tenon:: DESTINATION lib/cmake/Tenon)
endforeach()
