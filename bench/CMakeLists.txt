add_executable(weft_bench main.c buffer.c collectives.c measure.c pattern.c row.c window.c)
set_target_properties(weft_bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(weft_bench PRIVATE mpi_abi)
if(WEFT_HAVE_CUDA)
  target_compile_definitions(weft_bench PRIVATE WEFT_HAVE_CUDA)
  target_link_libraries(weft_bench PRIVATE CUDA::cudart)
endif()

add_library(weft_bench_exchanges STATIC exchanges.cpp)

add_executable(am_latency am_latency.cpp cache_line.cpp)
set_target_properties(am_latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_compile_definitions(am_latency PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(am_latency PRIVATE weft weft_bench_exchanges)

if(WEFT_HAVE_UCX)
  add_executable(ucp_latency ucp_latency.cpp)
  set_target_properties(ucp_latency PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(ucp_latency PRIVATE mpi_abi weft weft_bench_exchanges weft_ucx_worker)
endif()

add_executable(proxy_rate proxy_rate.cpp)
set_target_properties(proxy_rate PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(proxy_rate PRIVATE weft_host)

add_subdirectory(in_kernel)
add_subdirectory(on_stream)
