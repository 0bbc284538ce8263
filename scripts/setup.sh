# Sourced by build.sh: installs the system and Python packages that are missing.
# Several checkouts may do so at once, so they take turns through one lock.

cache="${XDG_CACHE_HOME:-$HOME/.cache}/openatc"
venv="$cache/venv"

fail() {
  printf 'error: %s\n  fix:   %s\n' "$1" "$2" >&2
  exit 1
}

with_lock() {
  mkdir -p "$cache"
  (
    flock 9
    "$@" 9>&-
  ) 9>"$cache/setup.lock"
}

is_debian_12() {
  [[ -r /etc/os-release ]] && (. /etc/os-release && [[ $ID == debian && ${VERSION_ID:-} == 12 ]])
}

listed_packages() { grep -v '^#' "$root/scripts/packages.txt"; }

missing_packages() {
  local installed
  # shellcheck disable=SC2046
  installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n' $(listed_packages) 2>/dev/null |
    sed -n 's/^installed //p') || true
  listed_packages | grep -vxF "${installed:-none}" || true
}

install_missing_packages() {
  local missing as_root=()
  mapfile -t missing < <(missing_packages)
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "packages are missing" "as root, run: apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o DPkg::Lock::Timeout=600 "${missing[@]}" >&2
}

set_up_system() {
  if is_debian_12; then
    [[ -z $(missing_packages) ]] || with_lock install_missing_packages
    return
  fi
  # Elsewhere the names differ. CMake reports missing libraries.
  local tool
  for tool in cmake ninja c++ pkg-config protoc python3 flock; do
    command -v "$tool" >/dev/null ||
      fail "$tool is missing" "install your system's equivalents of: $(listed_packages | xargs)"
  done
}

pip_install() {
  local requirements=$1 stamp=$2 python=python3
  [[ ! -e $stamp ]] || return 0
  if [[ ! -x $venv/bin/pip ]]; then
    if is_debian_12; then python=/usr/bin/python3; fi
    "$python" -m venv "$venv"
  fi
  echo "Installing the Python packages of ${requirements#"$root/"} into $venv" >&2
  "$venv/bin/python" -m pip install --quiet --requirement "$requirements" >&2
  touch "$stamp"
}

# Makes sure that the shared environment satisfies a requirements file.
set_up_python() {
  local stamp
  stamp="$venv/installed-$(sha256sum <"$1" | cut -c1-16)"
  [[ -e $stamp ]] || with_lock pip_install "$1" "$stamp"
}
