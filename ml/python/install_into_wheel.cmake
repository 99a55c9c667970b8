# Installs Weft into the Python package. A wheel cannot hold symbolic links, and a copy of a library would be loaded
# beside the original.

set(package $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/weft)
if(CMAKE_INSTALL_DO_STRIP)
  set(strip --strip)
endif()
execute_process(COMMAND ${CMAKE_COMMAND} --install ${build_folder} --prefix ${CMAKE_INSTALL_PREFIX}/weft ${strip}
  COMMAND_ERROR_IS_FATAL ANY)

# A name such as libweft.so is for the linker, which also takes a script. The programs' other names are entry
# points of the package, and mpiexec knows those of the libraries.
file(GLOB_RECURSE files ${package}/bin/* ${package}/lib/*)
foreach(file ${files})
  if(IS_SYMLINK ${file})
    file(READ_SYMLINK ${file} target)
    file(REMOVE ${file})
    cmake_path(GET file PARENT_PATH folder)
    if(file MATCHES "\\.so$" AND folder STREQUAL "${package}/lib")
      file(WRITE ${file} "INPUT(${target})\n")
    endif()
  endif()
endforeach()
