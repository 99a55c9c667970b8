# cpack reads this once for each kind of package. The steps then work on the tree that it has installed.

set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/drop_outside_paths.cmake)
if(CPACK_GENERATOR STREQUAL DEB)
  # Debian's MPI packages own the usual names under /usr. find_package(weft) looks here by itself.
  set(CPACK_PACKAGING_INSTALL_PREFIX /opt/weft)
  list(APPEND CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/fit_into_debian.cmake)
endif()
