add_executable(traced traced.c)
target_link_libraries(traced PRIVATE mpi_abi Threads::Threads)
add_test(NAME observe COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_observe.py)
set_tests_properties(observe PROPERTIES TIMEOUT 300
  ENVIRONMENT "BUILD_FOLDER=${PROJECT_BINARY_DIR};HAVE_UCX=${WEFT_HAVE_UCX}")
