"""Sessions of the real ONNX Runtime."""

import ctypes
import importlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from openatc._errors import raise_invalid

# Those whose operators ONNX Runtime has built in.
DOMAINS = {"", "ai.onnx", "ai.onnx.ml", "com.microsoft"}


def _is_ours(module: Any) -> bool:
    session = getattr(module, "InferenceSession", None)
    return getattr(session, "__module__", "").startswith("openatc")


def _import_real() -> Any:
    """A start-up hook or an operator's file may have called `openatc.onnxruntime.install()`."""
    if _is_ours(sys.modules.get("onnxruntime")):
        for name in [name for name in sys.modules if name.partition(".")[0] == "onnxruntime"]:
            del sys.modules[name]
    module = importlib.import_module("onnxruntime")
    if _is_ours(module):
        raise_invalid(
            "onnxruntime",
            "importing it gives OpenATC, which would be compared with itself",
            "use an environment with the real package",
        )
    module.disable_telemetry_events()
    return module


def _for_onnx_runtime(libraries: Iterable[str]) -> list[str]:
    paths = [Path(library).absolute() for library in libraries]
    files = [f for p in paths for f in (sorted(p.rglob("*.so")) if p.is_dir() else [p])]
    found = []
    for file in files:
        try:
            if hasattr(ctypes.CDLL(str(file)), "RegisterCustomOps"):
                found.append(str(file))
        except OSError:
            continue  # Python operators, or a library for another machine
    return found


class Reference:
    def __init__(self, path: str, libraries: Iterable[str], threads: int) -> None:
        self._ort = _import_real()
        self._path, self._threads = path, threads
        self._libraries = _for_onnx_runtime(libraries)
        self.name = f"ONNX Runtime {self._ort.__version__}"

    def _options(self) -> Any:
        options = self._ort.SessionOptions()
        options.intra_op_num_threads = self._threads
        options.log_severity_level = 4  # its errors arrive as exceptions
        for library in self._libraries:
            options.register_custom_ops_library(library)
        return options

    def open(self) -> Any:
        """The whole model, as a user of ONNX Runtime runs it."""
        return self._ort.InferenceSession(self._path, self._options(), ["CPUExecutionProvider"])

    def open_part(self, part: Any) -> Any:
        """Rewrites nothing, and frees each tensor as soon as it can."""
        options = self._options()
        options.graph_optimization_level = self._ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.execution_order = self._ort.ExecutionOrder.PRIORITY_BASED  # Size nodes go first
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path",
            str(Path(self._path).absolute().parent),
        )
        content = part.SerializeToString()
        return self._ort.InferenceSession(content, options, ["CPUExecutionProvider"])
