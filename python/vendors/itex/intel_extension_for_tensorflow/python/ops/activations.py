from typing import Any

import openatc
from intel_extension_for_tensorflow.python.ops.load_ops_library import load_ops_library


def gelu(features: Any, approximate: bool = False, name: str | None = None) -> Any:
    """x times the standard normal distribution at x: by tanh if `approximate`, else by erf.

    It is a loaded ITEXGelu or Gelu, or else the built-in operator.
    """
    for own in ("itex_gelu", "gelu"):
        if hasattr(load_ops_library, own):
            return getattr(load_ops_library, own)(features, approximate=approximate, name=name)
    return openatc.ops.onnx.Gelu(features, approximate="tanh" if approximate else "none")
