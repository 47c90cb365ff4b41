# The target Tenon::Upstream: what Tenon's compiler links of MLIR, LLVM and LLD. It is all static,
# so that Tenon can hide it and share a process with other copies. MLIR's own targets would bring
# in the shared LLVM, so the linker gets their archives instead, and takes what it needs.
add_library(Tenon::Upstream INTERFACE IMPORTED)
block()
  get_property(libraries GLOBAL PROPERTY MLIR_ALL_LIBS)
  foreach(library IN LISTS libraries)
    get_target_property(type ${library} TYPE)
    if(type STREQUAL STATIC_LIBRARY AND NOT library MATCHES "^MLIRCAPI")
      list(APPEND archives $<TARGET_FILE:${library}>)
    endif()
  endforeach()
  # The targets of the last two would bring in Polly, which Debian packages apart.
  foreach(library lldELF lldCommon LLVMLTO LLVMDTLTO)
    find_library(${library}_PATH lib${library}.a HINTS ${LLVM_LIBRARY_DIR} REQUIRED)
    list(APPEND archives ${${library}_PATH})
  endforeach()
  llvm_map_components_to_libnames(components native AArch64 NVPTX orcjit passes frontendopenmp
    option debuginfodwarf plugins)
  target_link_libraries(Tenon::Upstream INTERFACE ${archives} ${components})
  target_include_directories(Tenon::Upstream INTERFACE ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})

  # lib/Standalone/Link.cpp says why. The build ID is part of the cache's key.
  set(flags LINKER:--build-id=sha1 LINKER:--undefined=skipBackEnd
    LINKER:--defsym=_Z18getPollyPluginInfov=skipBackEnd)
  foreach(target IN LISTS LLVM_TARGETS_TO_BUILD)
    if(NOT target MATCHES "^(${LLVM_NATIVE_ARCH}|AArch64|NVPTX)$")
      foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
        list(APPEND flags LINKER:--defsym=LLVMInitialize${target}${part}=skipBackEnd)
      endforeach()
    endif()
  endforeach()
  target_link_options(Tenon::Upstream INTERFACE ${flags})
endblock()
