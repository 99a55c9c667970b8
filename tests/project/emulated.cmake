# The core tests of a cross-compiled build. They show that the build is right. An emulator on x86 keeps x86's
# memory order, so ordering is left to the model checker.

set(emulator ${CMAKE_CROSSCOMPILING_EMULATOR})

function(weft_add_emulated_test name program)
  add_test(NAME emulated.${name} COMMAND ${emulator} $<TARGET_FILE:${program}> ${ARGN})
  set_tests_properties(emulated.${name} PROPERTIES TIMEOUT 900)
endfunction()

# The kernel cannot start a foreign program by itself, so each rank's command names the emulator again.
function(weft_add_emulated_job name ranks program)
  weft_add_emulated_test(${name} mpiexec -n ${ranks} ${emulator} $<TARGET_FILE:${program}> ${ARGN})
endfunction()

# qemu-user lacks the list through which the kernel frees a dead owner's mutex.
weft_add_emulated_test(host host_test --gtest_filter=-Inbox.SurvivesAWriterThatDiesHoldingTheLock)
weft_add_emulated_test(transport transport_test --gtest_filter=*/shm_*)
weft_add_emulated_test(coll coll_test --gtest_filter=*Teams.*:Boards.*:*SharedMemory*/3)
weft_add_emulated_job(api 2 api_test 2 one)
weft_add_emulated_job(mpi 3 mpi_suite_abi 3)
weft_add_emulated_job(main_job 2 allreduce 1M)
weft_add_emulated_job(main_job_ucx 2 allreduce 1M)
set_tests_properties(emulated.main_job_ucx PROPERTIES ENVIRONMENT WEFT_TRANSPORT=ucx)
weft_tests_use_ucx(emulated.main_job_ucx emulated.coll)

add_test(NAME emulated.symbols COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_symbols.py)
set_tests_properties(emulated.symbols PROPERTIES ENVIRONMENT "${environment}")

# All that is installed, and what these tests run.
add_custom_target(emulated_tests)
add_dependencies(emulated_tests ${libraries} mpicc mpicxx mpifort weft_command
  allreduce api_test coll_test host_test mpi_suite_abi transport_test)
