# The licence, the native API's headers, and the files by which find_package(weft) and pkg-config find an installation.
# Both use relative paths, so an installation can be moved.

include(CMakePackageConfigHelpers)

install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION share/doc/weft)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/weft ${PROJECT_BINARY_DIR}/include/weft SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft DESTINATION include)

install(EXPORT weft NAMESPACE weft:: FILE weft-config.cmake DESTINATION lib/cmake/weft)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/generated/weft-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/generated/weft-config-version.cmake DESTINATION lib/cmake/weft)

function(weft_add_pkg_config name description libraries)
  set(path ${PROJECT_BINARY_DIR}/lib/pkgconfig/${name}.pc)
  file(CONFIGURE OUTPUT ${path} @ONLY CONTENT [[
prefix=${pcfiledir}/../..

Name: @name@
Description: @description@
Version: @PROJECT_VERSION@
License: Apache-2.0
Cflags: -I${prefix}/include
Libs: -L${prefix}/lib -Wl,-rpath,${prefix}/lib @libraries@
]])
  install(FILES ${path} DESTINATION lib/pkgconfig)
endfunction()

weft_add_pkg_config(weft "Active messages and one-sided access, in C++20" -lweft)
foreach(name weft-mpi mpi mpi-c mpi-cxx)
  weft_add_pkg_config(${name} "Weft's MPI library" -lmpi_abi)
endforeach()
weft_add_pkg_config(mpi-fort "Weft's MPI library for Fortran" "-lmpifort_abi -lmpi_abi")
