if(NOT WEFT_HAVE_CUDA)
  add_library(weft_gpu_driver STATIC inventory_off.cpp)
  target_link_libraries(weft_gpu_driver PUBLIC weft_base)
  return()
endif()

# Only CUDA's headers are used: the driver is opened at run time.
add_library(weft_cuda_headers INTERFACE)
target_include_directories(weft_cuda_headers SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

# Those who only use its inventory then compile alike with and without CUDA.
add_library(weft_gpu_driver STATIC driver.cpp inventory.cpp)
target_link_libraries(weft_gpu_driver PUBLIC weft_base ${CMAKE_DL_LIBS} PRIVATE weft_cuda_headers)

add_library(weft_device STATIC
  context.cpp
  copier.cpp
  copy_kernel.cpp
  copy_side.cpp
  crossing.cpp
  cuda_sharing.cpp
  cuda_space.cpp
  depot.cpp
  exports.cpp
  mapper.cpp
  mapping_cache.cpp
  pointer.cpp
  update_plan.cpp
  updater.cpp)
weft_embed_kernels(weft_device weft_copy_kernel_image copy_kernel.cu)
weft_embed_kernels(weft_device weft_update_kernel_image update_kernel.cu)
target_link_libraries(weft_device PUBLIC weft_cuda_headers weft_gpu_driver weft_host)

add_subdirectory(endpoint)
add_subdirectory(stream)
