#!/usr/bin/env bash
# The one entry point for building, checking and installing OpenATC.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
build="$root/build"
cmake_options=(-DOPENATC_DEVELOPER=ON)
cross_options=()
# shellcheck source=scripts/setup.sh
source "$root/scripts/setup.sh"
# shellcheck source=scripts/aarch64_sysroot.sh
source "$root/scripts/aarch64_sysroot.sh"

usage() {
  cat <<'EOF'
usage: ./build.sh COMMAND

  demo             build, compile a model with a plugin operator, run and check it
  test [NAME]      lint and run all tests, or only run the tests that match NAME
  fuzz [TARGET] [--seconds N]
                   fuzz the readers of files and flags, each for 600 or N seconds
  bench [ARGS]     measure side by side with other runtimes
  install PREFIX   install programs, headers, libraries and the Python package into PREFIX
  install --runtime PREFIX
                   install only omtool, libopenatc.so and the libraries that they need
  wheel [FOLDER]   build the Python wheel, with its libraries, into FOLDER or dist/
  gpu-check FOLDER write a check of the CUDA examples, FOLDER/run, that needs only a GPU driver
  build [TARGETS]  build the product, or these Ninja targets, in build/
  lint [FILES]     check format, lint, types, includes and links
  format [FILES]   rewrite files in the project's format
  python ARGS      run Python with the test packages and the built openatc package

After test, build or python, --sanitize=address (ASan and UBSan) or --sanitize=thread (TSan)
selects the build with that sanitizer, in build/address or build/thread.
After build or install --runtime, --arch=aarch64 cross-builds the runtime for 64-bit Arm, in
build/aarch64.

Every command first installs the packages that are missing.
EOF
}

# Scripts and tests find the build folder through OPENATC_SANITIZE. The caller's options win.
use_sanitizer() {
  [[ $1 == address || $1 == thread ]] ||
    fail "there is no sanitizer \"$1\"" "use --sanitize=address or --sanitize=thread"
  build="$root/build/$1"
  cmake_options+=(-DCMAKE_CXX_COMPILER=clang++-19 -DOPENATC_SANITIZE="$1")
  export OPENATC_SANITIZE=$1
  export ASAN_OPTIONS="allocator_may_return_null=1:${ASAN_OPTIONS:-}"
  export UBSAN_OPTIONS="print_stacktrace=1:${UBSAN_OPTIONS:-}"
  export TSAN_OPTIONS="allocator_may_return_null=1:die_after_fork=0:${TSAN_OPTIONS:-}"
}

use_architecture() {
  [[ $1 == aarch64 ]] || fail "there is no cross build for \"$1\"" "use --arch=aarch64"
  set_up_system
  set_up_sysroot
  # A build folder keeps the paths of the sysroot that it was configured with.
  build="$root/build/$1"
  grep -qsF "=$sysroot" "$build/CMakeCache.txt" || rm -f "$build/build.ninja"
  cmake_options+=(--toolchain "$root/cmake/$1.cmake" -DCMAKE_SYSROOT="$sysroot"
    -DOPENATC_COMPILER=OFF --no-warn-unused-cli)
  cross_options=(--aarch64-sysroot "$sysroot")
}

set_up() {
  set_up_system
  set_up_python "$root/scripts/requirements.txt"
  export PATH="$build/bin:$venv/bin:$PATH"
  export PYTHONPATH="$build/python:$root${PYTHONPATH:+:$PYTHONPATH}"
}

# A build folder that came along with a moved or copied checkout would build the old sources.
is_configured() {
  [[ -e $build/build.ninja ]] &&
    grep -qsxF "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$build/CMakeCache.txt"
}

configure() {
  is_configured ||
    cmake --fresh -S "$root" -B "$build" -G Ninja --log-level=WARNING \
      -DPython_EXECUTABLE="$venv/bin/python" "${cmake_options[@]}" >&2
}

build_targets() {
  configure
  ninja -C "$build" -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" "$@"
}

install_into() {
  build_targets
  cmake --install "$build" --prefix "$1" >/dev/null
}

command=${1:-}
(($# == 0)) || shift
unset OPENATC_SANITIZE
if [[ $command =~ ^(test|build|python)$ && ${1:-} == --sanitize=* ]]; then
  use_sanitizer "${1#*=}"
  shift
elif [[ $command == build && ${1:-} == --arch=* ]]; then
  use_architecture "${1#*=}"
  shift
elif [[ $command == install && ${1:-} == --runtime && ${2:-} == --arch=* ]]; then
  use_architecture "${2#*=}"
  set -- "$1" "${@:3}"
fi
case $command in
  build)
    set_up
    build_targets "$@"
    ;;
  format)
    set_up
    exec python -m scripts.lint --fix "$@"
    ;;
  lint)
    set_up
    build_targets --quiet generated_sources
    exec python -m scripts.lint "$@"
    ;;
  test)
    set_up
    configure
    exec python -m scripts.run_tests "$@"
    ;;
  fuzz)
    set_up
    build_targets >&2
    "$root/build.sh" build --sanitize=address fuzzer >&2
    exec python -m tests.fuzz "$@"
    ;;
  demo)
    set_up
    install_into "$build/install"
    exec bash "$root/examples/demo.sh" "$build/install"
    ;;
  bench)
    set_up
    set_up_python "$root/bench/requirements.txt"
    [[ ${1:-} != language ]] || set_up_python "$root/bench/language/requirements.txt"
    build_targets >&2
    exec python -m bench "$@"
    ;;
  install)
    [[ ($# == 1 || ($# == 2 && $1 == --runtime)) && ${!#} != -* ]] ||
      fail "install takes one folder" "run: ./build.sh install [--runtime [--arch=aarch64]] PREFIX"
    set_up
    prefix=$(realpath -m -- "${!#}")
    if (($# == 2)); then
      build_targets omtool openatc
      python -m scripts.distribute runtime "$prefix" "${cross_options[@]}"
      printf 'Installed. To use it, run: %q\n' "$prefix/bin/omtool"
    else
      install_into "$prefix"
      printf 'Installed. To use it, run: source %q\n' "$prefix/set_env.sh"
    fi
    ;;
  wheel)
    (($# <= 1)) || fail "wheel takes at most one folder" "run: ./build.sh wheel [FOLDER]"
    set_up
    # This shows the progress, and the wheel's own build then finds the objects in the cache.
    build_targets >&2
    # The locale is part of the cache's key, so Python must not set one.
    PYTHONCOERCECLOCALE=0 exec python -m scripts.distribute wheel "${1:-$root/dist}"
    ;;
  gpu-check)
    [[ $# == 1 && $1 != -* ]] || fail "gpu-check takes one folder" "run: ./build.sh gpu-check FOLDER"
    set_up
    build_targets >&2
    exec python -m scripts.gpu_check "$1"
    ;;
  python)
    set_up
    if [[ -v OPENATC_SANITIZE ]]; then
      build_targets --quiet sanitized_python >&2
      exec "$build/venv/bin/python" "$@"
    fi
    exec python "$@"
    ;;
  help | -h | --help) usage ;;
  *)
    usage >&2
    exit 2
    ;;
esac
