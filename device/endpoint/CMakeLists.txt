add_library(weft_device_endpoint STATIC
  cuda_side.cpp
  cuda_side_windows.cpp
  cuda_sides.cpp
  host_ranges.cpp
  kernel_module.cpp
  launcher.cpp
  resources.cpp
  rings.cpp
  side_threads.cpp)
weft_embed_kernels(weft_device_endpoint weft_endpoint_kernels_image kernels.cu)
target_link_libraries(weft_device_endpoint PUBLIC weft_device)
