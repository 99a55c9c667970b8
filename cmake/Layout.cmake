# The build tree has the layout of an installation, so each program finds the libraries by the same relative path.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_INSTALL_RPATH "$ORIGIN" "$ORIGIN/../lib")
option(WEFT_KEEP_DEPENDENCY_PATHS "An installation uses hwloc and UCX from where the build found them" ON)
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ${WEFT_KEEP_DEPENDENCY_PATHS})
