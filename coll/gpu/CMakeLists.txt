add_library(weft_coll_gpu STATIC
  arrangement.cpp
  commons.cpp
  connection.cpp
  connection_calls.cpp
  direct_arrangement.cpp
  exported_memory.cpp
  faults.cpp
  gpu_collectives.cpp
  kernels.cpp
  mapped_window.cpp
  plan.cpp
  stream/collective_kernel.cpp
  stream/node_kernels.cpp
  stream/pipeline.cpp
  stream/stream_collectives.cpp
  switch/descriptor_offer.cpp
  switch/multicast_area.cpp
  switch/operation.cpp
  switch/set_up.cpp
  switch/switch_team.cpp
  workspace.cpp)
weft_embed_kernels(weft_coll_gpu weft_collective_kernel_image kernels.cu)
weft_embed_kernels(weft_coll_gpu weft_images_kernel_image image_kernels.cu)
weft_embed_kernels(weft_coll_gpu weft_switch_kernel_image switch/kernels.cu 90)
target_link_libraries(weft_coll_gpu PUBLIC weft_coll weft_coll_nccl weft_device weft_device_stream)
