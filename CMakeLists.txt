cmake_minimum_required(VERSION 3.22)
project(weft VERSION 0.1.0 LANGUAGES C CXX)

option(WEFT_BUILD_TESTS "Build the tests and the GPU simulator" ON)
option(WEFT_WARNINGS_AS_ERRORS "Treat compiler warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/Compiler.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Exports.cmake)
include(cmake/Layout.cmake)

foreach(folder host ucx_backend device coll runtime mpi_shim ml tools)
  add_subdirectory(${folder})
endforeach()
# Neither is installed, so pip's build leaves them out.
if(NOT SKBUILD)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()

include(cmake/Install.cmake)
include(cmake/Packages.cmake)

if(WEFT_HAVE_GTEST)
  enable_testing()
  add_subdirectory(tests)
elseif(WEFT_BUILD_TESTS)
  # These need no GoogleTest, which a borrowed GPU machine may lack.
  add_subdirectory(tests/gpusim)
  add_subdirectory(tests/device)
  add_subdirectory(tests/in_kernel)
  add_subdirectory(tests/ml/nccl)
endif()

include(cmake/PrecompiledHeaders.cmake)
include(cmake/Unity.cmake)
