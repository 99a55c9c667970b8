# Most files spend longer on their headers than on themselves.

function(weft_precompile)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "TARGETS;HEADERS")
  foreach(target ${arg_TARGETS})
    if(TARGET ${target})
      target_precompile_headers(${target} PRIVATE ${arg_HEADERS})
    endif()
  endforeach()
endfunction()

set(root ${PROJECT_SOURCE_DIR})
set(standard <algorithm> <chrono> <deque> <functional> <map> <memory> <optional> <string> <unordered_map> <vector>)

weft_precompile(TARGETS weft_launcher HEADERS ${standard})
weft_precompile(TARGETS weft_host weft_coll HEADERS ${standard} ${root}/host/messaging/messenger.h)
weft_precompile(TARGETS weft_coll_gpu weft_coll_nccl weft_device_stream
  HEADERS ${standard} ${root}/device/cuda_space.h ${root}/host/rma/window.h)
weft_precompile(TARGETS weft HEADERS ${standard} ${root}/runtime/api/call.h)
weft_precompile(TARGETS weft_ml HEADERS ${standard} ${root}/runtime/instance.h)
weft_precompile(TARGETS weft_nccl HEADERS ${standard})
weft_precompile(TARGETS weft_mpi mpi_abi mpi_mpich mpi_openmpi HEADERS ${standard} ${root}/mpi_shim/rules/process.h)
weft_precompile(TARGETS api_test HEADERS ${standard} ${root}/tests/api/world.h)
weft_precompile(TARGETS transport_test HEADERS ${standard} ${root}/tests/host/transport/suite.h)
weft_precompile(TARGETS host_test tools_test HEADERS ${standard} <gtest/gtest.h> <gmock/gmock.h>)
