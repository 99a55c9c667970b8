add_executable(gpusim_test driver_test.cpp stream_test.cpp)
target_link_libraries(gpusim_test PRIVATE gpusim_kernels_80 weft_test_options gpusim_cuda GTest::gtest_main)
add_test(NAME gpusim.driver COMMAND gpusim --devices 2 $<TARGET_FILE:gpusim_test>)
set_tests_properties(gpusim.driver PROPERTIES TIMEOUT 120)

add_executable(gpusim_scenarios scenarios.cu)
add_executable(gpusim_scenarios_without_ptx scenarios.cu)
set_target_properties(gpusim_scenarios PROPERTIES CUDA_ARCHITECTURES 80-virtual)
set_target_properties(gpusim_scenarios_without_ptx PROPERTIES CUDA_ARCHITECTURES 90-real)
target_compile_options(gpusim_scenarios PRIVATE --no-compress -lineinfo)
target_link_libraries(gpusim_scenarios PRIVATE gpusim_cuda)
target_link_libraries(gpusim_scenarios_without_ptx PRIVATE gpusim_cuda)

add_executable(gpusim_ordering ordering_scenarios.cu)
set_target_properties(gpusim_ordering PROPERTIES CUDA_ARCHITECTURES 80-virtual)
target_compile_options(gpusim_ordering PRIVATE -Xcompiler=-O0)
target_link_libraries(gpusim_ordering PRIVATE gpusim_cuda)
add_test(NAME gpusim.ordering COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/ordering_test.py
  $<TARGET_FILE:gpusim> $<TARGET_FILE:gpusim_ordering>)
set_tests_properties(gpusim.ordering PROPERTIES TIMEOUT 240
  ENVIRONMENT_MODIFICATION TSAN_OPTIONS=path_list_prepend:atexit_sleep_ms=0)

add_executable(gpusim_ipc_pair ipc_pair.cpp)
target_link_libraries(gpusim_ipc_pair PRIVATE gpusim_kernels_80 weft_test_options gpusim_cuda)

add_executable(gpusim_command_test command_test.cpp)
target_link_libraries(gpusim_command_test PRIVATE weft_test_support GTest::gtest_main)
add_dependencies(gpusim_command_test gpusim gpusim_scenarios gpusim_scenarios_without_ptx gpusim_ipc_pair)
add_test(NAME gpusim.command COMMAND gpusim_command_test)
# ThreadSanitizer would sleep for a second at the end of each program, because the streams' threads still live.
set_tests_properties(gpusim.command PROPERTIES TIMEOUT 120
  ENVIRONMENT_MODIFICATION TSAN_OPTIONS=path_list_prepend:atexit_sleep_ms=0)

# No part of this test is built with a sanitizer.
if(NOT WEFT_SANITIZE)
  add_test(NAME gpusim.open_mpi COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_open_mpi.py)
  set(tools CC=${CMAKE_C_COMPILER} GPUSIM=$<TARGET_FILE:gpusim>
    CUDA_HEADERS=${GPUSIM_CUDA_HEADERS} CUDA_RUNTIME=$<TARGET_FILE:CUDA::cudart>)
  set_tests_properties(gpusim.open_mpi PROPERTIES ENVIRONMENT "${tools}" LABELS peers SKIP_RETURN_CODE 77 TIMEOUT 300)
endif()

# Without a sanitizer, whose own thread would keep a deadlock from being certain.
add_executable(gpusim_programs
  programs/graphs.cu
  programs/hangs.cu
  programs/main.cu
  programs/memory.cu
  programs/multicast.cu
  programs/pairs.cu
  programs/per_thread.cu
  programs/rdma.cu)
set_target_properties(gpusim_programs PROPERTIES CUDA_ARCHITECTURES 80-virtual)
set_source_files_properties(programs/per_thread.cu PROPERTIES COMPILE_OPTIONS --default-stream=per-thread)
target_compile_options(gpusim_programs PRIVATE -Xcompiler=-O0)
target_link_options(gpusim_programs PRIVATE -fno-sanitize=all)
target_link_libraries(gpusim_programs PRIVATE gpusim_cuda Threads::Threads)
add_test(NAME gpusim.programs COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/programs_test.py
  $<TARGET_FILE:gpusim> $<TARGET_FILE:gpusim_programs>)
set_tests_properties(gpusim.programs PROPERTIES TIMEOUT 240)
