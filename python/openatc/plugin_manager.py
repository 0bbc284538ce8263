"""Loads operators into this process, for `openatc.ops`, `compile` and `Model`.

>>> openatc.plugin_manager.load_library("build/libscale.so")
>>> y = openatc.ops.scale(x, factor=2.5)
"""

import os
import threading

from openatc import _core
from openatc._python_ops import load_operators

__all__ = ["load_library", "loaded_libraries"]

_lock = threading.RLock()
_loaded: tuple[str, ...] = ()


def load_library(path: str | os.PathLike[str]) -> None:
    """Loads a shared library, or all the libraries of an operator package's folder.

    Its operators take precedence over those that were loaded before, and over the packages on
    ASCEND_CUSTOM_OPP_PATH. Loading it again only restores that precedence. A library is never
    unloaded, so one whose file has changed since raises a PluginError, which says to restart.
    A .py file goes to `openatc.load_operators`.
    """
    global _loaded
    real_path = os.path.realpath(os.fsdecode(path))
    with _lock:
        if real_path.endswith(".py"):
            load_operators(real_path)
        else:
            _core.load_library(os.fsencode(real_path))
        _loaded = (*(other for other in _loaded if other != real_path), real_path)


def loaded_libraries() -> list[str]:
    """The absolute paths that `load_library` has loaded, in the order in which to load them again."""
    return list(_loaded)
