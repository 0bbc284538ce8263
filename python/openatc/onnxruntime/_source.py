"""An ONNX model with all that its compilation reads, and the compiled forms of it."""

import hashlib
import os
import stat
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

import openatc
from openatc import _core, _operators
from openatc._values import encode
from openatc.onnxruntime import _errors
from openatc.onnxruntime._cache import Cache
from openatc.onnxruntime._ports import Shape

_MOST_PACKAGE_FILES = 2000
# The digest that each file of a package first had in this process, which cannot load it again.
_first_digests: dict[str, str] = {}


def _digest(cache: Cache, path: str) -> str | None:
    try:
        if not os.path.isfile(path):
            return None
        with open(path, "rb", buffering=0) as file:
            return cache.digest(file.fileno())
    except OSError:
        return None


def _replaced_libraries() -> set[str]:
    with open("/proc/self/maps", "rb") as maps:
        names = (os.fsdecode(line.split(maxsplit=5)[-1]) for line in maps)
        return {name[:-11] for name in names if name.endswith(" (deleted)\n")}


def _packages_key(cache: Cache) -> list[Any] | None:
    """The custom operators, in their order of precedence. None if no hash can stand for them."""
    if _operators.registrations:
        return None  # a Python class may depend on anything in the process
    key: list[Any] = []
    for roots in (_core.package_folders(), openatc.plugin_manager.loaded_libraries()):
        for root in roots:
            files = [root] if os.path.isfile(root) else []
            for visits, (folder, _, names) in enumerate(os.walk(root, followlinks=True)):
                files += (os.path.join(folder, name) for name in names)
                if visits + len(files) > _MOST_PACKAGE_FILES:
                    return None
            replaced = _replaced_libraries()
            for file in sorted(files):
                digest, real = _digest(cache, file) or "", os.path.realpath(file)
                if real in replaced or _first_digests.setdefault(real, digest) != digest:
                    return None
                key.append((os.path.relpath(file, root), digest))
            key.append("end of package")
        key.append("end of list")
    return key


class Source:
    """A file stays open, so it can be compiled again after it has been deleted or replaced."""

    def __init__(self, model: str | bytes, data_folder: str | None) -> None:
        self._cache = Cache()
        self._bytes: bytes | None = None
        self._path = None if data_folder is None else os.path.join(data_folder, "model.onnx")
        if isinstance(model, str):
            self._path = model
            self._open(model)
        else:
            self._bytes = model
        if self._path is not None and not os.path.isabs(self._path):
            self._path = os.path.join(os.getcwd(), self._path)
        self._digest = (
            self._cache.digest(self._descriptor)
            if self._bytes is None
            else hashlib.sha256(self._bytes).hexdigest()
        )
        declared = self._cache.recall(self._digest) or self._read_declarations()
        self.inputs, self.overridable, self.outputs, self._locations, self.has_version = declared
        self._data_digests = self._digest_data()

    def compiled(
        self, fed: Sequence[str], shapes: Mapping[str, Shape], threads: int
    ) -> openatc.Model:
        """With the initializers `fed` as inputs, and with these shapes for those inputs."""
        edits = (
            [encode(name) for name in sorted(fed)],
            [(encode(name), _dims(shape)) for name, shape in sorted(shapes.items())],
        )
        packages = _packages_key(self._cache)

        def compile_to(output: str) -> bool:
            model = self._read()
            if any(edits):
                model = _core.redeclare_inputs(model, *edits)
            flags = {"framework": "5", "output": output, "model": self._path}
            _core.compile([(k.encode(), [os.fsencode(v)]) for k, v in flags.items() if v], model)
            if self._digest_data() != self._data_digests:
                raise self._changed("the external data of ")
            return _packages_key(self._cache) == packages

        is_known = packages is not None and None not in self._data_digests
        key = (self._digest, self._data_digests, packages, edits) if is_known else None
        try:
            return self._cache.model(key, compile_to, threads)
        except openatc.UnsupportedError as error:
            raise _errors.make(_errors.NotImplemented, error) from error
        except openatc.InvalidError as error:
            raise _errors.make(_errors.InvalidGraph, error) from error
        except openatc.Error as error:
            raise _errors.make(_errors.Fail, error) from error

    def _open(self, path: str) -> None:
        try:
            with open(path, "rb", buffering=0) as file:
                if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                    self._bytes = file.readall()
                    return
                self._descriptor = os.dup(file.fileno())
        except OSError as error:
            kind = _errors.NoSuchFile if isinstance(error, FileNotFoundError) else _errors.Fail
            raise _errors.make(kind, f"Load model from {path} failed: {error.strerror}") from error
        weakref.finalize(self, os.close, self._descriptor)

    def _read(self) -> bytes:
        if self._bytes is not None:
            return self._bytes
        # One read gives at most 2 GB, which is also the most that an ONNX file can have.
        contents = os.pread(self._descriptor, os.fstat(self._descriptor).st_size, 0)
        if hashlib.sha256(contents).hexdigest() != self._digest:
            raise self._changed("")
        return contents

    def _changed(self, part: str) -> Exception:
        message = f"{part}{self._path} has changed since the session was made; make a new session"
        return _errors.make(_errors.Fail, message)

    def _read_declarations(self) -> Sequence[Any]:
        place = f"Load model from {self._path or 'bytes'} failed"
        if self._bytes is None and os.fstat(self._descriptor).st_size >= 2**31:
            message = f"{place}: it is over 2 GB; save its weights as external data"
            raise _errors.make(_errors.InvalidProtobuf, message)
        try:
            declared = _core.onnx_declarations(self._read())
        except openatc.Error as error:
            raise _errors.make(_errors.InvalidProtobuf, f"{place}: {error}") from error
        self._cache.remember(self._digest, declared)
        return declared

    def _digest_data(self) -> list[str | None]:
        """None for a file that the compiler would not read, so that it gets to say why."""
        if not self._locations or self._path is None:
            return [None] * len(self._locations)
        # The model may be a link, as in a Hugging Face cache.
        folders = [os.path.dirname(self._path), os.path.dirname(os.path.realpath(self._path))]
        allowed = tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)

        def digest(location: str) -> str | None:
            paths = (os.path.join(folder, location) for folder in folders)
            found = next(map(os.path.realpath, filter(os.path.exists, paths)), "")
            return _digest(self._cache, found) if found.startswith(allowed) else None

        return [digest(location) for location in self._locations]


def _dims(shape: Shape) -> list[tuple[int, bytes]]:
    return [(dim, b"") if isinstance(dim, int) else (-1, encode(dim or "")) for dim in shape]
