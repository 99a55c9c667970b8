add_executable(weft_command
  checkup.cpp host_arena.cpp info.cpp job_report.cpp join.cpp machine_report.cpp main.cpp path_report.cpp
  table.cpp trial_job.cpp tune.cpp tuner.cpp)
if(WEFT_HAVE_CUDA)
  target_sources(weft_command PRIVATE samples.cpp stream_arena.cpp trial.cpp)
  target_include_directories(weft_command SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
else()
  target_sources(weft_command PRIVATE stream_arena_off.cpp trial_off.cpp)
endif()
target_link_libraries(weft_command PRIVATE weft weft_tools_common weft_topology)
target_compile_definitions(weft_command PRIVATE WEFT_HAVE_UCX=$<BOOL:${WEFT_HAVE_UCX}>)
set_target_properties(weft_command PROPERTIES OUTPUT_NAME weft)
add_dependencies(weft_command mpiexec)
install(TARGETS weft_command DESTINATION bin)
