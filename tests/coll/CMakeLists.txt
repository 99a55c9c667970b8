# Optimised, unlike the tests, since thousands of ranks go through it.
add_library(coll_model STATIC model.cpp problem.cpp)
target_link_libraries(coll_model PUBLIC weft_coll)

add_executable(coll_test direct_test.cpp methods_test.cpp schedule_test.cpp team_test.cpp tuning_test.cpp)
target_link_libraries(coll_test PRIVATE coll_model weft_test_cluster GTest::gtest_main)

add_test(NAME coll COMMAND coll_test --gtest_filter=*Teams.*:Boards.*:*SharedMemory*/3)
set_tests_properties(coll PROPERTIES TIMEOUT 300 LABELS threads)
weft_tests_use_ucx(coll)
add_test(NAME coll.methods COMMAND coll_test --gtest_filter=*Methods.*:Schedules.*:DirectSchedules.*:TuningFile.*)
set_tests_properties(coll.methods PROPERTIES TIMEOUT 600)
if(NOT WEFT_SANITIZE)
  add_test(NAME coll.large COMMAND coll_test --gtest_filter=LargeSchedules.*)
  add_test(NAME coll.huge CONFIGURATIONS campaign COMMAND coll_test --gtest_filter=HugeSchedules.*)
  set_tests_properties(coll.large coll.huge PROPERTIES TIMEOUT 1800)
endif()
