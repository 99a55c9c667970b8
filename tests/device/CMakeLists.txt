# These programs use no GoogleTest, so that scripts/gpu-check can build them on any machine with a GPU.
if(NOT WEFT_HAVE_CUDA)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_library(weft_gpu_test_support STATIC local_team.cpp reference.cpp test_buffer.cpp)
target_link_libraries(weft_gpu_test_support PUBLIC weft_coll_gpu CUDA::cudart Threads::Threads)

add_executable(gpu_kernel_test kernel_test.cpp stress.cpp)
add_executable(gpu_kernel_bench kernel_bench.cpp)
add_executable(gpu_scenarios
  allreduce_scenarios.cpp
  collective_scenarios.cpp
  copy_scenarios.cpp
  driver_probes.cpp
  enqueue_scenarios.cpp
  image_scenarios.cpp
  job.cpp
  job_scenarios.cpp
  kernel_scenarios.cpp
  mapper_scenarios.cpp
  memory_scenarios.cpp
  mpi_stream_collectives.cpp
  nccl_scenarios.cpp
  scenarios_main.cpp
  stream_blame.cpp
  stream_collectives.cpp
  stream_failures.cpp
  stream_kernel_scenarios.cpp
  stream_kernels.cu
  stream_scenarios.cpp
  switch_scenarios.cpp
  transfer_scenarios.cpp
  ucx_scenarios.cpp
  window_scenarios.cpp)
target_link_libraries(gpu_scenarios PRIVATE mpi_abi weft)
foreach(program gpu_kernel_test gpu_kernel_bench gpu_scenarios)
  target_link_libraries(${program} PRIVATE weft_gpu_test_support)
  target_compile_options(${program} PRIVATE -O0)
endforeach()

add_library(gpu_own_runtime OBJECT own_runtime.cu)
target_compile_options(gpu_own_runtime PRIVATE -Xcompiler=-O0)
target_link_libraries(gpu_own_runtime PUBLIC mpi_abi)
add_executable(gpu_shared_runtime)
add_executable(gpu_static_runtime)
target_link_libraries(gpu_shared_runtime PRIVATE gpu_own_runtime CUDA::cudart)
target_link_libraries(gpu_static_runtime PRIVATE gpu_own_runtime CUDA::cudart_static)
set_target_properties(gpu_static_runtime PROPERTIES CUDA_RUNTIME_LIBRARY Static)

add_subdirectory(nccl_stand_in)

function(weft_add_gpu_test group)
  add_test(NAME device.${group}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/gpu_jobs.py ${PROJECT_BINARY_DIR} ${group})
  set_tests_properties(device.${group} PROPERTIES TIMEOUT 600)
endfunction()

if(WEFT_HAVE_GTEST)
  foreach(group examples kernels allreduce collectives memory transfers windows fallback failure driver hazards
                streams stream_kernels stream_bench nccl switch in_kernel in_kernel_failures)
    weft_add_gpu_test(${group})
  endforeach()
  if(NOT GPUSIM_FROM)
    weft_add_gpu_test(conformance)
  endif()
  add_test(NAME device.weakened_kernels
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/weakened_kernels.py ${PROJECT_BINARY_DIR})
  set_tests_properties(device.weakened_kernels PROPERTIES TIMEOUT 600)
  if(WEFT_HAVE_UCX)
    weft_add_gpu_test(ucx)
    weft_add_gpu_test(in_kernel_ucx)
    weft_tests_use_ucx(device.ucx device.in_kernel_ucx)
  endif()
endif()
