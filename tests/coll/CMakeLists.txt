add_executable(coll_test schedule_test.cpp)
target_link_libraries(coll_test PRIVATE weft_test_support weft_coll GTest::gtest_main)
add_test(NAME coll COMMAND coll_test)
set_tests_properties(coll PROPERTIES TIMEOUT 300 LABELS threads)
