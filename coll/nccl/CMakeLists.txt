add_library(weft_coll_nccl STATIC
  communicator.cpp
  delegate.cpp
  library.cpp
  link.cpp
  service.cpp
  set_up.cpp
  translation.cpp
  work.cpp)
target_link_libraries(weft_coll_nccl PUBLIC weft_coll weft_device weft_device_stream ${CMAKE_DL_LIBS})
