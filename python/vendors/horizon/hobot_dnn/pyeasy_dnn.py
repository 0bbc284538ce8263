"""Loads and runs offline models in the manner of Horizon's `pyeasy_dnn`."""

import ctypes
import os
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hobot_dnn._hb_dnn import Memory, Properties, Tensor, call, get

__all__ = ["Model", "TensorProperties", "load", "pyDNNTensor"]

# As hbDNNDataType numbers them.
_IMAGE_TYPES = ["Y", "NV12", "NV12_SEPARATE", "YUV444", "RGB", "BGR"]
_TYPES = [*_IMAGE_TYPES, "int4", "uint4", "int8", "uint8", "float16", "int16", "uint16"]
_TYPES += ["float32", "int32", "uint32", "float64", "int64", "uint64"]
_LAYOUTS = {0: "NHWC", 2: "NCHW"}

_Path = str | os.PathLike[str]


class TensorProperties:
    def __init__(self, properties: Properties) -> None:
        self.tensor_type = _TYPES[properties.type]
        self.dtype = np.dtype("uint8" if self.tensor_type in _IMAGE_TYPES else self.tensor_type)
        self.layout = _LAYOUTS.get(properties.layout, "NONE")
        self.shape = tuple(properties.valid_shape.sizes[: properties.valid_shape.rank])
        self.validShape = self.alignedShape = self.shape
        # Empty, since no tensor is quantised.
        self.scale_data = np.empty(0, np.float32)


@dataclass(frozen=True)
class pyDNNTensor:  # noqa: N801
    name: str
    properties: TensorProperties
    buffer: NDArray[Any]


class _Port:
    def __init__(self, model: ctypes.c_void_p, side: str, index: int) -> None:
        self.name = os.fsdecode(get(ctypes.c_char_p, f"hbDNNGet{side}Name", model, index).value)
        self._raw = get(Properties, f"hbDNNGet{side}TensorProperties", model, index)
        self._properties = TensorProperties(self._raw)
        if self._raw.bytes < 0:
            raise ValueError(
                f"{self.name} has a free dim; set input_shape when converting, or use openatc.load"
            )

    def new_tensor(self) -> pyDNNTensor:
        properties = self._properties
        shape = self._raw.bytes if properties.tensor_type == "NV12" else properties.shape
        return pyDNNTensor(self.name, properties, np.zeros(shape, properties.dtype))

    def accept(self, given: ArrayLike) -> NDArray[Any]:
        """Any shape will do, as on the hardware, unless it shows that the axes are mixed up."""
        properties, array = self._properties, np.asarray(given)
        if array.dtype != properties.dtype:
            raise TypeError(f"{self.name} takes {properties.dtype}, not {array.dtype}")
        given_dims, dims = ([n for n in s if n != 1] for s in (array.shape, properties.shape))
        is_transposed = given_dims != dims and sorted(given_dims) == sorted(dims)
        if array.nbytes != self._raw.bytes or is_transposed:
            raise ValueError(
                f"{self.name} takes {self._raw.bytes // array.itemsize} values, as "
                f"{properties.tensor_type} of the shape {properties.shape}, not {array.shape}"
            )
        return np.ascontiguousarray(array)

    def over(self, array: NDArray[Any]) -> Tensor:
        return Tensor((Memory * 4)(Memory(0, array.ctypes.data, array.nbytes)), self._raw)


class Model:
    """Comes from `load`."""

    def __init__(self, path: _Path) -> None:
        paths = (ctypes.c_char_p * 1)(os.fsencode(path))
        pack = get(ctypes.c_void_p, "hbDNNInitializeFromFiles", paths, 1)
        weakref.finalize(self, call, "hbDNNRelease", pack)
        count = ctypes.byref(ctypes.c_int32())
        names = get(ctypes.POINTER(ctypes.c_char_p), "hbDNNGetModelNameList", count, pack)
        self._handle = get(ctypes.c_void_p, "hbDNNGetModelHandle", pack, names[0])
        self._inputs, self._outputs = self._ports("Input"), self._ports("Output")
        self.name = os.fsdecode(names[0])
        self.inputs = tuple(port.new_tensor() for port in self._inputs)
        self.outputs = tuple(port.new_tensor() for port in self._outputs)

    def _ports(self, side: str) -> list[_Port]:
        count = get(ctypes.c_int32, f"hbDNNGet{side}Count", self._handle).value
        return [_Port(self._handle, side, index) for index in range(count)]

    def forward(
        self, inputs: ArrayLike | Sequence[ArrayLike], core_id: int = 0, priority: int = 0
    ) -> tuple[pyDNNTensor, ...]:
        """Takes an array, or a list with one for each input. The other two have no effect."""
        given: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
        if len(given) != len(self._inputs):
            raise ValueError(f"the model has {len(self._inputs)} inputs, not {len(given)}")
        arrays = [port.accept(array) for port, array in zip(self._inputs, given, strict=True)]
        results = tuple(port.new_tensor() for port in self._outputs)
        taken = (Tensor * len(arrays))(*map(_Port.over, self._inputs, arrays))
        buffers = [result.buffer for result in results]
        filled = (Tensor * len(results))(*map(_Port.over, self._outputs, buffers))
        first = ctypes.cast(filled, ctypes.c_void_p)
        task = get(ctypes.c_void_p, "hbDNNInfer", ctypes.byref(first), taken, self._handle, None)
        call("hbDNNReleaseTask", task)
        return results


def load(paths: _Path | Sequence[_Path]) -> list[Model]:
    """A model for each file."""
    return [Model(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
