add_executable(job_programs programs/program.cpp programs/disagreeing.cpp programs/failing.cpp programs/growing.cpp
  programs/joined.cpp programs/lasting.cpp)
target_link_libraries(job_programs PRIVATE mpi_abi)
target_include_directories(job_programs PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(job_programs PRIVATE -O1)

function(weft_add_job_test name)
  add_test(NAME jobs.${name} COMMAND ${ARGN})
  set(environment BUILD_FOLDER=${PROJECT_BINARY_DIR} HAVE_UCX=${WEFT_HAVE_UCX} SANITIZE=${WEFT_SANITIZE}
    UCX_NET_DEVICES=lo WEFT_INTERFACE=lo)
  # tests/mpi_shim/CMakeLists.txt has the reason for this option.
  set_tests_properties(jobs.${name} PROPERTIES TIMEOUT 400 ENVIRONMENT "${environment}"
    ENVIRONMENT_MODIFICATION ASAN_OPTIONS=path_list_prepend:intercept_tls_get_addr=0)
endfunction()

set(python ${Python3_EXECUTABLE} -B)
set(scripts disagreement failures growth stray_bytes)
if(NOT WEFT_SANITIZE)
  list(APPEND scripts scale)
endif()
if(WEFT_HAVE_UCX)
  list(APPEND scripts join)
endif()
foreach(name ${scripts})
  weft_add_job_test(${name} ${python} ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
endforeach()

if(NOT WEFT_HAVE_UCX)
  return()
endif()
weft_add_job_test(campaign ${python} ${CMAKE_CURRENT_SOURCE_DIR}/campaign.py --runs 24)
set_tests_properties(jobs.campaign PROPERTIES SKIP_RETURN_CODE 77)

# The MPI suite, across clients.
set(joined ${python} ${CMAKE_CURRENT_SOURCE_DIR}/joined.py)
set(suite $<TARGET_FILE:mpi_suite_abi>)
set(of_one_launch Communicators.SplitBySharedMemoryFollowsTheNodes)
weft_add_job_test(suite_in_2_clients ${joined} 3 ${suite} 2 ${suite} -- 5 --gtest_filter=-${of_one_launch})
weft_add_job_test(suite_in_5_clients ${joined} 2 ${suite} 1 ${suite} 2 ${suite} 1 ${suite} 2 ${suite} -- 8
  --gtest_filter=-${of_one_launch})
set_property(TEST jobs.suite_in_5_clients APPEND PROPERTY ENVIRONMENT WEFT_JOIN_PACKET_BYTES=2K
  WEFT_JOIN_WINDOW_BYTES=128K)
if(TARGET mpi_suite_mpich)
  weft_add_job_test(suite_in_3_abis ${joined} 2 ${suite} 1 $<TARGET_FILE:mpi_suite_mpich>
    2 $<TARGET_FILE:mpi_suite_openmpi> -- 5 --gtest_filter=-${of_one_launch}:Modes.AFlushWaitsOnlyForEarlierMessages:*NameOneFolder*)
endif()
if(TARGET gpusim)
  weft_add_job_test(suite_on_gpus $<TARGET_FILE:gpusim> --devices 2 ${joined} 2 ${suite} 1 ${suite} --
    3 --memory=device:device,host:device --gtest_filter=Collectives.*:Modes.*:PointToPoint.*)
endif()
