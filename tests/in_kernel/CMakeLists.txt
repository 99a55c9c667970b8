# One program of named scenarios, with no GoogleTest, so that it also runs on a real card. Its jobs are in
# tests/device/in_kernel_jobs.py.
if(NOT WEFT_HAVE_CUDA)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_executable(in_kernel_scenarios EXCLUDE_FROM_ALL
  main.cpp
  scenario.cpp)
target_link_libraries(in_kernel_scenarios PRIVATE weft weft_gpu_test_support)
target_compile_options(in_kernel_scenarios PRIVATE
  $<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)
