set(environment BUILD_FOLDER=${PROJECT_BINARY_DIR} CMAKE_COMMAND=${CMAKE_COMMAND} CPACK_COMMAND=${CMAKE_CPACK_COMMAND}
  NM=${CMAKE_NM})

function(weft_add_project_test name)
  add_test(NAME project.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(project.${name} PROPERTIES TIMEOUT 180 ENVIRONMENT "${environment}")
endfunction()

weft_add_project_test(layering)
weft_add_project_test(setup)

# A program that mpicc builds lacks the sanitizers' runtimes, and their builds have no Fortran libraries.
if(NOT WEFT_SANITIZE)
  weft_add_project_test(install)
  weft_add_project_test(cpack)
  weft_add_project_test(symbols)

  set(libraries weft weft_ml mpi_abi_fortran mpi_mpich_fortran mpi_openmpi_fortran weft_redirect)
  if(TARGET weft_nccl)
    list(APPEND libraries weft_nccl)
  endif()
  add_custom_target(update_symbols
    COMMAND ${CMAKE_COMMAND} -E env ${environment}
            ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_symbols.py --update
    VERBATIM)
  add_dependencies(update_symbols ${libraries})
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR)
  include(emulated.cmake)
endif()
