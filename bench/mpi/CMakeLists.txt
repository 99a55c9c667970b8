add_executable(weft_bench
  buffer.c collectives.c datatypes.c floors.c main.c measure.c messages.c pattern.c row.c threads.c window.c)
set_target_properties(weft_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(weft_bench PRIVATE mpi_abi Threads::Threads)
if(WEFT_HAVE_CUDA)
  target_compile_definitions(weft_bench PRIVATE WEFT_HAVE_CUDA)
  target_link_libraries(weft_bench PRIVATE CUDA::cudart)
endif()
