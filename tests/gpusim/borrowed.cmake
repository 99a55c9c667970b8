# The simulator of the build in GPUSIM_FROM, in the places of this build's own. It is the same in every preset,
# so a sanitizer's build need neither compile nor test it again.

if(NOT EXISTS ${GPUSIM_FROM}/bin/gpusim)
  message(FATAL_ERROR "GPUSIM_FROM is ${GPUSIM_FROM}, which has no bin/gpusim")
endif()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
foreach(part bin/gpusim tests/gpusim/lib)
  file(REMOVE_RECURSE ${PROJECT_BINARY_DIR}/${part})
  file(CREATE_LINK ${GPUSIM_FROM}/${part} ${PROJECT_BINARY_DIR}/${part} SYMBOLIC)
endforeach()

add_executable(gpusim IMPORTED GLOBAL)
set_target_properties(gpusim PROPERTIES IMPORTED_LOCATION ${PROJECT_BINARY_DIR}/bin/gpusim)

add_library(gpusim_cuda INTERFACE)
target_link_libraries(gpusim_cuda INTERFACE CUDA::cudart ${CMAKE_DL_LIBS}
  -Wl,${CMAKE_CURRENT_BINARY_DIR}/lib/libcuda.so.1)
