add_library(weft_test_support STATIC command.cpp)
target_link_libraries(weft_test_support PUBLIC weft_test_options weft_base)

# Keeps the tests on the loopback interface, and fails those in which UCX complains.
function(weft_tests_use_ucx)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT UCX_NET_DEVICES=lo)
  set_property(TEST ${ARGN} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "UCX +(WARN|ERROR|FATAL)" "weft: UCX: ")
endfunction()

# Under WEFT_UCX_GPU=on, Weft says so if it stages all the same.
function(weft_tests_give_ucx_gpu_memory test)
  if(TEST ${test})
    set_property(TEST ${test} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "staged between nodes")
  endif()
endfunction()

add_library(weft_test_cluster STATIC cluster.cpp far_space.cpp test_access.cpp test_network.cpp test_transport.cpp)
target_link_libraries(weft_test_cluster PUBLIC weft_test_options weft_host weft_ucx_loader)
target_compile_definitions(weft_test_cluster PRIVATE WEFT_HAVE_UCX=$<BOOL:${WEFT_HAVE_UCX}>)

add_library(weft_test_placed STATIC memory_choice.cpp placed.cpp)
target_include_directories(weft_test_placed PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_test_placed PUBLIC ${CMAKE_DL_LIBS})
