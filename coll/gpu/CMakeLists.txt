add_library(weft_coll_gpu STATIC
  arrangement.cpp
  connection.cpp
  gpu_collectives.cpp
  kernels.cpp
  plan.cpp
  workspace.cpp)
weft_embed_kernels(weft_coll_gpu weft_collective_kernel_image kernels.cu)
target_link_libraries(weft_coll_gpu PUBLIC weft_coll weft_device)
