set(image ${CMAKE_CURRENT_BINARY_DIR}/kernels.fatbin)
weft_add_kernel_image(${image} ${CMAKE_CURRENT_SOURCE_DIR}/kernels.cu)

add_library(weft_coll_gpu STATIC
  connection.cpp
  gpu_collectives.cpp
  kernels.cpp
  plan.cpp
  workspace.cpp
  ${image})
set_source_files_properties(kernels.cpp PROPERTIES
  OBJECT_DEPENDS ${image}
  COMPILE_DEFINITIONS WEFT_KERNEL_IMAGE="${image}")
target_link_libraries(weft_coll_gpu PUBLIC weft_device)
