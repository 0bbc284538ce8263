"""Tensors. All are in host memory, so moving one to a device only changes its label."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np


class dtype(enum.IntEnum):
    """With ACL's numbers."""

    float32 = 0
    float16 = 1
    int8 = 2
    int32 = 3
    uint8 = 4
    int16 = 6
    uint16 = 7
    uint32 = 8
    int64 = 9
    uint64 = 10
    double = 11
    bool = 12
    complex64 = 16
    complex128 = 17
    bfloat16 = 27


NUMPY_TYPES = {
    each: np.dtype(ml_dtypes.bfloat16 if each is dtype.bfloat16 else each.name) for each in dtype
}
_ACL_TYPES = {numpy_type: each for each, numpy_type in NUMPY_TYPES.items()}


class MemoryType(enum.IntEnum):
    memory_host = 0
    memory_device = 1
    memory_dvpp = 2


@dataclass
class BaseTensor:
    """Bytes that the caller keeps."""

    buf: int
    size: int


class Tensor:
    """A copy of an array. `numpy.array(tensor)` reads it."""

    def __init__(self, data: Any, *, copy: bool = True) -> None:
        self._array = np.array(data, order="C") if copy else data
        if self._array.dtype not in _ACL_TYPES:
            raise RuntimeError(f"a tensor cannot hold {self._array.dtype}")
        self.to_host()

    @property
    def dtype(self) -> dtype:
        return _ACL_TYPES[self._array.dtype]

    @property
    def shape(self) -> list[int]:
        return list(self._array.shape)

    def to_host(self) -> None:
        self.type, self.device = MemoryType.memory_host, -1

    def to_device(self, device: int) -> None:
        self.type, self.device = MemoryType.memory_device, device

    def to_dvpp(self, device: int) -> None:
        self.type, self.device = MemoryType.memory_dvpp, device

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return self._array.astype(dtype or self._array.dtype, copy=bool(copy))

    def __repr__(self) -> str:
        return f"<Tensor {self.dtype.name}{self.shape} on device {self.device}>"


def batch(inputs: Sequence[Tensor], keep_dims: bool = False) -> Tensor:
    """Joins tensors along their first axis or, without `keep_dims`, along a new one."""
    arrays = [np.asarray(tensor) for tensor in inputs]
    return Tensor(np.concatenate(arrays) if keep_dims else np.stack(arrays), copy=False)


class MemorySummary:
    """The times of copies to and from the device, of which there are none."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.H2D_time_list: list[float] = []
        self.D2H_time_list: list[float] = []
