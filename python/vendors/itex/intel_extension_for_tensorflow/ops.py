"""`gelu`, and every loaded operator under its name in snake case."""

from collections.abc import Callable
from typing import Any

from intel_extension_for_tensorflow.python.ops.activations import gelu
from intel_extension_for_tensorflow.python.ops.load_ops_library import load_ops_library

__all__ = ["gelu"]


def __getattr__(name: str) -> Callable[..., Any]:
    return load_ops_library.__getattr__(name)
