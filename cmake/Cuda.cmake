# Enables CUDA with the compiler in WEFT_NVCC.

set(CMAKE_CUDA_COMPILER ${WEFT_NVCC})
set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_ARCHITECTURES 80-virtual CACHE STRING "GPU targets of the example, benchmarks and tests")
# The simulator can stand in for the shared runtime only.
set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
enable_language(CUDA)
if(NOT CMAKE_CUDA20_STANDARD_COMPILE_OPTION)
  # CMake knows this flag from 3.25.2.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
find_package(CUDAToolkit REQUIRED)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-Werror all-warnings>")
set(WEFT_HAVE_CUDA ON)

# No sanitizer reaches what nvcc compiles, so a sanitizer's build may take that from a finished build of the same
# sources. It is not cached, since it is right only while that build is up to date.
if(NOT "$ENV{CUDA_OBJECTS_FROM}" STREQUAL "")
  set(CMAKE_CUDA_COMPILER_LAUNCHER
    bash ${CMAKE_CURRENT_LIST_DIR}/borrow_cuda.sh "$ENV{CUDA_OBJECTS_FROM}" ${PROJECT_BINARY_DIR})
endif()

# Compiles the kernels of `source` into `image`, for cuModuleLoadData. The machine code spares users the
# driver's compiler, and makes a spill an error of the build; the PTX serves newer GPUs and the simulator.
# Further arguments name the architectures, for kernels that need more than sm_80.
function(weft_add_kernel_image image source)
  set(architectures 80 90)
  if(ARGN)
    set(architectures ${ARGN})
  endif()
  set(targets)
  foreach(architecture ${architectures})
    list(APPEND targets "-gencode=arch=compute_${architecture},code=[compute_${architecture},sm_${architecture}]")
  endforeach()
  add_custom_command(OUTPUT ${image}
    COMMAND ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CMAKE_CUDA_COMPILER} -fatbin --no-compress -std=c++20 ${targets}
            -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include --expt-relaxed-constexpr
            -Werror all-warnings -Xptxas --warn-on-spills,--warn-on-local-memory-usage,--warning-as-error
            -MD -MF ${image}.d -o ${image} ${source}
    DEPENDS ${source}
    DEPFILE ${image}.d
    COMMENT "Building the GPU kernels of ${source}"
    VERBATIM)
endfunction()

# Gives `target` the image of the kernels in `source`, as `extern "C" const unsigned char symbol[]`.
function(weft_embed_kernels target symbol source)
  set(image ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin)
  set(holder ${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp)
  weft_add_kernel_image(${image} ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${ARGN})
  file(CONFIGURE OUTPUT ${holder} @ONLY CONTENT [[
asm(R"(
  .pushsection .rodata
  .balign 64
  .globl @symbol@
  .hidden @symbol@
@symbol@:
  .incbin "@image@"
  .popsection
)");
]])
  set_source_files_properties(${holder} PROPERTIES OBJECT_DEPENDS ${image})
  target_sources(${target} PRIVATE ${holder} ${image})
endfunction()
