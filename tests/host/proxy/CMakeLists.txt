add_executable(proxy_test failure_test.cpp fake_gpu.cpp traffic_test.cpp)
target_link_libraries(proxy_test PRIVATE weft_test_cluster GTest::gtest_main)
add_test(NAME host.proxy COMMAND proxy_test)
set_tests_properties(host.proxy PROPERTIES TIMEOUT 120 LABELS threads)
