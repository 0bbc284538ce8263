"""The protocol's tensors, to and from NumPy.

KServe's own conversions lack BF16, and turn 1.5 into the integer 1 without a word.
"""

import math
import struct
from typing import Any

import ml_dtypes
import numpy as np
from kserve import InferInput
from kserve.errors import InvalidInput
from numpy.typing import NDArray

from openatc._values import encode

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype(bool),
    **{f"INT{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"UINT{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    **{f"FP{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "BYTES": np.dtype(object),
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
_LENGTH = struct.Struct("<I")  # before each element of BYTES
# What may stand for an element, by NumPy's kind of the type. Floats take int and float.
_ELEMENTS: dict[str, set[type]] = {"b": {bool}, "i": {int}, "u": {int}, "O": {str, bytes}}


class Input(InferInput):
    """An input whose `as_numpy` is strict, for the `preprocess` of a derived model."""

    def as_numpy(self) -> NDArray[Any]:
        return to_array(self)


def _split_strings(raw: memoryview, count: int) -> NDArray[Any]:
    items: list[bytes] = []
    end = 0
    while len(items) < count and end + _LENGTH.size <= len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        items.append(bytes(raw[start:end]))
    if len(items) != count or end != len(raw):
        raise ValueError(f"its {len(raw)} bytes are not {count} strings, each after its length")
    return np.array(items, object)


def _from_raw(raw: memoryview, dtype: np.dtype[Any], count: int) -> NDArray[Any]:
    if dtype.hasobject:
        return _split_strings(raw, count)
    if len(raw) != count * dtype.itemsize:
        raise ValueError(f"it has {len(raw)} bytes, and its shape needs {count * dtype.itemsize}")
    if dtype.kind == "b":
        return np.frombuffer(raw, np.uint8) != 0
    return np.frombuffer(raw, dtype)


def _from_list(data: Any, dtype: np.dtype[Any], shape: list[int]) -> NDArray[Any]:
    if not isinstance(data, list):
        raise ValueError('it has neither binary data nor a list under "data"')
    items = np.array(data, object)
    if items.size != math.prod(shape):
        raise ValueError(f"it has {items.size} elements, and its shape needs {math.prod(shape)}")
    if items.ndim > 1 and list(items.shape) != shape:
        raise ValueError(f"its lists are nested as {list(items.shape)}, and its shape is {shape}")
    flat = items.ravel().tolist()
    if wrong := set(map(type, flat)) - _ELEMENTS.get(dtype.kind, {int, float}):
        raise ValueError(f"its data has a {wrong.pop().__name__}, which is no {DATATYPES[dtype]}")
    if dtype.hasobject:
        return items
    if dtype.kind in "biu":
        if dtype.kind != "b" and flat:
            limits = np.iinfo(dtype)
            if min(flat) < limits.min or max(flat) > limits.max:
                raise ValueError(f"its data has a number that {DATATYPES[dtype]} cannot hold")
        return np.array(flat, dtype)
    with np.errstate(over="ignore"):
        return np.array(flat, np.float64).astype(dtype)


def to_array(tensor: InferInput) -> NDArray[Any]:
    try:
        dtype = DTYPES.get(tensor.datatype)
        if dtype is None:
            raise ValueError(f"its datatype {tensor.datatype!r} is none of {', '.join(DTYPES)}")
        shape = list(tensor.shape)
        if len(shape) > 32 or not all(type(dim) is int and 0 <= dim < 2**63 for dim in shape):
            raise ValueError("its shape must be at most 32 whole numbers, none negative")
        if tensor._raw_data is not None:
            return _from_raw(memoryview(tensor._raw_data), dtype, math.prod(shape)).reshape(shape)
        if isinstance(tensor.data, np.ndarray):
            return tensor.data.reshape(shape)
        return _from_list(tensor.data, dtype, shape).reshape(shape)
    except (ValueError, OverflowError) as error:
        raise InvalidInput(f'input "{tensor.name}": {error}') from None


def _encoded(item: str | bytes) -> bytes:
    return encode(item) if isinstance(item, str) else item


def to_raw(array: NDArray[Any]) -> bytes:
    if not array.dtype.hasobject:
        return array.tobytes()
    return b"".join(_LENGTH.pack(len(item)) + item for item in map(_encoded, array.flat))


def to_list(array: NDArray[Any], name: str) -> list[Any]:
    if not array.dtype.hasobject:
        return array.ravel().tolist()
    try:
        return [_encoded(item).decode() for item in array.flat]
    except UnicodeDecodeError:
        raise InvalidInput(f'output "{name}" is not UTF-8; ask for it as binary data') from None
