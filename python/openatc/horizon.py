"""Lets scripts that were written for Horizon's toolchain import `horizon_nn`.

Import this module first, or run the script as it is: `python -m openatc.horizon export.py ARGS`.
`horizon_nn.horizon_onnx` is the `onnx` package, and `horizon_nn.custom.op_registration` registers
operators with this process.
"""

import os
import runpy
import sys

from openatc._operator_files import horizon_modules

sys.modules.update(horizon_modules())

if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit("usage: python -m openatc.horizon SCRIPT [ARGS]")
    del sys.argv[0]
    sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
    runpy.run_path(sys.argv[0], run_name="__main__")
