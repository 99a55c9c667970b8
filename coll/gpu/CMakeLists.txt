add_library(weft_coll_gpu STATIC
  connection.cpp
  gpu_collectives.cpp
  kernels.cpp
  plan.cpp
  workspace.cpp)
weft_embed_kernels(weft_coll_gpu weft_allreduce_kernel_image kernels.cu)
target_link_libraries(weft_coll_gpu PUBLIC weft_device)
