function(weft_add_compiler_wrapper name compiler variable)
  add_executable(${name} main.cpp)
  target_compile_definitions(${name} PRIVATE
    WEFT_WRAPPER="${name}" WEFT_COMPILER="${compiler}" WEFT_COMPILER_VARIABLE="${variable}")
  target_link_libraries(${name} PRIVATE weft_tools_common)
  install(TARGETS ${name} DESTINATION bin)
endfunction()

weft_add_compiler_wrapper(mpicc cc WEFT_CC)
weft_add_compiler_wrapper(mpicxx c++ WEFT_CXX)
