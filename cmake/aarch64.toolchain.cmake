# Cross-compiles for 64-bit ARM with Debian's compiler, and runs the tests under qemu-user.
# `scripts/setup aarch64` installs both, and unpacks the libraries for ARM in its cache.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(WEFT_TOOL_PREFIX aarch64-linux-gnu-)
set(CMAKE_C_COMPILER ${WEFT_TOOL_PREFIX}gcc)
set(CMAKE_CXX_COMPILER ${WEFT_TOOL_PREFIX}g++)

if(NOT "$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(unpacked "$ENV{XDG_CACHE_HOME}/weft/aarch64")
else()
  set(unpacked "$ENV{HOME}/.cache/weft/aarch64")
endif()

# Nothing of this machine's own may be found, except programs.
set(CMAKE_FIND_ROOT_PATH ${unpacked} /usr/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
foreach(language C CXX)
  set(CMAKE_${language}_STANDARD_INCLUDE_DIRECTORIES ${unpacked}/usr/include/aarch64-linux-gnu)
endforeach()

# The static one, since a dynamic one would itself be given the LD_AUDIT that mpiexec means for the rank.
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64-static -L /usr/aarch64-linux-gnu
  -E LD_LIBRARY_PATH=${unpacked}/usr/lib/aarch64-linux-gnu:${unpacked}/lib/aarch64-linux-gnu)
