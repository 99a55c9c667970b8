# Language levels, warnings and sanitizers.

set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

set(weft_host_flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -fno-semantic-interposition -fno-plt)
if(WEFT_WARNINGS_AS_ERRORS)
  list(APPEND weft_host_flags -Werror)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 reports overlapping copies in ordinary std::string code.
  list(APPEND weft_host_flags -Wno-restrict)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND WEFT_SANITIZE)
  # GCC then seldom stops to collect its garbage, which the instrumented code makes plentiful.
  list(APPEND weft_host_flags --param=ggc-min-heapsize=786432)
endif()
if(WEFT_SANITIZE)
  list(APPEND weft_host_flags -fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -g1)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:${weft_host_flags}>")

# Headers are named from the root of the tree: "host/base/status.h". The public ones are "weft/team.h".
include_directories(${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
