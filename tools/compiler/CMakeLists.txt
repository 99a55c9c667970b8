# Further arguments are other names for it.
function(weft_add_compiler_wrapper name compiler variable suffix)
  add_executable(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE
    WEFT_WRAPPER="${name}" WEFT_COMPILER="${compiler}" WEFT_COMPILER_VARIABLE="${variable}"
    WEFT_SOURCE_SUFFIX="${suffix}")
  target_link_libraries(${name} PRIVATE weft_tools_common)
  install(TARGETS ${name} DESTINATION bin)
  foreach(alias ${ARGN})
    file(CREATE_LINK ${name} ${PROJECT_BINARY_DIR}/bin/${alias} SYMBOLIC)
    install(FILES ${PROJECT_BINARY_DIR}/bin/${alias} DESTINATION bin)
  endforeach()
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
weft_add_compiler_wrapper(mpicc cc WEFT_CC .c)
weft_add_compiler_wrapper(mpicxx c++ WEFT_CXX .cpp mpic++)
weft_add_compiler_wrapper(mpifort gfortran WEFT_FC .f90 mpif77 mpif90)
