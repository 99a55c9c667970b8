if(NOT WEFT_HAVE_CUDA)
  return()
endif()

set(GPUSIM_FROM "$ENV{GPUSIM_FROM}" CACHE PATH "A finished build whose simulator this one uses")
if(GPUSIM_FROM)
  include(borrowed.cmake)
  return()
endif()

# The libraries are preloaded into programs of every kind, so they never depend on a sanitizer's runtime. They
# are optimised in every build, and fuse no floating-point operations.
add_library(gpusim_options INTERFACE)
target_compile_options(gpusim_options INTERFACE -O2 -ftree-vectorize -ffp-contract=off -fno-sanitize=all
  -fno-semantic-interposition -fvisibility-inlines-hidden)
target_link_options(gpusim_options INTERFACE -fno-sanitize=all)
target_include_directories(gpusim_options SYSTEM INTERFACE ${CUDAToolkit_INCLUDE_DIRS})

add_library(gpusim_common STATIC
  common/diagnostics.cpp
  ${PROJECT_SOURCE_DIR}/host/base/descriptor.cpp
  ${PROJECT_SOURCE_DIR}/host/base/text.cpp)
target_link_libraries(gpusim_common PUBLIC gpusim_options)

find_path(GPUSIM_CUDA_HEADERS cuda.h PATHS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH REQUIRED)

# Builds one stand-in library from the given sources and the exports of `folder`.
function(gpusim_add_library folder name version)
  set(target gpusim_${folder})
  set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generate_exports.py)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  add_custom_command(OUTPUT ${folder}_exports.cpp DEPENDS ${generator} driver/hookable.h
    COMMAND Python3::Interpreter ${generator} ${folder} ${GPUSIM_CUDA_HEADERS} ${folder}_exports.cpp)
  add_library(${target} SHARED ${ARGN} ${folder}_exports.cpp)
  target_link_libraries(${target} PRIVATE gpusim_common Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports},-z,defs,-Bsymbolic)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} LINK_DEPENDS ${exports}
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)

  # Most of the compile time would go to the standard headers, so each folder is compiled as one file.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH source_folder)
    string(MAKE_C_IDENTIFIER ${source_folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  # Tells clang-tidy and editors how to compile the single files.
  add_library(${target}_files OBJECT EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(${target}_files PRIVATE gpusim_options)
endfunction()

gpusim_add_library(driver cuda 1
  driver/allocation.cpp
  driver/arena.cpp
  driver/call.cpp
  driver/capture.cpp
  driver/context.cpp
  driver/copy.cpp
  driver/device.cpp
  driver/entry_points.cpp
  driver/event.cpp
  driver/fill.cpp
  driver/graph.cpp
  driver/graph_launch.cpp
  driver/host_function.cpp
  driver/ipc.cpp
  driver/kernel_launch.cpp
  driver/launch_calls.cpp
  driver/ledger.cpp
  driver/memory.cpp
  driver/module.cpp
  driver/multicast.cpp
  driver/ordering.cpp
  driver/pointer.cpp
  driver/pool.cpp
  driver/rdma.cpp
  driver/shared_file.cpp
  driver/span.cpp
  driver/stream.cpp
  driver/stream_value.cpp
  driver/tenancy.cpp
  driver/user_object.cpp
  driver/virtual_memory.cpp
  driver/watchdog.cpp
  interpreter/access.cpp
  interpreter/block.cpp
  interpreter/builder.cpp
  interpreter/device_library.cpp
  interpreter/floating.cpp
  interpreter/instructions/arithmetic.cpp
  interpreter/instructions/atomic.cpp
  interpreter/instructions/bitwise.cpp
  interpreter/instructions/collective.cpp
  interpreter/instructions/comparison.cpp
  interpreter/instructions/control.cpp
  interpreter/instructions/conversion.cpp
  interpreter/instructions/integer.cpp
  interpreter/instructions/memory.cpp
  interpreter/instructions/move.cpp
  interpreter/instructions/multimem.cpp
  interpreter/launch.cpp
  interpreter/register_packing.cpp
  interpreter/translation.cpp
  interpreter/warp.cpp
  ordering/block_order.cpp
  ordering/history.cpp
  ordering/race_check.cpp
  ordering/vector_clock.cpp
  ptx/image.cpp
  ptx/lexer.cpp
  ptx/parser.cpp
  ptx/syntax.cpp)

gpusim_add_library(runtime cudart 13
  runtime/call.cpp
  runtime/copy.cpp
  runtime/device.cpp
  runtime/graph.cpp
  runtime/kernel.cpp
  runtime/memory.cpp
  runtime/pool.cpp
  runtime/stream.cpp)
target_link_libraries(gpusim_runtime PRIVATE gpusim_driver)

add_library(gpusim_nvml SHARED nvml/nvml.cpp)
target_link_libraries(gpusim_nvml PRIVATE gpusim_common)
target_link_options(gpusim_nvml PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/nvml/exports.map)
set_target_properties(gpusim_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/lib)

add_executable(gpusim command/main.cpp)
target_link_libraries(gpusim PRIVATE gpusim_common)
add_dependencies(gpusim gpusim_driver gpusim_nvml gpusim_runtime)
set_target_properties(gpusim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# The programs link NVIDIA's runtime, as a user's do, and the command replaces it.
add_library(gpusim_cuda INTERFACE)
target_link_libraries(gpusim_cuda INTERFACE CUDA::cudart ${CMAKE_DL_LIBS}
  -Wl,$<TARGET_FILE:gpusim_driver>)  # as a flag, which keeps its folder out of the RPATH
add_dependencies(gpusim_cuda gpusim)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
add_subdirectory(conformance)
if(WEFT_HAVE_GTEST)
  add_subdirectory(tests)
endif()
