add_library(weft_test_parsers OBJECT parsers.cpp)
target_link_libraries(weft_test_parsers PUBLIC weft_coll weft_launcher)
target_compile_options(weft_test_parsers PRIVATE -O0)

add_executable(mutation_test mutation_test.cpp)
target_link_libraries(mutation_test PRIVATE weft_test_parsers weft_test_options GTest::gtest_main)
add_test(NAME fuzz COMMAND mutation_test)
set_tests_properties(fuzz PROPERTIES TIMEOUT 180)

# Only Clang links it.
add_executable(fuzz_parsers EXCLUDE_FROM_ALL libfuzzer.cpp)
target_link_libraries(fuzz_parsers PRIVATE weft_test_parsers)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
