"""Loads plugins, whose operators then appear in `fn` and `ops`."""

import ctypes
import os
from pathlib import Path

from openatc import plugin_manager


def load_library(library_path: str | os.PathLike[str], global_symbols: bool = False) -> None:
    """With `global_symbols`, libraries that are loaded later may use this one's symbols."""
    plugin_manager.load_library(library_path)
    if global_symbols:
        ctypes.CDLL(os.path.realpath(library_path), os.RTLD_GLOBAL | os.RTLD_NOLOAD)


def load_directory(plugin_dir_path: str | os.PathLike[str], global_symbols: bool = False) -> None:
    """Loads every libdali_*.so in the folder and below it."""
    if not os.path.isdir(plugin_dir_path):
        raise NotADirectoryError(f"{os.fspath(plugin_dir_path)} is not a folder of plugins")
    for library in sorted(Path(plugin_dir_path).rglob("libdali_*.so")):
        load_library(library, global_symbols)
