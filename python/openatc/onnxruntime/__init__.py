"""ONNX Runtime's Python interface, on models that are compiled once and cached.

>>> import openatc.onnxruntime as ort
>>> (y,) = ort.InferenceSession("net.onnx").run(None, {"x": x})
"""

import sys
from importlib.machinery import PathFinder

from openatc.onnxruntime import capi
from openatc.onnxruntime._binding import IOBinding
from openatc.onnxruntime._environment import (
    disable_telemetry_events,
    enable_telemetry_events,
    get_all_providers,
    get_available_providers,
    get_build_info,
    get_device,
    get_version_string,
    preload_dlls,
    set_default_logger_severity,
    set_default_logger_verbosity,
    set_seed,
)
from openatc.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from openatc.onnxruntime._ports import NodeArg
from openatc.onnxruntime._session import InferenceSession, ModelMetadata
from openatc.onnxruntime._value import OrtValue

__version__ = get_version_string()
__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "capi",
    "disable_telemetry_events",
    "enable_telemetry_events",
    "get_all_providers",
    "get_available_providers",
    "get_build_info",
    "get_device",
    "get_version_string",
    "install",
    "preload_dlls",
    "set_default_logger_severity",
    "set_default_logger_verbosity",
    "set_seed",
]


def install() -> None:
    """From now on, `import onnxruntime` gives this module. Earlier imports keep what they got."""
    for name, module in list(sys.modules.items()):
        if name == __name__ or name.startswith(capi.__name__):
            sys.modules[name.removeprefix("openatc.")] = module
    # Programs also import ONNX Runtime's tools, such as onnxruntime.quantization.
    original = PathFinder.find_spec("onnxruntime")
    folders = (original and original.submodule_search_locations) or []
    __path__.extend([folder for folder in folders if folder not in __path__])
    for name, module in list(sys.modules.items()):
        package, _, tool = name.rpartition(".")
        if package == "onnxruntime":
            globals().setdefault(tool, module)
