#!/usr/bin/env bash
# Cross-builds the kernels and their tests for 64-bit Arm, and runs them under qemu-user.
# The arguments go to googletest.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
# shellcheck source=scripts/setup.sh
source "$root/scripts/setup.sh"
set_up_system
for tool in aarch64-linux-gnu-g++ qemu-aarch64; do
  command -v "$tool" >/dev/null ||
    fail "$tool is missing" "as root, run: apt-get install g++-aarch64-linux-gnu qemu-user"
done

out="$root/build/aarch64"
googletest=/usr/src/googletest/googletest
mkdir -p "$out"
cd "$root"
objects=()

# Highway, fmt and LLVM's containers are used as headers, which serve every architecture.
compile() {
  local options=$1 source
  shift
  for source; do objects+=("$out/${source//\//_}.o"); done
  for source; do printf '%s\0' "$source" "-o$out/${source//\//_}.o"; done |
    # shellcheck disable=SC2086
    xargs -0 -n2 -P "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
      ccache aarch64-linux-gnu-g++ -std=c++20 -c $options -fno-math-errno -Wno-psabi -I. -Iinclude \
      -DNDEBUG -DFMT_HEADER_ONLY -DLLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1 \
      -isystem "$(llvm-config --includedir)" -idirafter /usr/include
}

# LLVM's library is installed only for this machine. The kernels need one function of it, and Warn,
# which would need more.
cat >"$out/grow.cc" <<'EOF'
#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "base/log.h"

void openatc::Warn(std::string_view text) { std::cerr << "warning: " << text << "\n"; }

template <typename SizeType>
void llvm::SmallVectorBase<SizeType>::grow_pod(void* own, size_t wanted, size_t bytes) {
  Capacity = std::max(wanted, 2 * capacity());
  void* grown = std::malloc(Capacity * bytes);
  if (grown == nullptr) std::abort();
  std::memcpy(grown, BeginX, Size * bytes);
  if (BeginX != own) std::free(BeginX);
  BeginX = grown;
}
template void llvm::SmallVectorBase<uint32_t>::grow_pod(void*, size_t, size_t);
EOF

# The options are those of CMakeLists.txt.
compile "-O3 -ffp-contract=fast -DTOOLCHAIN_MISS_SYS_AUXV_H" kernels/*/*.cc
compile -O2 base/{cgroup,cpu,fork_safe,signal_stack,thread_pool}.cc build/aarch64/grow.cc
compile "-O0 -ffp-contract=off -I$googletest" tests/kernels/*.cc "$googletest"/src/gtest{-all,_main}.cc
aarch64-linux-gnu-g++ -pthread "${objects[@]}" -o "$out/kernels_test"
exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$out/kernels_test" "$@"
