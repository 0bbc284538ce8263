"""Writes .caffemodel files, field by field."""

from collections.abc import Mapping, Sequence

import numpy as np

from bench.tensors import Array


def varint(number: int) -> bytes:
    rest = number >> 7
    return bytes([number & 0x7F | 0x80]) + varint(rest) if rest else bytes([number])


def field(number: int, payload: bytes) -> bytes:
    return varint(number << 3 | 2) + varint(len(payload)) + payload


def blob(values: Array, old: bool) -> bytes:
    """A float64 array goes into double_data."""
    data = field(8 if values.dtype == np.float64 else 5, values.tobytes())
    if not old:
        return field(7, field(1, b"".join(map(varint, values.shape)))) + data
    padded = (1,) * (4 - values.ndim) + values.shape
    return b"".join(varint(i << 3) + varint(size) for i, size in enumerate(padded, 1)) + data


def caffemodel(layers: Mapping[str, Sequence[Array]], old: bool = False) -> bytes:
    """With `old`, in the format of 2014: `layers`, and blobs of four dims."""
    layer_field, name_field, blob_field = (2, 4, 6) if old else (100, 1, 7)
    return b"".join(
        field(
            layer_field,
            field(name_field, name.encode())
            + b"".join(field(blob_field, blob(values, old)) for values in blobs),
        )
        for name, blobs in layers.items()
    )
