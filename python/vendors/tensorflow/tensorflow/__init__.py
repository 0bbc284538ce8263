"""The little of TensorFlow that builds, loads and calls a custom operator. Tensors are arrays."""

from typing import Any

import numpy as np
from numpy import float16, float32, float64, int8, int16, int32, int64, uint8
from numpy.typing import DTypeLike, NDArray

from tensorflow import sysconfig
from tensorflow.python.framework.load_library import load_op_library

__all__ = [
    "constant",
    "float16",
    "float32",
    "float64",
    "int8",
    "int16",
    "int32",
    "int64",
    "load_op_library",
    "sysconfig",
    "uint8",
]


def constant(value: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """Without a `dtype`, Python's floats become float32, and its ints int32 if they fit."""
    array = np.asarray(value, dtype)
    if dtype is not None or hasattr(value, "__array__"):
        return array
    if array.dtype == int64 and np.array_equal(array, array.astype(int32)):
        return array.astype(int32)
    return array.astype(float32) if array.dtype == float64 else array
