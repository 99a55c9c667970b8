if(NOT WEFT_HAVE_UCX)
  return()
endif()

add_library(weft_ucx MODULE
  error_log.cpp
  module.cpp
  ucx_transport.cpp
  ucx_transport_progress.cpp
  worker.cpp)
target_link_libraries(weft_ucx PRIVATE weft_base weft::ucx)
target_link_options(weft_ucx PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(weft_ucx PROPERTIES
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)
install(TARGETS weft_ucx LIBRARY DESTINATION lib/weft)
