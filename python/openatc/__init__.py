"""Compile ONNX models ahead of time, and run them.

>>> openatc.compile("net.onnx", "net.om")
>>> (y,) = openatc.Model("net.om").run({"x": x})
"""

import importlib
from types import ModuleType

from openatc import _core, ops, plugin_manager, sysconfig
from openatc._compile import compile
from openatc._core import CancelToken
from openatc._errors import (
    CancelledError,
    CorruptFileError,
    Error,
    FileError,
    InvalidError,
    ModelWarning,
    NotFoundError,
    OutOfMemoryError,
    PluginError,
    UnsupportedError,
)
from openatc._model import Description, Model
from openatc._python_ops import load_operators, loaded_operator_files, operator
from openatc._stream import Stream
from openatc._values import Port

__version__ = _core.version
__all__ = [
    "CancelToken",
    "CancelledError",
    "CorruptFileError",
    "Description",
    "Error",
    "FileError",
    "InvalidError",
    "Model",
    "ModelWarning",
    "NotFoundError",
    "OutOfMemoryError",
    "PluginError",
    "Port",
    "Stream",
    "UnsupportedError",
    "compile",
    "load_operators",
    "loaded_operator_files",
    "operator",
    "ops",
    "plugin_manager",
    "sysconfig",
]


def __getattr__(name: str) -> ModuleType:
    # Each imports packages that the rest does not need.
    if name in ("backend", "onnxruntime", "ray"):
        return importlib.import_module(f"openatc.{name}")
    raise AttributeError(f"module 'openatc' has no attribute {name!r}")
