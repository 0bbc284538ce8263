"""NumPy arrays, lists and dicts, to and from the plain form that python/values.h describes."""

import functools
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from openatc import _core
from openatc._errors import raise_invalid

# By ONNX's numbers, which start at 1.
_NAMES = dict(
    enumerate(
        """float32 uint8 int8 uint16 int16 int32 int64 object bool float16 float64 uint32 uint64
        complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz
        uint4 int4 float4_e2m1fn float8_e8m0fnu uint2 int2 float6_e2m3fn float6_e3m2fn""".split(),  # noqa: SIM905
        start=1,
    )
)
_NUMBERS = {name: number for number, name in _NAMES.items()}
_STRING = _NUMBERS["object"]
# ml_dtypes ignores the spare bits of these, and the runtime reads the whole byte.
_WIDENED: dict[int, type] = {
    _NUMBERS["int4"]: np.int8,
    _NUMBERS["int2"]: np.int8,
    _NUMBERS["uint4"]: np.uint8,
    _NUMBERS["uint2"]: np.uint8,
}
# DLPack's codes for the element types that NumPy lacks.
_DLPACK_TYPES = {
    4: "bfloat16",
    10: "float8_e4m3fn",
    11: "float8_e4m3fnuz",
    12: "float8_e5m2",
    13: "float8_e5m2fnuz",
    14: "float8_e8m0fnu",
}
_ARRAY_ERRORS = (BufferError, RuntimeError, TypeError, ValueError)

Kind = Literal["tensor", "sequence", "map", "sequence of maps"]
KINDS: tuple[Kind, ...] = ("tensor", "sequence", "map", "sequence of maps")


@dataclass(frozen=True, repr=False)
class Port:
    """An input or output of a model.

    `dtype` and `shape` are those of the tensor, of a sequence's items or of a map's values. A dim
    is a number, a name or an expression, or None if unknown. So is a shape without a rank.
    """

    name: str
    type: str
    kind: Kind
    is_optional: bool
    dtype: np.dtype[Any] | None
    key_dtype: np.dtype[Any] | None
    shape: tuple[int | str | None, ...] | None

    def __repr__(self) -> str:
        return f"Port({self.name!r}: {self.type})"


@functools.cache
def dtype_of(number: int) -> np.dtype[Any]:
    """The element type that has this number in ONNX."""
    if number < _NUMBERS["bfloat16"]:
        return np.dtype(_NAMES[number])
    import ml_dtypes  # which takes a hundred times as long as loading a small model

    return np.dtype(getattr(ml_dtypes, _NAMES[number]))


@functools.lru_cache
def number_of(dtype: np.dtype[Any]) -> int:
    """ONNX's number for an element type, or 0 if it has none."""
    number = _NUMBERS.get(dtype.name, 0)
    return number if number and dtype_of(number) == dtype else 0


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _refuse(port: Port, what: str) -> NoReturn:
    raise_invalid(f'input "{port.name}"', f"it was given {what}", f"give it {port.type}")


def _from_dlpack(value: Any) -> NDArray[Any]:
    try:
        return np.from_dlpack(value)
    except _ARRAY_ERRORS:
        with suppress(*_ARRAY_ERRORS):
            viewed = _core.view_dlpack_bits(value.__dlpack__())
            if viewed is not None and viewed[0] in _DLPACK_TYPES:
                return viewed[1].view(dtype_of(_NUMBERS[_DLPACK_TYPES[viewed[0]]]))
        raise


def _from_foreign(value: Any, port: Port) -> NDArray[Any]:
    """Another library's array, over the same memory where that library allows it."""
    if hasattr(value, "resolve_neg"):
        # torch may hold a negation as a flag, which DLPack drops.
        value = value.resolve_neg()
    ways: dict[str, Callable[[Any], NDArray[Any]]] = {
        "__dlpack__": _from_dlpack,
        "__array__": np.asarray,
    }
    reason = None
    for convert in (way for name, way in ways.items() if hasattr(value, name)):
        try:
            return convert(value)
        except _ARRAY_ERRORS as error:
            reason = error
    raise_invalid(
        f'input "{port.name}"',
        f"its {type(value).__name__} cannot be read: {reason}",
        f"give it {port.type}, as a dense array in the CPU's memory",
    )


def to_array(value: Any, dtype: np.dtype[Any] | None, port: Port) -> NDArray[Any]:
    """Arrays keep their type. Python's numbers have none, so they take the model's if they fit."""
    if isinstance(value, np.ndarray | np.generic):
        return np.asarray(value)
    if hasattr(value, "__dlpack__") or hasattr(value, "__array__"):
        return _from_foreign(value, port)
    if dtype is not None and dtype.hasobject:
        return np.array(value, object)
    try:
        array = np.asarray(value)
    except ValueError:
        _refuse(port, "lists of unequal lengths")
    if dtype is None or array.dtype.kind not in "biuf":
        return array
    if dtype.kind in "iu" and array.dtype.kind == "f":
        # NumPy has rounded the large integers of [2**63 + 1, 1] or [2**53 + 1, 1.0].
        array = np.array(value, object)
    is_whole = dtype.kind in "biu" or number_of(dtype) in _WIDENED
    with np.errstate(invalid="ignore"), suppress(OverflowError, ValueError):
        converted = array.astype(dtype)
        if not is_whole or converted.tolist() == array.tolist():
            return converted
    _refuse(port, f"numbers that {dtype} cannot hold")


def _pack_strings(array: NDArray[Any], port: Port) -> list[bytes]:
    items = array.ravel().tolist()
    for item in items:
        if not isinstance(item, str | bytes):
            _refuse(port, f"a {type(item).__name__}")
    return [encode(item) if isinstance(item, str) else item for item in items]


def _pack_tensor(value: Any, dtype: np.dtype[Any] | None, port: Port) -> tuple[int, Any, Any]:
    array = value if type(value) is np.ndarray else to_array(value, dtype, port)
    if array.dtype.kind in "OSTU":
        return _STRING, array.shape, _pack_strings(array, port)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    number = number_of(array.dtype) or _refuse(port, f"an array of {array.dtype}")
    if number in _WIDENED:
        array = array.astype(_WIDENED[number])
    flags = array.flags
    return number, array.shape, array if flags.c_contiguous and flags.aligned else array.copy()


def _pack_item(value: Any, port: Port) -> Any:
    if not isinstance(value, Mapping):
        return _pack_tensor(value, port.dtype, port)
    return (
        _pack_tensor(list(value.keys()), port.key_dtype, port),
        _pack_tensor(list(value.values()), port.dtype, port),
    )


def pack(value: Any, port: Port) -> Any:
    if value is None:
        return None
    if port.kind.startswith("sequence") and isinstance(value, list | tuple):
        return [_pack_item(item, port) for item in value]
    return _pack_item(value, port)


def unpack(packed: Any) -> Any:
    if packed is None or type(packed) is np.ndarray:
        return packed
    if isinstance(packed, list):
        return [unpack(item) for item in packed]
    if len(packed) == 2:
        return dict(zip(unpack(packed[0]).tolist(), unpack(packed[1]).tolist(), strict=True))
    number, shape, data = packed
    if number == _STRING:
        return np.array(data, object).reshape(shape)
    if number in _WIDENED:
        return np.ndarray(shape, _WIDENED[number], data).astype(dtype_of(number))
    return np.ndarray(shape, dtype_of(number), data)
