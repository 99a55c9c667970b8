# Adds what the .deb has under /usr, and finds the packages that it depends on.

set(prefix ${CPACK_PACKAGING_INSTALL_PREFIX})
set(tree ${CPACK_TEMPORARY_DIRECTORY}${prefix})
set(usr ${CPACK_TEMPORARY_DIRECTORY}/usr)
set(folders bin lib lib/pkgconfig share share/doc share/doc/weft)
list(TRANSFORM folders PREPEND ${usr}/)
file(MAKE_DIRECTORY ${folders})

# Like mpicc.mpich and mpicc.openmpi. postinst offers them under the plain names.
file(CREATE_LINK ../..${prefix}/bin/weft ${usr}/bin/weft SYMBOLIC)
foreach(program mpicc mpicxx mpifort mpiexec mpirun)
  file(CREATE_LINK ../..${prefix}/bin/${program} ${usr}/bin/${program}.weft SYMBOLIC)
endforeach()

# Copies, since pkg-config would take a link's folder for the file's.
foreach(name weft weft-mpi)
  file(READ ${tree}/lib/pkgconfig/${name}.pc text)
  string(REGEX REPLACE "^prefix=[^\n]*" "prefix=${prefix}" text "${text}")
  file(WRITE ${usr}/lib/pkgconfig/${name}.pc "${text}")
endforeach()

file(WRITE ${usr}/share/doc/weft/copyright "\
Format: https://www.debian.org/doc/packaging-manuals/copyright-format/1.0/
Upstream-Name: Weft

Files: *
Copyright: The Weft project
License: Apache-2.0
 The full text is in /usr/share/common-licenses/Apache-2.0.
")
execute_process(COMMAND chmod -R go+rX,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)

# CPack's own search would make the optional UCX a dependency, and fail where it is not Debian's.
file(GLOB_RECURSE binaries ${tree}/bin/* ${tree}/lib/lib*.so*)
list(FILTER binaries EXCLUDE REGEX "/libweft_ucx\\.so$")
set(scratch ${CPACK_TOPLEVEL_DIRECTORY}/shlibdeps)
file(WRITE ${scratch}/debian/control "")
file(MAKE_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)  # marks the package's root, for $ORIGIN
execute_process(COMMAND ${CPACK_WEFT_DPKG_SHLIBDEPS} -O --warnings=0 --ignore-missing-info ${binaries}
  WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE found ERROR_VARIABLE complaints RESULT_VARIABLE status)
file(REMOVE_RECURSE ${CPACK_TEMPORARY_DIRECTORY}/DEBIAN)
if(NOT status EQUAL 0 OR NOT found MATCHES "shlibs:Depends=([^\n]+)")
  message(FATAL_ERROR "Weft: dpkg-shlibdeps cannot tell what the .deb depends on (${status}). "
    "Install dpkg-dev, or make only the tarball with 'cpack -G TGZ'.\n${complaints}")
endif()
set(CPACK_DEBIAN_PACKAGE_DEPENDS ${CMAKE_MATCH_1})
