add_executable(scenario scenario.cpp)
target_link_libraries(scenario PRIVATE weft)

add_executable(runtime_test container_test.cpp)
target_link_libraries(runtime_test PRIVATE weft_test_support GTest::gtest_main)
add_dependencies(runtime_test scenario mpiexec weft_command)
add_test(NAME runtime COMMAND runtime_test)
set_tests_properties(runtime PROPERTIES TIMEOUT 300)
