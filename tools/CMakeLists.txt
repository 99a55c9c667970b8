add_library(weft_tools_common STATIC common/prefix.cpp)
target_link_libraries(weft_tools_common PUBLIC weft_base)

add_subdirectory(compiler)
add_subdirectory(mpiexec)
add_subdirectory(redirect)
if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/weft/CMakeLists.txt)
  add_subdirectory(weft)
endif()
