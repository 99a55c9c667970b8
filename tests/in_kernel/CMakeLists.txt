# One program of named scenarios, with no GoogleTest, so that it also runs on a real card. Its jobs are in
# tests/device/in_kernel_jobs.py.
if(NOT WEFT_HAVE_CUDA)
  return()
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0> $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-O0>)

add_library(in_kernel_frame OBJECT main.cpp scenario.cpp)
target_link_libraries(in_kernel_frame PRIVATE CUDA::cudart)

# Half of a file's compile time would go to headers and to the API's own functions, so these share one.
foreach(topic collective element failure host launch network signal transfer)
  string(APPEND includes "#include \"tests/in_kernel/${topic}_scenarios.cu\"\n")
endforeach()
file(CONFIGURE OUTPUT all_scenarios.cu CONTENT "${includes}")

# They compile without waiting for the library. weakened_kernels.py edits their PTX.
add_library(in_kernel_objects OBJECT
  ${CMAKE_CURRENT_BINARY_DIR}/all_scenarios.cu
  misuse_scenarios.cpp
  transfer_plan.cpp)
target_link_libraries(in_kernel_objects PRIVATE CUDA::cudart)
target_compile_options(in_kernel_objects PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--no-compress>)

add_executable(in_kernel_scenarios)
target_link_libraries(in_kernel_scenarios PRIVATE in_kernel_objects in_kernel_frame weft weft_gpu_test_support)

add_executable(in_kernel_mpi_scenarios mpi_scenarios.cu)
target_link_libraries(in_kernel_mpi_scenarios PRIVATE in_kernel_frame mpi_abi weft weft_gpu_test_support)

if(NOT WEFT_HAVE_GTEST)
  return()
endif()
weft_add_gpu_test(puts)

# No sanitizer has a part in the first, and Python lacks their runtimes for the second.
if(NOT WEFT_SANITIZE)
  add_test(NAME device.compilers COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_compilers.py)
  set_tests_properties(device.compilers PROPERTIES TIMEOUT 600 ENVIRONMENT NVCC=${CMAKE_CUDA_COMPILER})
  if(TARGET CUDA::nvrtc)
    weft_add_gpu_test(nvrtc)
    set_property(TEST device.compilers device.nvrtc APPEND PROPERTY ENVIRONMENT
      NVRTC_LIBRARY=${CUDA_nvrtc_LIBRARY} CUDA_INCLUDE=${CUDAToolkit_LIBRARY_DIR}/../include)
  endif()
endif()
