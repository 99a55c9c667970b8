add_library(nccl_stand_in SHARED api.cpp arithmetic.cpp group.cpp wires.cpp)
target_include_directories(nccl_stand_in SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(nccl_stand_in PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(nccl_stand_in PRIVATE -O0)
set_target_properties(nccl_stand_in PROPERTIES OUTPUT_NAME nccl SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/nccl_stand_in)
