import os
from typing import Any

from intel_extension_for_tensorflow.python.ops.load_ops_library import load_ops_library
from openatc import plugin_manager


def load_op_library(library_filename: str | os.PathLike[str]) -> Any:
    """Loads the library. The result has each loaded operator, under its name in snake case."""
    plugin_manager.load_library(library_filename)
    return load_ops_library
