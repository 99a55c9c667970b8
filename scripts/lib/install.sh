# The ways in which scripts/setup installs. Source it after common.sh.
# shellcheck shell=bash disable=SC2154

conda=$(type -P micromamba mamba conda | head -n 1 || true)
conda=${conda:-${MAMBA_EXE:-${CONDA_EXE:-}}}

# announce WHAT COMMAND: says what comes next, or stops with the command to run instead.
announce() {
  if [[ ${NO_INSTALL:-0} != 0 ]]; then
    die "NO_INSTALL is set. To install $1, run:"$'\n'"  $2"
  fi
  say "installing $1"
}

# Only one set-up at a time changes the cache. The lock lasts until this script ends.
lock_cache() {
  if [[ -z ${cache_locked:-} ]]; then
    mkdir -p "$cache"
    exec 9>"$cache/setup.lock"
    flock --nonblock 9 || { say "waiting for another set-up" && flock 9; }
    cache_locked=1
  fi
}

# fill PREFIX COMMAND...: runs an installer. A marker beside the prefix outlives an interruption.
fill() {
  local prefix=$1 existed=0 status=0
  shift
  [[ -d $prefix ]] && existed=1
  mkdir -p "${prefix%/*}"
  touch "$prefix.unfinished"
  "$@" >"$cache/setup.log" 2>&1 || status=$?
  # An installer that gives up by itself, say for want of a network, leaves a working prefix as it was.
  if ((status == 0 || (existed && status < 128))); then
    rm "$prefix.unfinished"
  fi
  if ((status != 0)); then
    tail -n 20 "$cache/setup.log" >&2
    die "could not install into $prefix; the whole output is in $cache/setup.log"
  fi
}

discard_unfinished() {
  local marker
  for marker in "$cache"/*.unfinished "$cache"/{peers,apps}/*.unfinished; do
    [[ -e $marker ]] || continue
    lock_cache
    if [[ -e $marker ]]; then
      say "discarding the unfinished install in ${marker%.unfinished}"
      rm -rf "${marker%.unfinished}"
      rm "$marker"
    fi
  done
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local prefix=$1 verb=create
  shift
  (($# > 0)) || return 0
  [[ -n $conda ]] || die "$* must come from conda-forge: install micromamba, mamba or conda, and try again"
  lock_cache
  [[ -d $prefix/conda-meta ]] && verb=install
  local command=("$conda" "$verb" --yes --prefix "$prefix" --override-channels -c conda-forge "$@")
  announce "$* from conda-forge into $prefix" "$(printf '%q ' "${command[@]}")"
  fill "$prefix" "${command[@]}"
}

# apt_install PACKAGE...
apt_install() {
  (($# > 0)) || return 0
  have apt-get || die "found neither micromamba, mamba, conda nor apt-get; install the equivalents of: $*"
  local by_hand="sudo apt-get update && sudo apt-get install $*" as_root=(env DEBIAN_FRONTEND=noninteractive)
  announce "$* with apt-get" "$by_hand"
  if [[ $(id -u) != 0 ]]; then
    # sudo may ask for a password only where somebody can answer.
    if ! have sudo || ! { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; then
      die "that needs root. Install micromamba, which does not, or run:"$'\n'"  $by_hand"
    fi
    as_root=(sudo "${as_root[@]}")
  fi
  # After an interrupted install apt-get refuses to work until dpkg has finished it.
  quietly "${as_root[@]}" dpkg --configure --pending || die "dpkg could not finish an earlier install"
  quietly "${as_root[@]}" apt-get update || say "apt-get update failed; trying with the present lists"
  quietly "${as_root[@]}" apt-get install --yes --no-install-recommends "$@" ||
    die "apt-get could not install $*"
}

unpack_debian_packages() (
  local prefix=$1 architecture=$2 state package
  shift 2
  state=$(mktemp -d)
  trap 'rm -rf "$state"' EXIT
  cd "$state" && mkdir -p lists/partial "$prefix" && touch status || return
  # With lists of its own, apt-get needs no root, and the system learns of no second architecture.
  local apt=(apt-get -o APT::Architecture="$architecture" -o APT::Architectures="$architecture"
    -o Dir::State::Lists="$state/lists" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
  "${apt[@]}" update && "${apt[@]}" download "$@" || return
  for package in *.deb; do
    dpkg-deb --extract "$package" "$prefix" || return
  done
)

# apt_unpack PREFIX ARCHITECTURE PACKAGE...: for another architecture's libraries. It follows no dependencies.
apt_unpack() {
  have apt-get || die "${*:3} for $2 must come from apt-get, which this system lacks"
  lock_cache
  announce "${*:3} for $2 into $1" "NO_INSTALL=0 ${0@Q} aarch64"
  fill "$1" unpack_debian_packages "$@"
}

create_venv() { python3 -m venv "$1" && "$1/bin/pip" install "${@:2}"; }

# pip_install PREFIX PACKAGE...
pip_install() {
  local prefix=$1
  shift
  lock_cache
  announce "$* from PyPI into $prefix" "python3 -m venv ${prefix@Q} && ${prefix@Q}/bin/pip install ${*@Q}"
  fill "$prefix" create_venv "$prefix" "$@"
}
