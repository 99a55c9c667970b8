add_library(weft_nccl SHARED
  collectives.cpp
  comm.cpp
  communicators.cpp
  gpus.cpp
  group.cpp
  launch.cpp
  listener.cpp
  operations.cpp
  outcome.cpp
  refusals.cpp
  registrations.cpp
  visitor.cpp)
# By libweft among its needs, the NCCL delegate knows not to load it.
target_link_libraries(weft_nccl PRIVATE weft_cuda_headers weft_ml weft)

# A function of the list that no source defines fails the link.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS functions.txt)
file(STRINGS functions.txt functions REGEX "^nccl")
list(TRANSFORM functions REPLACE "^(.+)$" "LINKER:--defsym=p\\1=\\1" OUTPUT_VARIABLE twins)
target_link_options(weft_nccl PRIVATE ${twins}
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:--no-undefined LINKER:-z,nodelete)

# In a folder of its own, so that it is on no search path unless someone asks for it.
set_target_properties(weft_nccl PROPERTIES
  OUTPUT_NAME nccl
  SOVERSION 2
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft/nccl
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  BUILD_RPATH_USE_ORIGIN ON
  INSTALL_RPATH "$ORIGIN/../..")
install(TARGETS weft_nccl LIBRARY DESTINATION lib/weft/nccl)
