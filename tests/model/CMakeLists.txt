# The checker is one thread that switches stacks, which gives the sanitizers nothing to find and misleads them.
if(WEFT_SANITIZE)
  return()
endif()

# The queues' own source, over the checker's atomics and lock.
set(mailbox ${PROJECT_SOURCE_DIR}/host/shm/mailbox.cpp)
foreach(call trylock consistent unlock)
  set_property(SOURCE ${mailbox} APPEND PROPERTY COMPILE_DEFINITIONS pthread_mutex_${call}=model_mutex_${call})
endforeach()
add_library(weft_model STATIC checker.cpp memory.cpp queues.cpp ${mailbox})
target_include_directories(weft_model BEFORE PRIVATE substitutes)
target_compile_options(weft_model PRIVATE -O2)
target_link_libraries(weft_model PRIVATE weft_host)

add_executable(model_test model_test.cpp)
target_link_libraries(model_test PRIVATE weft_model weft_test_options GTest::gtest_main)
add_test(NAME model COMMAND model_test)
set_tests_properties(model PROPERTIES TIMEOUT 300)
