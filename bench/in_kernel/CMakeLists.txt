set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

add_library(kernel_puts_report STATIC report.cpp)
if(NOT WEFT_HAVE_CUDA)
  return()
endif()

add_library(kernel_puts_contenders STATIC bare.cu weft.cu)
target_link_libraries(kernel_puts_contenders PUBLIC kernel_puts_report mpi_abi weft CUDA::cudart)

add_executable(kernel_puts main.cpp)
target_link_libraries(kernel_puts PRIVATE kernel_puts_contenders)

# The same with NVSHMEM among the contenders. It is a program of its own, which the simulator cannot run.
set(nvshmem_places HINTS ENV NVSHMEM_HOME PATH_SUFFIXES include lib nvshmem_13 nvshmem/13)
find_path(NVSHMEM_INCLUDE_DIR nvshmem.h ${nvshmem_places})
find_library(NVSHMEM_HOST_LIBRARY NAMES nvshmem_host libnvshmem_host.so.3 ${nvshmem_places})
find_library(NVSHMEM_DEVICE_LIBRARY nvshmem_device ${nvshmem_places})
if(NVSHMEM_INCLUDE_DIR AND NVSHMEM_HOST_LIBRARY AND NVSHMEM_DEVICE_LIBRARY)
  add_executable(kernel_puts_nvshmem main.cpp nvshmem.cu)
  target_compile_definitions(kernel_puts_nvshmem PRIVATE WEFT_HAVE_NVSHMEM)
  target_include_directories(kernel_puts_nvshmem SYSTEM PRIVATE ${NVSHMEM_INCLUDE_DIR})
  target_link_libraries(kernel_puts_nvshmem PRIVATE
    kernel_puts_contenders ${NVSHMEM_DEVICE_LIBRARY} ${NVSHMEM_HOST_LIBRARY})
  # Its device library is linked as machine code.
  set_target_properties(kernel_puts_nvshmem PROPERTIES
    CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES "80-real;90-real")
endif()
