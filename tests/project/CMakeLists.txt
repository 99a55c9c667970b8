function(weft_add_project_test name)
  add_test(NAME project.${name} COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(project.${name} PROPERTIES TIMEOUT 180)
endfunction()

weft_add_project_test(layering)
weft_add_project_test(setup)

# A program that mpicc builds lacks the sanitizers' runtimes.
if(NOT WEFT_SANITIZE)
  weft_add_project_test(install)
  set_tests_properties(project.install PROPERTIES
    ENVIRONMENT "CMAKE_COMMAND=${CMAKE_COMMAND};BUILD_FOLDER=${PROJECT_BINARY_DIR}")
endif()
