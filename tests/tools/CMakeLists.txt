foreach(program pmi_actor show_cpus)
  add_executable(${program} ${program}.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()

add_executable(tools_test
  ending_test.cpp
  installation_test.cpp
  launch.cpp
  live_job.cpp
  output_test.cpp
  placement_test.cpp
  start_test.cpp)
target_compile_definitions(tools_test PRIVATE WEFT_HAVE_HWLOC=$<BOOL:${WEFT_HAVE_HWLOC}>)
target_link_libraries(tools_test PRIVATE weft_launcher weft_test_support GTest::gtest_main)
add_dependencies(tools_test mpiexec mpicc mpicxx pmi_actor show_cpus)

function(weft_add_tools_test name filter)
  add_test(NAME tools.${name} COMMAND tools_test --gtest_filter=${filter})
  set_tests_properties(tools.${name} PROPERTIES TIMEOUT 180)
endfunction()

weft_add_tools_test(ending Blame.*:Ending.*)
weft_add_tools_test(installation Redirect.*:Wrapper.*)
weft_add_tools_test(launch -Blame.*:Ending.*:Redirect.*:Wrapper.*)
