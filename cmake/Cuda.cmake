# Enables CUDA with the compiler in WEFT_NVCC.

set(CMAKE_CUDA_COMPILER ${WEFT_NVCC})
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES 80-virtual CACHE STRING "GPU targets of the example, benchmarks and tests")
# The simulator can stand in for the shared runtime only.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Werror all-warnings>")
set(WEFT_HAVE_CUDA ON)
