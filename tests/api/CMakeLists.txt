# One suite of the native API, for every way that a message can take.
set(suite
  active_message_misuse_test.cpp
  active_message_test.cpp
  counters_test.cpp  # first, since it starts with counting off
  collective_terms_test.cpp
  collective_test.cpp
  image_team_test.cpp
  layout_test.cpp
  team_test.cpp
  window_data_test.cpp
  window_order_test.cpp
  window_test.cpp
  world.cpp)
add_executable(api_test ${suite})
target_link_libraries(api_test PRIVATE weft weft_test_options weft_test_placed)
add_dependencies(api_test mpiexec)

# `mode` is one, multiple or service. Further arguments are settings that send traffic through UCX.
function(weft_add_api_run name ranks mode)
  if(ARGN AND NOT WEFT_HAVE_UCX)
    return()
  endif()
  set(test api.${name}.${ranks}.${mode})
  add_test(NAME ${test} COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n ${ranks} $<TARGET_FILE:api_test> ${ranks} ${mode})
  set_tests_properties(${test} PROPERTIES TIMEOUT 180 LABELS threads ENVIRONMENT "${ARGN}")
  if(ARGN)
    weft_tests_use_ucx(${test})
  endif()
endfunction()

weft_add_api_run(self 1 multiple)
weft_add_api_run(shared_memory 2 one)
weft_add_api_run(shared_memory 2 service)
weft_add_api_run(shared_memory 3 multiple)
weft_add_api_run(ucx 2 one WEFT_TRANSPORT=ucx)
weft_add_api_run(ucx 3 multiple WEFT_TRANSPORT=ucx)
weft_add_api_run(nodes_of_2 4 one WEFT_RANKS_PER_NODE=2)
weft_add_api_run(nodes_with_rma 3 one WEFT_RANKS_PER_NODE=2 WEFT_UCX_RMA=on)

add_test(NAME api.no_service_thread
  COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n 2 $<TARGET_FILE:api_test> 2 one --gtest_filter=ActiveMessages.APrepared*)
set_tests_properties(api.no_service_thread PROPERTIES
  TIMEOUT 60 ENVIRONMENT WEFT_SERVICE_THREAD=off FAIL_REGULAR_EXPRESSION SKIPPED)

# The tests that move data, on simulated GPUs. `memory` is described in tests/support/memory_choice.h. `skipped` is a
# filter, in which */0 stands for allocated windows and */2 for dynamic ones.
function(weft_add_api_gpu_run name ranks mode memory skipped)
  if(NOT TARGET gpusim OR (ARGN AND NOT WEFT_HAVE_UCX))
    return()
  endif()
  set(test api.gpu.${name}.${ranks})
  add_test(NAME ${test} COMMAND gpusim --devices 2 ${PROJECT_BINARY_DIR}/bin/mpiexec -n ${ranks} $<TARGET_FILE:api_test>
    ${ranks} ${mode} --memory=${memory} --gtest_filter=Collective*:ImageTeams.Run*:EveryMemory.*:ThreadedWindows.*:Payloads.*:PublicLayouts.*-${skipped})
  set_tests_properties(${test} PROPERTIES TIMEOUT 300 ENVIRONMENT "WEFT_GPU_COPY_BYTES=64K;${ARGN}")
  if(ARGN)
    weft_tests_use_ucx(${test})
  endif()
endfunction()

set(over_ucx WEFT_TRANSPORT=ucx WEFT_UCX_RMA=on)
weft_add_api_gpu_run(self 1 multiple device:managed "")
weft_add_api_gpu_run(shared_memory 2 one device:device */0)
weft_add_api_gpu_run(shared_memory 3 multiple managed:device,device:managed,host:host */2)
weft_add_api_gpu_run(ucx_with_cuda 2 one device:device,managed:device */0 ${over_ucx} WEFT_UCX_GPU=on)
weft_add_api_gpu_run(ucx_without_cuda 2 one device:managed,managed:host */0:*/2 ${over_ucx} WEFT_UCX_GPU=off)
weft_tests_give_ucx_gpu_memory(api.gpu.ucx_with_cuda.2)

add_executable(api_mixing_test mixing_test.cpp)
target_link_libraries(api_mixing_test PRIVATE mpi_abi weft weft_test_options)
add_test(NAME api.mixing COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n 2 $<TARGET_FILE:api_mixing_test>)
set_tests_properties(api.mixing PROPERTIES TIMEOUT 60 LABELS threads)

add_test(NAME example.hash_table COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n 3 $<TARGET_FILE:hash_table>)
add_test(NAME example.work_stealing COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n 3 $<TARGET_FILE:work_stealing>)
set_tests_properties(example.hash_table example.work_stealing PROPERTIES TIMEOUT 120)
