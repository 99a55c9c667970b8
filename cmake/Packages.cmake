# What `cpack` makes of a build: a tarball and a .deb. packages/ has the steps that run while it packs.

set(scripts ${CMAKE_CURRENT_LIST_DIR}/packages)

set(CPACK_GENERATOR TGZ)
find_program(WEFT_DPKG_SHLIBDEPS dpkg-shlibdeps DOC "Finds the packages that the .deb depends on")
if(WEFT_DPKG_SHLIBDEPS AND NOT CMAKE_CROSSCOMPILING)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_VENDOR "The Weft project")
set(CPACK_PACKAGE_CONTACT "The Weft project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU-aware MPI and communication library")
set(CPACK_PACKAGE_DESCRIPTION "\
Weft runs programs that were built for MPICH, Open MPI or the MPI-5 standard
ABI, and has a C++ API for active messages, one-sided access and collectives.
This package has the libraries, the headers, mpiexec and the compiler wrappers.
It is under the Apache-2.0 licence.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
# Whatever the umask, all users can read the package's folders.
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_PROJECT_CONFIG_FILE ${scripts}/choose_steps.cmake)
set(CPACK_WEFT_READELF ${CMAKE_READELF})
set(CPACK_WEFT_DPKG_SHLIBDEPS ${WEFT_DPKG_SHLIBDEPS})

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# Weft opens these as it needs them, and runs on one node without any.
set(recommended gcc libc6-dev)
if(WEFT_HAVE_HWLOC)
  list(APPEND recommended libhwloc15)
endif()
if(WEFT_HAVE_UCX)
  list(APPEND recommended "libucx0 (>= 1.13)")
endif()
list(JOIN recommended ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, gfortran, libssl3 | libssl3t64, mpich | openmpi-bin | slurm-client")

include(CPack)
