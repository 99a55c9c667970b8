foreach(program pmi_actor show_cpus)
  add_executable(${program} ${program}.c)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()

foreach(abi abi mpich openmpi)
  add_executable(ask_for_gpus_${abi} ask_for_gpus.c)
  target_compile_definitions(ask_for_gpus_${abi} PRIVATE _GNU_SOURCE)
  target_link_libraries(ask_for_gpus_${abi} PRIVATE mpi_${abi} ${CMAKE_DL_LIBS})
endforeach()

add_executable(tools_test
  doctor_test.cpp
  ending_test.cpp
  gpu_test.cpp
  hosts_test.cpp
  installation_test.cpp
  launch.cpp
  live_job.cpp
  made_up_machine.cpp
  output_test.cpp
  placement_test.cpp
  roster_test.cpp
  start_test.cpp
  tune_test.cpp)
target_compile_definitions(tools_test PRIVATE
  WEFT_HAVE_CUDA=$<BOOL:${WEFT_HAVE_CUDA}>
  WEFT_HAVE_HWLOC=$<BOOL:${WEFT_HAVE_HWLOC}>
  WEFT_HAVE_SIMULATOR=$<TARGET_EXISTS:gpusim>)
target_link_libraries(tools_test PRIVATE weft_launcher weft_test_support GTest::gtest_main)
add_dependencies(tools_test mpiexec mpicc mpicxx pmi_actor show_cpus weft_bench weft_command)

function(weft_add_tools_test name filter)
  add_test(NAME tools.${name} COMMAND tools_test --gtest_filter=${filter})
  set_tests_properties(tools.${name} PROPERTIES TIMEOUT 180)
endfunction()

weft_add_tools_test(ending Blame.*:Ending.*)
weft_add_tools_test(installation Redirect.*:Wrapper.*)
weft_add_tools_test(gpus *Gpu*.*:Simulated*)
weft_add_tools_test(launch -Blame.*:Ending.*:Redirect.*:Wrapper.*:*Gpu*.*:Simulated*)

if(NOT WEFT_SANITIZE)
  add_test(NAME tools.help COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_help.py)
  set_tests_properties(tools.help PROPERTIES TIMEOUT 180 ENVIRONMENT BUILD_FOLDER=${PROJECT_BINARY_DIR})
endif()
