# What the scripts share. Source it.
# shellcheck shell=bash disable=SC2034

set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/weft
pytorch=$cache/apps/pytorch${PYTORCH_VERSION:+-$PYTORCH_VERSION}

# Programs that scripts/setup installed because the system's were missing or unfit.
PATH=$cache/tools/bin:$PATH

say() { echo "${0##*/}: $*" >&2; }

die() {
  say "$@"
  exit 1
}

have() { command -v "$1" >/dev/null; }

# A script's help is the comment at its top.
help_if_asked() {
  if [[ ${1:-} == --help || ${1:-} == -h ]]; then
    sed -n '1d; /^#/!q; s/^# \?//p' "$0"
    exit 0
  fi
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# Prints the path of version 14 of clang-format or clang-tidy; other versions judge the code differently.
clang_tool() {
  local path
  for path in "$(command -v "$1-14")" "$(command -v "$1")" "$cache/clang/bin/$1"; do
    if [[ -x $path && $("$path" --version) == *"version 14."* ]]; then
      echo "$path"
      return
    fi
  done
  return 1
}

build_folder() {
  if [[ $1 == release ]]; then
    echo "$root/build"
  else
    echo "$root/build-$1"
  fi
}

# configure PRESET [CMAKE ARGUMENTS]
# A folder keeps its generator and its choice about warnings, so that no script makes another one rebuild.
# In a new folder warnings are no errors: a newer compiler's opinion must not stop a user.
configure() {
  local preset=$1 settings options=() strict=OFF
  shift
  settings=$(build_folder "$preset")/CMakeCache.txt
  if [[ ! -f $settings ]] && have ninja; then
    options+=(-G Ninja)
  fi
  if grep -qs '^WEFT_WARNINGS_AS_ERRORS:.*=ON$' "$settings"; then
    strict=ON
  fi
  cmake -S "$root" --preset "$preset" "${options[@]}" -DWEFT_WARNINGS_AS_ERRORS=$strict "$@"
}

# build PRESET [TARGET...]
build() {
  local folder
  folder=$(build_folder "$1")
  shift
  cmake --build "$folder" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "${@:-all}"
}

# build_product TARGET...: builds in build/, and says only which features are off.
build_product() {
  local output
  output=$(configure release) || die "CMake could not configure $root/build"
  grep '^-- Weft: ' <<<"$output" | grep -v GoogleTest >&2 || true
  build release "$@" >&2
}
