if(NOT WEFT_HAVE_UCX)
  return()
endif()

add_executable(ucx_test allocation_count.cpp loading_test.cpp party.cpp transport_test.cpp)
target_link_libraries(ucx_test PRIVATE weft_test_ucx weft_test_support GTest::gtest_main)

add_test(NAME ucx.transport COMMAND ucx_test --gtest_filter=UcxTransport.*)
add_test(NAME ucx.loading COMMAND ucx_test --gtest_filter=UcxLoading.*)
set_tests_properties(ucx.transport ucx.loading PROPERTIES TIMEOUT 120)
weft_tests_use_ucx(ucx.transport ucx.loading)
