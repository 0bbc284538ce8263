"""Custom operators as data, for a Ray worker on another machine."""

import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from ray import cloudpickle

from openatc import _core, _operators, _python_ops, plugin_manager
from openatc._errors import raise_with_code

_SEARCH_PATH = "ASCEND_CUSTOM_OPP_PATH"


def _files_of(path: Path) -> list[Path]:
    if not path.exists():
        fix = "give a package's folder, a library or a Python file"
        raise_with_code("NOT_FOUND", str(path), "there is no such file or folder", fix)
    walk = os.walk(path, followlinks=True)
    found = [path, *(Path(folder, name) for folder, _, names in walk for name in names)]
    return [file for file in found if file.is_file()]


def _imported_neighbours(path: Path) -> list[Path]:
    names = (getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()])
    files = (Path(name) for name in names if isinstance(name, str))
    return [file for file in files if file.parent == path.parent and file.is_file()]


def _pickle_by_value(registrations: Sequence[_operators.Registration]) -> bytes:
    """A worker may lack the modules that define the classes."""
    names = {each.cls.__module__ for each in registrations} & sys.modules.keys()
    modules = [sys.modules[name] for name in names - cloudpickle.list_registry_pickle_by_value()]
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(cloudpickle.dumps(registrations))
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


class Shipment:
    """Files keep their absolute paths, below a folder, so that they find each other as before."""

    def __init__(
        self,
        searched: Iterable[str],
        libraries: Iterable[str],
        python_files: Iterable[str],
        classes: Sequence[_operators.Registration] = (),
    ) -> None:
        self._searched, self._libraries, self._python_files = (
            [Path(os.path.realpath(path)) for path in paths]
            for paths in (searched, libraries, python_files)
        )
        named = [*self._searched, *self._libraries, *self._python_files]
        files = {file for path in named for file in _files_of(path)}
        files.update(file for path in self._python_files for file in _imported_neighbours(path))
        self._files = {file: (file.read_bytes(), file.stat().st_mode) for file in files}
        self._classes = _pickle_by_value(classes)

    @classmethod
    def of(cls, packages: Iterable[str | os.PathLike[str]]) -> "Shipment":
        given = [packages] if isinstance(packages, str | os.PathLike) else packages
        paths = [os.fspath(path) for path in given]
        files = [path for path in paths if not os.path.isdir(path)]
        return cls(
            searched=filter(os.path.isdir, paths),
            libraries=[file for file in files if not file.endswith(".py")],
            python_files=[file for file in files if file.endswith(".py")],
        )

    @classmethod
    def of_this_process(cls) -> "Shipment":
        files = _python_ops.loaded_operator_files()
        latest = {each.name: each for each in _operators.registrations}.values()
        classes = [each for each in latest if os.path.realpath(each.file) not in files]
        return cls(_core.package_folders(), plugin_manager.loaded_libraries(), files, classes)

    def install(self) -> "tempfile.TemporaryDirectory[str]":
        """Gives this process the operators. Their files last as long as the result."""
        room = tempfile.TemporaryDirectory(prefix="openatc-")

        def here(path: Path) -> Path:
            return Path(room.name, path.relative_to("/"))

        for file, (content, mode) in self._files.items():
            here(file).parent.mkdir(parents=True, exist_ok=True)
            here(file).write_bytes(content)
            here(file).chmod(mode)
        folders = [str(here(path)) for path in self._searched]
        os.environ[_SEARCH_PATH] = ":".join([*folders, os.environ.get(_SEARCH_PATH, "")])
        for path in self._libraries:
            plugin_manager.load_library(here(path))
        _python_ops.load_operators(*map(here, self._python_files))
        for registration in cloudpickle.loads(self._classes):
            _operators.add(registration)
        return room
