"""The compiler, with the flags of `atc` as keyword arguments."""

import os
from collections.abc import Mapping
from typing import Protocol

from openatc import _core


class Serializable(Protocol):
    """An onnx.ModelProto."""

    def SerializeToString(self) -> bytes: ...


def _text(item: object) -> str:
    """One item as it is written on the command line."""
    if isinstance(item, list | tuple):
        return ",".join(map(_text, item))
    if isinstance(item, bytes | os.PathLike):
        return os.fsdecode(item)
    return "-1" if item is None else str(item)


def _items(value: object) -> list[str]:
    if isinstance(value, Mapping):
        return [f"{name}:{_text(item)}" for name, item in value.items()]
    return list(map(_text, value if isinstance(value, list | tuple) else [value]))


def compile(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview | Serializable | None = None,
    output: str | os.PathLike[str] | None = None,
    **atc_flags: object,
) -> str:
    """Compiles an ONNX file, its bytes or an onnx.ModelProto, and returns the output's path.

    ".om" is appended to `output` unless it is there. Flags are those of `atc`, for example
    `input_shape="x:1,3,224,224"` or `input_shape={"x": (1, 3, 224, 224)}`. None leaves one unset.
    With `singleop`, the model is None and `output` is a folder. A Caffe model is its prototxt, with
    `weight="net.caffemodel"`. `config="convert.yaml"` may give the model and the output too.
    """
    flags = {**atc_flags, "output": output}
    model_bytes: bytes | bytearray | memoryview | None = None
    if isinstance(model, str | os.PathLike):
        flags["model"] = model
    elif isinstance(model, bytes | bytearray | memoryview):
        model_bytes = model
    elif model is not None and hasattr(model, "SerializeToString"):
        model_bytes = model.SerializeToString()
    elif model is not None or (flags.get("singleop") is None and flags.get("config") is None):
        raise TypeError(f"model is a {type(model).__name__}; give a path, bytes or a ModelProto")
    encoded = [
        (name.encode(), [os.fsencode(item) for item in _items(value)])
        for name, value in flags.items()
        if value is not None
    ]
    path = os.fsdecode(_core.compile(encoded, model_bytes))
    return path if flags.get("singleop") or path.endswith(".om") else f"{path}.om"
