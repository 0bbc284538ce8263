"""A model's inputs and outputs, as it declares them and as ONNX Runtime reports them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from openatc._values import Port, dtype_of
from openatc.onnxruntime import _errors
from openatc.onnxruntime._options import SessionOptions

Dim = int | str | None
Shape = tuple[Dim, ...]
_RENAMED = {"float32": "float", "float64": "double", "object": "string"}


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    _shape: Shape

    @property
    def shape(self) -> list[Dim]:
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


class Declared(NamedTuple):
    name: str
    type: str  # empty if the model leaves it out
    shape: Shape | None


def read_port(row: Sequence[Any], options: SessionOptions | None = None) -> Declared:
    """From a row of `_core.onnx_declarations`, with the free dims that `options` fix."""
    name, text, dims = row

    def read_dim(size: int, dim_name: str, denotation: str) -> Dim:
        sizes = {size}
        if options is not None:
            sizes.add(options._sizes_by_name.get(dim_name, -1))
            sizes.add(options._sizes_by_denotation.get(denotation.lower(), -1))
        fixed = sorted(each for each in sizes if each >= 0)
        if len(fixed) > 1:
            message = f'a free dimension override gives a dim of "{name}" the sizes {fixed}'
            raise _errors.make(_errors.InvalidArgument, message)
        return fixed[0] if fixed else dim_name or None

    return Declared(name, text, None if dims is None else tuple(read_dim(*dim) for dim in dims))


def element_name(dtype: np.dtype[Any] | None) -> str:
    name = "undefined" if dtype is None else dtype.name
    return _RENAMED.get(name, name.replace("_", ""))


def element_type(given: Any) -> np.dtype[Any]:
    """From a NumPy type, or from ONNX's number for one."""
    return dtype_of(given) if isinstance(given, int) else np.dtype(given)


def type_text(port: Port | None) -> str:
    if port is None:
        return ""
    text = f"tensor({element_name(port.dtype)})"
    if "map" in port.kind:
        text = f"map({element_name(port.key_dtype)},{text})"
    if "sequence" in port.kind:
        text = f"seq({text})"
    return f"optional({text})" if port.is_optional else text


def describe(
    declared: Declared, compiled: Port, dim_names: Collection[Dim], has_defaults: bool
) -> NodeArg:
    """What the compiler found fills the gaps in the declaration, in the model's own `dim_names`.

    Its findings may rest on defaults that a run overrides. Then any declared shape stands.
    """
    shape = declared.shape
    if compiled.kind == "tensor" and compiled.shape is not None:
        found = [
            dim if isinstance(dim, int) or dim in dim_names else None for dim in compiled.shape
        ]
        if shape is None:
            shape = tuple(found)
        elif len(shape) == len(found) and not has_defaults:
            shape = tuple(
                ours if isinstance(ours, int) or theirs is None else theirs
                for ours, theirs in zip(found, shape, strict=True)
            )
    return NodeArg(declared.name, declared.type or type_text(compiled), shape or ())
