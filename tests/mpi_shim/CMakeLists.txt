# One suite, built for each ABI against the header that the generator makes from its description.
set(suite world.cpp collectives_test.cpp errors_test.cpp objects_test.cpp point_to_point_test.cpp)
list(APPEND suite callbacks_test.cpp constructors_test.cpp datatypes_test.cpp modes_test.cpp requests_test.cpp)
list(APPEND suite block_collectives_test.cpp reductions_test.cpp window_access_test.cpp windows_test.cpp)
list(APPEND suite file_access_test.cpp file_errors_test.cpp sessions_test.cpp shortcuts_test.cpp tools_test.cpp)
# The other ABIs differ only in generated code, so a sanitizer's build leaves their suites out.
set(other_abis mpich openmpi)
if(WEFT_SANITIZE)
  set(other_abis "")
endif()
foreach(abi abi ${other_abis})
  add_executable(mpi_suite_${abi} ${suite})
  target_link_libraries(mpi_suite_${abi} PRIVATE mpi_${abi} weft_test_options weft_test_placed)
  # As one translation unit it parses GoogleTest once.
  set_target_properties(mpi_suite_${abi} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
# Never built: it lists each file in compile_commands.json, for clang-tidy and editors.
add_library(mpi_suite_files OBJECT EXCLUDE_FROM_ALL ${suite})
target_link_libraries(mpi_suite_files PRIVATE mpi_abi weft_test_options)

add_executable(mpi_scenarios scenarios.cpp)
target_link_libraries(mpi_scenarios PRIVATE mpi_abi Threads::Threads)
target_compile_options(mpi_scenarios PRIVATE -O0)

add_executable(mpi_job_test job_test.cpp)
target_link_libraries(mpi_job_test PRIVATE weft_test_support GTest::gtest_main)
add_dependencies(mpi_job_test mpi_scenarios)

set(mpiexec ${PROJECT_BINARY_DIR}/bin/mpiexec)

# UCX names a setting that sends traffic through it. Such a test exists only in a build with UCX.
function(weft_add_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "UCX" "COMMAND")
  if(arg_UCX AND NOT WEFT_HAVE_UCX)
    return()
  endif()
  add_test(NAME mpi.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(mpi.${name} PROPERTIES TIMEOUT 180 ENVIRONMENT "${arg_UCX}")
  # Under mpiexec's audit library, the first exception allocates thread-local storage. For some addresses of that
  # block, GCC 12's LeakSanitizer misreads its bounds and crashes at exit.
  set_property(TEST mpi.${name} APPEND PROPERTY ENVIRONMENT_MODIFICATION
    ASAN_OPTIONS=path_list_prepend:intercept_tls_get_addr=0)
  if(arg_UCX)
    weft_tests_use_ucx(mpi.${name})
  endif()
endfunction()

function(weft_add_suite_run name abi ranks)
  weft_add_mpi_test(${name}.${ranks} COMMAND ${mpiexec} -n ${ranks} $<TARGET_FILE:mpi_suite_${abi}> ${ranks} ${ARGN})
endfunction()

weft_add_suite_run(shared_memory abi 32)
foreach(ranks 1 2 3 5 8)
  weft_add_suite_run(shared_memory abi ${ranks})
  weft_add_suite_run(ucx abi ${ranks} UCX WEFT_TRANSPORT=ucx)
endforeach()
weft_add_suite_run(nodes_of_1 abi 2 UCX WEFT_RANKS_PER_NODE=1)
weft_add_suite_run(nodes_of_2 abi 3 UCX WEFT_RANKS_PER_NODE=2)
weft_add_suite_run(nodes_of_2 abi 5 UCX WEFT_RANKS_PER_NODE=2)
weft_add_suite_run(nodes_of_3 abi 8 UCX WEFT_RANKS_PER_NODE=3)
weft_add_suite_run(nodes_of_8 abi 32 UCX WEFT_RANKS_PER_NODE=8)
weft_add_suite_run(locking abi 3 threads)

function(weft_add_threads_run name ranks)
  weft_add_suite_run(${name} abi ${ranks} threads --gtest_filter=*Threads.* ${ARGN})
  if(TEST mpi.${name}.${ranks})
    set_property(TEST mpi.${name}.${ranks} APPEND PROPERTY LABELS threads)
  endif()
endfunction()

weft_add_threads_run(threads 1)
weft_add_threads_run(threads 2)
weft_add_threads_run(threads_ucx 2 UCX WEFT_TRANSPORT=ucx)

# The tests that move data, on simulated GPUs. Small pieces make small buffers fill the pipelines.
set(gpu_tests Collectives.* Datatypes.* Files.* InterCommunicators.* Modes.* Operations.* PointToPoint.* Requests.* Threads.*
  */WindowAccess.*)
list(JOIN gpu_tests : gpu_filter)
set(gpu_settings WEFT_GPU_COPY_BYTES=16384 WEFT_GPU_PACKET_BYTES=16384 WEFT_GPU_ONE_SHOT_BYTES=18000
  WEFT_GPU_ROUND_BYTES=65536)

function(weft_add_gpu_run name ranks memory)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "UCX" "ARGUMENTS;SETTINGS")
  weft_add_mpi_test(gpu_${name} UCX "${arg_UCX}" COMMAND gpusim --devices ${ranks} ${mpiexec} -n ${ranks}
    $<TARGET_FILE:mpi_suite_abi> ${ranks} ${arg_ARGUMENTS} --memory=${memory} --gtest_filter=${gpu_filter})
  if(TEST mpi.gpu_${name})
    set_tests_properties(mpi.gpu_${name} PROPERTIES TIMEOUT 400)
    set_property(TEST mpi.gpu_${name} APPEND PROPERTY ENVIRONMENT ${gpu_settings} ${arg_SETTINGS})
  endif()
endfunction()

if(TARGET gpusim)
  # Around this ring, in one direction or the other, each kind of memory sends to both other kinds.
  set(mixed device:device,device:device,host:host,managed:managed,host:device)
  weft_add_gpu_run(device 2 device:device ARGUMENTS threads)
  weft_add_gpu_run(mixed 5 ${mixed})
  weft_add_gpu_run(ucx_with_cuda 5 ${mixed} UCX WEFT_TRANSPORT=ucx SETTINGS WEFT_UCX_GPU=on)
  weft_add_gpu_run(ucx_without_cuda 5 ${mixed} UCX WEFT_TRANSPORT=ucx SETTINGS WEFT_UCX_GPU=on UCX_MODULES=^cuda,gda)
  weft_tests_give_ucx_gpu_memory(mpi.gpu_ucx_with_cuda)
endif()

if(other_abis)
  # Like most programs, this one then holds its own copies of Open MPI's predefined objects.
  set_target_properties(mpi_suite_openmpi PROPERTIES POSITION_INDEPENDENT_CODE OFF)
  weft_add_suite_run(mpich_abi mpich 3)
  weft_add_suite_run(openmpi_abi openmpi 3)
  # All ranks must run the same tests, and not every ABI has these two.
  set(common 3 --gtest_filter=-Modes.AFlushWaitsOnlyForEarlierMessages:*NameOneFolder*)
  weft_add_mpi_test(mixed_abis COMMAND ${mpiexec}
    -n 1 $<TARGET_FILE:mpi_suite_abi> ${common} : -n 1 $<TARGET_FILE:mpi_suite_mpich> ${common} :
    -n 1 $<TARGET_FILE:mpi_suite_openmpi> ${common})
endif()

weft_add_mpi_test(jobs COMMAND mpi_job_test --gtest_filter=-Huge.*)
weft_add_mpi_test(jobs_ucx UCX WEFT_TRANSPORT=ucx COMMAND mpi_job_test --gtest_filter=Pair*)

# The sanitizers have their own allocators, and multiply the memory that a program needs.
if(NOT WEFT_SANITIZE)
  weft_add_mpi_test(huge COMMAND mpi_job_test --gtest_filter=Huge.*)
  add_executable(mpi_allocations allocations.cpp)
  target_link_libraries(mpi_allocations PRIVATE mpi_abi)
  weft_add_mpi_test(allocations COMMAND ${mpiexec} -n 2 $<TARGET_FILE:mpi_allocations>)
endif()

set(scripts exports peers)
if(WEFT_FORTRAN_COMPILER AND NOT WEFT_SANITIZE)
  list(APPEND scripts fortran)
endif()
foreach(name ${scripts})
  weft_add_mpi_test(${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_property(TEST mpi.${name} APPEND PROPERTY ENVIRONMENT
    BUILD_FOLDER=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER} FC=${WEFT_FORTRAN_COMPILER} NM=${CMAKE_NM}
    SANITIZE=${WEFT_SANITIZE})
endforeach()
set_tests_properties(mpi.peers PROPERTIES LABELS peers SKIP_RETURN_CODE 77)
