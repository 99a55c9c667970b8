# The rules are built once, as libweft_mpi. Each ABI is a thin library of generated entry points on top.

file(GLOB_RECURSE generator_inputs CONFIGURE_DEPENDS generator/*.py table/*.txt abi/*.inc)
set(generator ${Python3_EXECUTABLE} -B -m generator)
set(generated ${PROJECT_BINARY_DIR}/generated)

add_custom_command(
  OUTPUT ${generated}/mpi_shim/names.h
  COMMAND ${generator} names ${generated}/mpi_shim
  DEPENDS ${generator_inputs}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

add_library(weft_mpi SHARED
  ${generated}/mpi_shim/names.h
  rules/array_types.cpp
  rules/attributes.cpp
  rules/block_collectives.cpp
  rules/block_list.cpp
  rules/buffered.cpp
  rules/buffers.cpp
  rules/collective_call.cpp
  rules/collectives.cpp
  rules/comm_constructors.cpp
  rules/communicator.cpp
  rules/communicators.cpp
  rules/completion.cpp
  rules/datatype_table.cpp
  rules/datatypes.cpp
  rules/environment.cpp
  rules/error.cpp
  rules/error_codes.cpp
  rules/error_handler.cpp
  rules/error_handling.cpp
  rules/external32.cpp
  rules/generalized.cpp
  rules/graphs.cpp
  rules/grids.cpp
  rules/groups.cpp
  rules/info.cpp
  rules/kernels.cpp
  rules/launch_info.cpp
  rules/memory_kinds.cpp
  rules/neighbour_collectives.cpp
  rules/operations.cpp
  rules/orphans.cpp
  rules/packing.cpp
  rules/partitioned.cpp
  rules/persistent.cpp
  rules/point_to_point.cpp
  rules/predefined_types.cpp
  rules/probes.cpp
  rules/process.cpp
  rules/reductions.cpp
  rules/request_waits.cpp
  rules/requests.cpp
  rules/staging.cpp
  rules/streams.cpp
  rules/topology.cpp
  rules/type_constructors.cpp
  rules/type_recipe.cpp
  rules/type_selection.cpp
  rules/user_operations.cpp
  rules/window_access.cpp
  rules/window_epochs.cpp
  rules/window_updates.cpp
  rules/windows.cpp)
target_include_directories(weft_mpi SYSTEM PUBLIC ${generated})
target_compile_options(weft_mpi PUBLIC -fno-plt PRIVATE -fno-semantic-interposition)
target_link_libraries(weft_mpi PUBLIC weft)
target_link_options(weft_mpi PRIVATE LINKER:-Bsymbolic-functions)
install(TARGETS weft_mpi LIBRARY DESTINATION lib)

# Adds the library of one ABI, in `directory` of the build tree and of an installation. Its mpi.h goes to
# `include`. Linking the target gives that header.
function(weft_add_abi target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ABI;NAME;SOVERSION;DIRECTORY;INCLUDE" "SOURCES")
  set(sources ${generated}/${arg_ABI})
  set(outputs
    ${arg_INCLUDE}/mpi.h ${arg_INCLUDE}/mpi-ext.h
    ${sources}/generated_codecs.h ${sources}/values.cpp ${sources}/entries.cpp ${sources}/unsupported.cpp)
  add_custom_command(
    OUTPUT ${outputs}
    COMMAND ${generator} ${arg_ABI} ${sources} ${arg_INCLUDE} --cuda=$<BOOL:${WEFT_HAVE_CUDA}>
    DEPENDS ${generator_inputs}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_source_files_properties(${sources}/unsupported.cpp PROPERTIES
    COMPILE_OPTIONS "-O0;-fno-sanitize=all;-Wno-unused-parameter" SKIP_PRECOMPILE_HEADERS ON)
  if(WEFT_SANITIZE)
    # Optimising them once they are instrumented takes longer than all their calls in the tests.
    set_source_files_properties(${sources}/entries.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
  endif()

  add_library(${target} SHARED ${outputs} abi/callbacks.cpp abi/failure.cpp abi/inquiries.cpp ${arg_SOURCES})
  target_include_directories(${target} SYSTEM PUBLIC ${arg_INCLUDE} PRIVATE ${sources})
  target_include_directories(${target} PRIVATE abi/${arg_ABI})
  target_link_libraries(${target} PRIVATE weft_mpi)
  # Never -Bsymbolic here: an executable's copy of an exported object must win.
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map LINKER:--no-undefined)
  file(RELATIVE_PATH to_lib /${arg_DIRECTORY} /lib)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${arg_NAME}
    SOVERSION ${arg_SOVERSION}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${arg_DIRECTORY}
    LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/abi/exports.map
    BUILD_RPATH_USE_ORIGIN ON
    INSTALL_RPATH "$ORIGIN/${to_lib}")
  install(TARGETS ${target} LIBRARY DESTINATION ${arg_DIRECTORY})
endfunction()

weft_add_abi(mpi_abi ABI standard NAME mpi_abi SOVERSION 1 DIRECTORY lib INCLUDE ${PROJECT_BINARY_DIR}/include)
install(FILES ${PROJECT_BINARY_DIR}/include/mpi.h ${PROJECT_BINARY_DIR}/include/mpi-ext.h DESTINATION include)

weft_add_abi(mpi_mpich ABI mpich NAME mpi SOVERSION 12 DIRECTORY lib/weft/mpich
  INCLUDE ${generated}/mpich/include SOURCES abi/fortran_sentinels.cpp abi/mpich/cxx_hooks.cpp abi/mpich/symbols.cpp)
# Debian's name for the same library.
add_custom_command(TARGET mpi_mpich POST_BUILD
  COMMAND ${CMAKE_COMMAND} -E create_symlink libmpi.so.12 $<TARGET_FILE_DIR:mpi_mpich>/libmpich.so.12)
install(FILES $<TARGET_FILE_DIR:mpi_mpich>/libmpich.so.12 DESTINATION lib/weft/mpich)

weft_add_abi(mpi_openmpi ABI openmpi NAME mpi SOVERSION 40 DIRECTORY lib/weft/openmpi
  INCLUDE ${generated}/openmpi/include SOURCES abi/fortran_sentinels.cpp abi/openmpi/symbols.cpp)
