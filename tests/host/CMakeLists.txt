add_executable(host_test
  kernels_test.cpp
  narrow_test.cpp
  layout_test.cpp
  match_queue_test.cpp
  ring_test.cpp
  settings_test.cpp
  start_up_test.cpp
  tracer_test.cpp)
target_link_libraries(host_test PRIVATE weft_test_cluster GTest::gtest_main)
add_test(NAME host COMMAND host_test)
set_tests_properties(host PROPERTIES TIMEOUT 120 LABELS threads)

add_subdirectory(proxy)
add_subdirectory(transport)
