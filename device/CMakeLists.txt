if(NOT WEFT_HAVE_CUDA)
  return()
endif()

# Only CUDA's headers are used: the driver is opened at run time.
add_library(weft_device STATIC
  context.cpp
  copier.cpp
  copy_kernel.cpp
  copy_side.cpp
  crossing.cpp
  cuda_sharing.cpp
  cuda_space.cpp
  depot.cpp
  driver.cpp
  exports.cpp
  mapper.cpp
  mapping_cache.cpp
  pointer.cpp)
weft_embed_kernels(weft_device weft_copy_kernel_image copy_kernel.cu)
target_include_directories(weft_device SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(weft_device PUBLIC weft_host ${CMAKE_DL_LIBS})
