add_library(weft_coll STATIC
  bridge.cpp
  collective.cpp
  fusion.cpp
  hierarchy.cpp
  images.cpp
  meeting.cpp
  node/board.cpp
  node/node_collectives.cpp
  node/shared_allreduce.cpp
  node/shared_exchanges.cpp
  node/shared_gathers.cpp
  node/signature.cpp
  schedule/algorithms.cpp
  schedule/between_groups.cpp
  schedule/broadcasts.cpp
  schedule/exchanges.cpp
  schedule/gathers.cpp
  schedule/patterns.cpp
  schedule/ranks.cpp
  schedule/reductions.cpp
  schedule/scans.cpp
  schedule/schedule_run.cpp
  schedule/shape.cpp
  schedule_work.cpp
  schedule/tree.cpp
  staging.cpp
  team.cpp
  team_collectives.cpp
  tuning/tuning.cpp
  tuning/tuning_file.cpp
  widening.cpp)
target_link_libraries(weft_coll PUBLIC weft_host)

if(WEFT_HAVE_CUDA)
  add_subdirectory(gpu)
endif()
