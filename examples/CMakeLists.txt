set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

function(weft_add_example source library)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

weft_add_example(allreduce.c mpi_abi)
weft_add_example(hash_table.cpp weft)
weft_add_example(work_stealing.cpp weft)

if(WEFT_HAVE_CUDA)
  target_compile_definitions(allreduce PRIVATE WITH_CUDA)
  target_link_libraries(allreduce PRIVATE CUDA::cudart)

  weft_add_example(jacobi.cu mpi_abi)
  weft_add_example(experts.cu weft)
  weft_add_example(gpu_hash_table.cu weft)
  weft_add_example(persistent_jacobi.cu weft)
endif()
