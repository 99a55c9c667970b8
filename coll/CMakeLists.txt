add_library(weft_coll STATIC
  bridge.cpp
  collective.cpp
  hierarchy.cpp
  meeting.cpp
  node/board.cpp
  node/node_collectives.cpp
  node/shared_allreduce.cpp
  node/signature.cpp
  schedule/algorithms.cpp
  schedule/schedule_run.cpp
  staging.cpp
  team.cpp)
target_link_libraries(weft_coll PUBLIC weft_host)

if(WEFT_HAVE_CUDA)
  add_subdirectory(gpu)
endif()
