add_test(NAME bench.compare COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_compare.py)
set_tests_properties(bench.compare PROPERTIES TIMEOUT 60 ENVIRONMENT "PYTHONPATH=${PROJECT_SOURCE_DIR}/bench")

add_test(NAME bench.proxy_rate COMMAND proxy_rate 2)
set_tests_properties(bench.proxy_rate PROPERTIES TIMEOUT 60)

# Builds a program of the project again, over an MPI_Allreduce that gets one element wrong.
function(weft_add_faulty_copy program)
  get_target_property(folder ${program} SOURCE_DIR)
  get_target_property(sources ${program} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/)
  add_executable(${program}_faulty ${sources} faulty_allreduce.c)
  target_link_libraries(${program}_faulty PRIVATE mpi_abi Threads::Threads)
endfunction()
weft_add_faulty_copy(weft_bench)
weft_add_faulty_copy(allreduce)

add_executable(programs_test collective_report_test.cpp programs_test.cpp put_report_test.cpp)
target_link_libraries(programs_test PRIVATE kernel_puts_report stream_collectives_report weft_test_support GTest::gtest_main)
add_test(NAME bench.program COMMAND programs_test --gtest_filter=Benchmark.*)
add_test(NAME examples.allreduce COMMAND programs_test --gtest_filter=Example.*)
set_tests_properties(bench.program examples.allreduce PROPERTIES TIMEOUT 300)

if(TARGET gpusim)
  add_test(NAME bench.gpu COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/bench/compare
    gpu --build ${PROJECT_BINARY_DIR} --only weft --simulate)
  set_tests_properties(bench.gpu PROPERTIES TIMEOUT 300)
endif()
