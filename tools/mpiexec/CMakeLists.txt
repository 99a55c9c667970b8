add_library(weft_launcher STATIC
  as_rank.cpp
  binding.cpp
  engine.cpp
  engine_flags.cpp
  environment.cpp
  escaping.cpp
  failure.cpp
  gpu_search.cpp
  guardian.cpp
  help.cpp
  hosts.cpp
  job.cpp
  layout.cpp
  line_merger.cpp
  options.cpp
  output.cpp
  placement_flags.cpp
  pmi_server.cpp
  process_tree.cpp
  program_search.cpp
  roster.cpp
  seating.cpp
  signals.cpp
  spawner.cpp
  time_limit.cpp)
target_link_libraries(weft_launcher PUBLIC weft_gpu_driver weft_tools_common weft_topology Threads::Threads)

add_executable(mpiexec main.cpp)
target_compile_definitions(mpiexec PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(mpiexec PRIVATE weft_launcher)
add_dependencies(mpiexec weft_redirect)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK mpiexec ${PROJECT_BINARY_DIR}/bin/mpirun SYMBOLIC)
install(TARGETS mpiexec DESTINATION bin)
install(FILES ${PROJECT_BINARY_DIR}/bin/mpirun DESTINATION bin)
