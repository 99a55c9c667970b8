add_library(weft_tools_common STATIC common/examination.cpp common/prefix.cpp common/redirection.cpp)
target_link_libraries(weft_tools_common PUBLIC weft_base)

add_subdirectory(compiler)
add_subdirectory(mpiexec)
add_subdirectory(redirect)
add_subdirectory(weft)
