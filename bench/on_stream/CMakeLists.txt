set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(stream_collectives_report STATIC report.cpp)
if(WEFT_HAVE_CUDA)
  add_executable(stream_collectives buffers.cu copy.cpp main.cpp nccl.cpp runner.cpp weft.cpp)
  target_link_libraries(stream_collectives PRIVATE stream_collectives_report mpi_abi weft CUDA::cudart)
endif()
