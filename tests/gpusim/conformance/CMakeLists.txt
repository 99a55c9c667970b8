# These programs use no GoogleTest, so that scripts/gpu-check can build them on any machine with a GPU.

# The two targets have different instructions. Between them, the programs have every kind of compression.
function(gpusim_compile_for target architecture)
  set(compression_80 default)
  set(compression_90 speed)
  set_target_properties(${target} PROPERTIES CUDA_ARCHITECTURES ${architecture}-virtual)
  target_compile_options(${target} PRIVATE
    $<$<COMPILE_LANGUAGE:CUDA>:--compress-mode=${compression_${architecture}} -Xcompiler=-O0>)
endfunction()

add_library(gpusim_claims OBJECT kernel_claims.cpp main.cpp memory_claims.cpp stream_claims.cpp)
target_compile_options(gpusim_claims PRIVATE -O0)
target_link_libraries(gpusim_claims PUBLIC gpusim_cuda Threads::Threads)

foreach(architecture 80 90)
  set(kernels gpusim_kernels_${architecture})
  set(program gpu_conformance_${architecture})
  add_library(${kernels} OBJECT ../tests/kernels.cu)
  add_executable(${program} floating_operations.cu integer_operations.cu library_kernels.cu)
  target_link_libraries(${program} PRIVATE gpusim_claims ${kernels})
  gpusim_compile_for(${kernels} ${architecture})
  gpusim_compile_for(${program} ${architecture})
endforeach()
