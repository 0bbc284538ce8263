"""Writes network.caffemodel, without needing Caffe."""

from pathlib import Path

import numpy as np

WEIGHTS = np.linspace(-1, 1, 15, dtype="<f4").reshape(5, 3, 1, 1)


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number: int, payload: bytes) -> bytes:
    """A length-delimited field of a protobuf message."""
    return varint(number * 8 + 2) + varint(len(payload)) + payload


if __name__ == "__main__":
    shape = field(1, b"".join(map(varint, WEIGHTS.shape)))
    blob = field(5, WEIGHTS.tobytes()) + field(7, shape)
    layer = field(1, b"mix") + field(2, b"Convolution") + field(7, blob)
    Path("network.caffemodel").write_bytes(field(100, layer))
