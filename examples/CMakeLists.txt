add_executable(allreduce allreduce.c)
set_target_properties(allreduce PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(allreduce PRIVATE mpi_abi)
if(WEFT_HAVE_CUDA)
  target_compile_definitions(allreduce PRIVATE WITH_CUDA)
  target_link_libraries(allreduce PRIVATE CUDA::cudart)

  add_executable(jacobi jacobi.cu)
  set_target_properties(jacobi PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
  target_link_libraries(jacobi PRIVATE mpi_abi)
endif()

add_executable(hash_table hash_table.cpp)
set_target_properties(hash_table PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(hash_table PRIVATE weft)

add_executable(work_stealing work_stealing.cpp)
set_target_properties(work_stealing PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
target_link_libraries(work_stealing PRIVATE weft)
