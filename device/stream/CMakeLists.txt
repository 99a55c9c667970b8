add_library(weft_device_stream STATIC
  cuda_scheduler.cpp
  failure_log.cpp
  graph_order.cpp
  host_operation.cpp
  kernel_operation.cpp
  kernel_sharing.cpp
  mover.cpp
  seat.cpp
  segments.cpp
  station.cpp
  stream_name.cpp
  submission.cpp
  turn.cpp)
weft_embed_kernels(weft_device_stream weft_stream_kernel_image kernel.cu)
target_link_libraries(weft_device_stream PUBLIC weft_device)
