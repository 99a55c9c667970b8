# The whole suites of both APIs, with each kind of memory on either side and over each kind of transport. That is too
# long for every change, so only `ctest -C campaign -R '^matrix\.'` runs it, as scripts/test-apps does.
if(NOT TARGET gpusim)
  return()
endif()

set(matrix_settings_shared_memory "")
set(matrix_settings_ucx_with_cuda WEFT_TRANSPORT=ucx WEFT_UCX_RMA=on WEFT_UCX_GPU=on)
set(matrix_settings_ucx_without_cuda ${matrix_settings_ucx_with_cuda} UCX_MODULES=^cuda,gda)
set(matrix_program_api $<TARGET_FILE:api_test>)
set(matrix_program_mpi $<TARGET_FILE:mpi_suite_abi>)
set(matrix_threads_api multiple)
set(matrix_threads_mpi threads)
# Small pieces make small buffers fill the pipelines.
set(matrix_sizes WEFT_GPU_COPY_BYTES=16384 WEFT_GPU_PACKET_BYTES=16384 WEFT_GPU_ONE_SHOT_BYTES=18000
  WEFT_GPU_ROUND_BYTES=65536)

# `memory` is described in support/memory_choice.h.
function(weft_add_matrix_runs name ranks memory)
  set(transports shared_memory)
  if(WEFT_HAVE_UCX)
    list(APPEND transports ucx_with_cuda ucx_without_cuda)
  endif()
  foreach(suite api mpi)
    foreach(transport ${transports})
      set(test matrix.${suite}.${transport}.${name})
      add_test(NAME ${test} CONFIGURATIONS campaign
        COMMAND gpusim --devices ${ranks} ${PROJECT_BINARY_DIR}/bin/mpiexec -n ${ranks}
          ${matrix_program_${suite}} ${ranks} ${matrix_threads_${suite}} --memory=${memory})
      set_tests_properties(${test} PROPERTIES TIMEOUT 900)
      set_property(TEST ${test} PROPERTY ENVIRONMENT ${matrix_sizes} ${matrix_settings_${transport}})
      if(NOT transport STREQUAL shared_memory)
        weft_tests_use_ucx(${test})
      endif()
      if(transport STREQUAL ucx_with_cuda)
        weft_tests_give_ucx_gpu_memory(${test})
      endif()
    endforeach()
  endforeach()
endfunction()

foreach(send host device managed)
  foreach(receive host device managed)
    weft_add_matrix_runs(${send}_to_${receive} 2 ${send}:${receive})
  endforeach()
endforeach()
weft_add_matrix_runs(mixed 3 device:managed,host:host,managed:device)
