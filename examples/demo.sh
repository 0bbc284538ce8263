#!/usr/bin/env bash
# Builds the polynomial package against the OpenATC installed in PREFIX, compiles a model with two
# of its nodes, runs the model and checks the result. Needs a python with onnx and numpy.
set -euo pipefail

if (($# != 1)); then
  echo "usage: $0 PREFIX" >&2
  exit 2
fi
prefix=$(cd "$1" && pwd)
examples=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

echo "== Building the operator package"
cmake -S "$examples/polynomial" -B "$work/build" -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
cmake --build "$work/build"
cmake --install "$work/build" --prefix "$work/package" >/dev/null
export ASCEND_CUSTOM_OPP_PATH="$work/package"

echo "== Testing the operator and its claims"
"$prefix/bin/opptool" test Polynomial --attr coefficients=0.5,-1,0.25

echo "== Compiling a model with two Polynomial nodes"
python "$examples/demo_model.py" write "$work"
"$prefix/bin/atc" --model="$work/demo.onnx" --framework=5 --output="$work/demo"
"$prefix/bin/omtool" info "$work/demo.om"

echo "== Running it, without the ONNX file, the parser plugin or a compiler"
rm -r "$work/demo.onnx" "$work/package/framework"
PATH=/nonexistent "$prefix/bin/omtool" run "$work/demo.om" "$work/x.npy" --output="$work"
python "$examples/demo_model.py" check "$work"
