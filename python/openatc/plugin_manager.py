"""Loads operators into this process, for `openatc.ops`, `compile` and `Model`.

>>> openatc.plugin_manager.load_library("build/libscale.so")
>>> y = openatc.ops.scale(x, factor=2.5)
"""

import os
import threading
from pathlib import Path

from openatc import _core
from openatc._errors import raise_with_code
from openatc._python_ops import load_operators

__all__ = ["load_library", "loaded_libraries", "loaded_operators"]

_lock = threading.RLock()
_loaded: tuple[str, ...] = ()
_sources: dict[str, bytes] = {}


def _load_python(path: str) -> None:
    source = Path(path).read_bytes()
    if _sources.get(path, source) != source:
        cause = "the file has changed since this process loaded it"
        fix = "restart the process (in a notebook, the kernel): a file is imported only once"
        raise_with_code("PLUGIN_FAILED", path, cause, fix)
    load_operators(path)
    _sources[path] = source


def load_library(path: str | os.PathLike[str]) -> None:
    """Loads a shared library, the libraries of a package's folder, or a .py file of operators.

    The library may be a plugin of OpenATC, or a custom operator library of ONNX Runtime.

    A library's operators take precedence over those that were loaded before, and over the packages
    on ASCEND_CUSTOM_OPP_PATH. Loading it again only restores that precedence. Nothing is ever
    unloaded, so a file that has changed since raises a PluginError, which says to restart.
    """
    global _loaded
    real_path = os.path.realpath(os.fsdecode(path))
    with _lock:
        if real_path.endswith(".py"):
            _load_python(real_path)
        else:
            _core.load_library(os.fsencode(real_path))
        _loaded = (*(other for other in _loaded if other != real_path), real_path)


def loaded_operators() -> dict[str, tuple[str, ...]]:
    """The name of each operator that is not built in, with the devices that it has kernels for."""
    from openatc import _operator_table  # which imports this module

    return _operator_table.loaded()


def loaded_libraries() -> list[str]:
    """The absolute paths that `load_library` has loaded, the latest last."""
    return list(_loaded)
