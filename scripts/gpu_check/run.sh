#!/bin/sh
# Runs OpenATC's CUDA examples, and compares their results with the right answers, byte for byte.
# It needs only NVIDIA's driver.
#
# usage: run [FOLDER]    keeps the logs and the results in FOLDER, or in a new temporary one
set -u
logs=${1:-$(mktemp -d)}
mkdir -p -- "$logs" && logs=$(cd -- "$logs" && pwd) || exit 2
# Search paths are relative from here on, since the folder's own name may hold a colon.
cd -- "$(dirname -- "$0")" || exit 2

omtool() {
  lib/system/loader --library-path "lib/system${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}" bin/omtool "$@"
}

# A .npy file's type, shape and elements. Writers spell its first line in different ways.
contents() {
  head -n 1 "$1" | tail -c +11 | tr -d ' <|' | sed 's/,)/)/'
  tail -n +2 "$1"
}

# Takes a case's folder, a device, and omtool's flags. Sets `reason` if it fails.
check() {
  folder=$1 device=$2
  shift 2
  result="$logs/${folder##*/}.$device"
  rm -f -- "$result/output_0.npy"
  contents "$folder/answer.npy" >"$result.expected"
  if ! omtool run "$folder/$device.om" "$folder/input.npy" --output="$result" "$@" >"$result.log" 2>&1; then
    reason=$(tail -n 4 "$result.log")
  elif ! contents "$result/output_0.npy" | cmp -s - "$result.expected"; then
    reason="$result/output_0.npy differs from $folder/answer.npy"
  else
    return 0
  fi
  return 1
}

# With the log on, the host waits after each node. Only a run without it can show a missing wait.
check_both_ways() {
  check "$1" "$2" && check "$1" "$2" --verbose || return 1
  reason="no node ran on $2"
  grep -q "execute .* on $2" "$result.log"
}

omtool --version || exit 2
nvidia-smi --query-gpu=name,compute_cap,driver_version --format=csv,noheader 2>/dev/null ||
  echo "nvidia-smi names no GPU"

passed=0 failed=0
for model in cases/*/*.om; do
  export ASCEND_CUSTOM_OPP_PATH="${model%/*}/package"
  if check_both_ways "${model%/*}" "$(basename "$model" .om)"; then
    passed=$((passed + 1))
    echo "ok      ${folder##*/} on $device"
  else
    failed=$((failed + 1))
    echo "FAILED  ${folder##*/} on $device"
    printf '%s\n' "$reason" | sed 's/^/        /'
  fi
done
echo "$passed passed, $failed failed. The logs are in $logs"
[ "$failed" -eq 0 ]
