# The PyTorch backend's tests need PyTorch, and so run from scripts/test-pytorch.
add_executable(group_test group_test.cpp)
target_link_libraries(group_test PRIVATE weft_ml weft_test_options GTest::gtest_main)
add_test(NAME ml.group COMMAND group_test)
set_tests_properties(ml.group PROPERTIES TIMEOUT 120 LABELS threads)
if(WEFT_HAVE_UCX)
  add_test(NAME ml.group_over_ucx COMMAND group_test --gtest_filter=Communicator.*)
  set_tests_properties(ml.group_over_ucx PROPERTIES TIMEOUT 120 ENVIRONMENT WEFT_TRANSPORT=ucx)
  weft_tests_use_ucx(ml.group_over_ucx)
endif()

add_subdirectory(nccl)
