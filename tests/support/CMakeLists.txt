add_library(weft_test_support STATIC command.cpp)
target_link_libraries(weft_test_support PUBLIC weft_test_options weft_base)

# What libweft.so does to reach UCX, for tests that link the engine statically.
add_library(weft_test_ucx STATIC ${PROJECT_SOURCE_DIR}/runtime/ucx_module.cpp)
target_link_libraries(weft_test_ucx PUBLIC weft_test_options weft_base ${CMAKE_DL_LIBS})
if(WEFT_HAVE_UCX)
  add_dependencies(weft_test_ucx weft_ucx)
  target_compile_definitions(weft_test_ucx PUBLIC WEFT_HAVE_UCX)
endif()

# Keeps the tests on the loopback interface, and fails those in which UCX complains.
function(weft_tests_use_ucx)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT UCX_NET_DEVICES=lo)
  set_property(TEST ${ARGN} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "UCX +(WARN|ERROR|FATAL)" "weft: UCX: ")
endfunction()
