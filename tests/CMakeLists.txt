set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Tests cost more to compile than to run.
add_library(weft_test_options INTERFACE)
target_compile_options(weft_test_options INTERFACE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
target_link_libraries(weft_test_options INTERFACE GTest::gtest GTest::gmock Threads::Threads)
target_compile_definitions(weft_test_options INTERFACE
  WEFT_BINARY_DIR="${PROJECT_BINARY_DIR}"
  WEFT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

foreach(folder support gpusim host model ucx_backend coll runtime api tools mpi_shim jobs fuzz device ml in_kernel observe
               bench docs project)
  add_subdirectory(${folder})
endforeach()
include(gpu_matrix.cmake)

# What the tests with the label `threads` run.
add_custom_target(thread_tests)
add_dependencies(thread_tests
  api_mixing_test api_test coll_test group_test host_test mpi_suite_abi mpiexec proxy_test transport_test)
