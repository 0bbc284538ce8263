#!/usr/bin/env bash
# The full check of 64-bit Arm under qemu-user, on a CPU without sdot and on one with it. CI runs
# only tests/aarch64/test_products.py.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

./build.sh build
./build.sh build --arch=aarch64 omtool kernels_test run_models
pytest=(./build.sh python -m pytest -q)
"${pytest[@]}" tests/aarch64/{test_products,check_runtime,check_special_values}.py

# The usual tests then judge what Arm computes. Only quantised models depend on sdot.
export PYTHONPATH=tests/aarch64
"${pytest[@]}" -p on_arm --arm-cpu=cortex-a76 tests/opp \
  tests/compatibility/test_stored_models.py tests/conformance/test_onnx_suite.py::test_case \
  -k "not custom_operator"
"${pytest[@]}" -p on_arm --arm-cpu=cortex-a53 tests/opp/test_{quantize*,narrow_products}.py
