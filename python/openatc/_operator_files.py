"""Imports operator files, with the part of `horizon_nn` that they use. Runs in the worker too."""

from __future__ import annotations

import importlib
import importlib.util
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Any

from openatc._operators import op_implement_register, op_shape_infer_register, registrations

# By real path, in the order of loading.
modules: dict[str, ModuleType] = {}
_sources: dict[str, bytes] = {}
_serial = itertools.count()


def _stand_in_for(name: str, target: str) -> ModuleType:
    """Imports `target` only when it is used, since operators rarely need ONNX."""

    def forward(attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__all__":
            raise AttributeError(attribute)
        return getattr(importlib.import_module(target), attribute)

    module = ModuleType(name)
    vars(module)["__getattr__"] = forward
    return module


def horizon_modules() -> dict[str, ModuleType]:
    made = [
        ModuleType("horizon_nn"),
        ModuleType("horizon_nn.custom"),
        ModuleType("horizon_nn.custom.op_registration"),
        _stand_in_for("horizon_nn.horizon_onnx", "onnx"),
        _stand_in_for("horizon_nn.horizon_onnx.onnx_pb", "onnx.onnx_pb"),
    ]
    by_name = {module.__name__: module for module in made}
    for name, module in by_name.items():
        parent, _, own_name = name.rpartition(".")
        if parent:
            vars(by_name[parent]).update({own_name: module, "__path__": []})
    for name in ("horizon_nn.custom", "horizon_nn.custom.op_registration"):
        vars(by_name[name]).update(
            op_implement_register=op_implement_register,
            op_shape_infer_register=op_shape_infer_register,
        )
    return by_name


@contextmanager
def _horizon_provided() -> Iterator[None]:
    provided = horizon_modules()
    hidden = {name: sys.modules[name] for name in provided if name in sys.modules}
    sys.modules.update(provided)
    try:
        yield
    finally:
        for name in provided:
            sys.modules.pop(name, None)
        sys.modules.update(hidden)


def _imported_already(path: str) -> ModuleType | None:
    for module in list(sys.modules.values()):
        file = vars(module).get("__file__") if isinstance(module, ModuleType) else None
        is_alike = isinstance(file, str) and os.path.basename(file) == os.path.basename(path)
        if is_alike and os.path.realpath(str(file)) == path:
            return module
    return None


def _free_name(path: str) -> str:
    """The name under which its neighbours would import the file, unless another has it."""
    stem = os.path.splitext(os.path.basename(path))[0]
    if stem.isidentifier() and stem not in sys.modules:
        spec = importlib.util.find_spec(stem)
        if spec is None or os.path.realpath(spec.origin or "") == path:
            return stem
    return f"_openatc_operators_{next(_serial)}"


def _import(path: str, source: bytes) -> ModuleType:
    folder = os.path.dirname(path)
    # For `import helpers` and `import custom_op.helpers`, without hiding any installed package.
    sys.path.extend(each for each in (folder, os.path.dirname(folder)) if each not in sys.path)
    importlib.invalidate_caches()
    # For `from . import helpers`. Two folders of one name stay apart.
    package = ModuleType(f"_openatc_folder_{next(_serial)}")
    package.__path__ = [folder]
    sys.modules[package.__name__] = package

    module = ModuleType(_free_name(path))
    module.__file__, module.__package__ = path, package.__name__
    code = compile(source, path, "exec", dont_inherit=True)
    sys.modules[module.__name__] = module
    try:
        exec(code, vars(module))
    except BaseException:
        sys.modules.pop(module.__name__, None)
        raise
    return module


def load_files(paths: Sequence[str]) -> None:
    """A file runs again only if it has changed."""
    first_new = len(registrations)
    with _horizon_provided():
        for path in map(os.path.realpath, paths):
            with open(path, "rb") as file:
                source = file.read()
            if _sources.get(path) != source:
                imported = None if path in modules else _imported_already(path)
                modules[path] = imported or _import(path, source)
                _sources[path] = source
    files: dict[str, str] = {}
    for each in registrations[first_new:]:
        earlier = files.setdefault(each.name, each.file)
        if os.path.realpath(earlier) != os.path.realpath(each.file):
            raise ImportError(f"both {earlier} and {each.file} register the operator {each.name}")
