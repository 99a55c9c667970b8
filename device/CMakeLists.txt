if(NOT WEFT_HAVE_CUDA)
  return()
endif()

# Only CUDA's headers are used: the driver is opened at run time.
add_library(weft_device STATIC
  context.cpp
  copier.cpp
  cuda_space.cpp
  driver.cpp
  pointer.cpp)
target_include_directories(weft_device SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(weft_device PUBLIC weft_base ${CMAKE_DL_LIBS})
