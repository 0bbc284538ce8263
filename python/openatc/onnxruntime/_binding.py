"""IOBinding: inputs and outputs in the caller's memory."""

import copy
import ctypes
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from openatc.onnxruntime import _ports
from openatc.onnxruntime._value import OrtValue, require_cpu

if TYPE_CHECKING:
    from openatc.onnxruntime._session import InferenceSession


def _array_at(address: int, element_type: Any, shape: Sequence[int]) -> NDArray[Any]:
    dtype, dims = _ports.element_type(element_type), [int(dim) for dim in shape]
    if dtype.kind in "OSTU":
        raise RuntimeError("Only binding non-string Tensors is currently supported")
    size = math.prod(dims) * dtype.itemsize
    if size == 0:
        return np.empty(dims, dtype)
    if not address or any(dim < 0 for dim in dims):
        raise RuntimeError(f"A buffer of shape {dims} cannot lie at the address {address}.")
    return np.ndarray(dims, dtype, memoryview((ctypes.c_char * size).from_address(address)))


class IOBinding:
    def __init__(self, session: "InferenceSession") -> None:
        ports = [*session.get_inputs(), *session.get_overridable_initializers()]
        self._input_names = {port.name for port in ports}
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, OrtValue | None] = {}  # None where a run allocates the output
        self._results: dict[str, OrtValue] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._input_names:
            raise RuntimeError(f"Failed to find NodeArg with name: {name} in the def list")
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, _array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        require_cpu(device_type)
        if buffer_ptr is None:
            self._buffers[name] = None
            self._results.pop(name, None)
        elif element_type is None or shape is None:
            raise ValueError("an output with a buffer_ptr also needs its element_type and shape")
        else:
            self.bind_ortvalue_output(name, OrtValue(_array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._buffers[name] = self._results[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        return [self._results.get(name, OrtValue(None)) for name in self._buffers]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [copy.deepcopy(output._value) for output in self.get_outputs()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """The CPU's memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory is always up to date."""

    def _fill(self, run: Callable[[list[str], dict[str, Any]], list[Any]]) -> None:
        """Writes no buffer unless all fit."""
        if not self._buffers:
            raise RuntimeError("Error in execution: At least one output should be requested.")
        results = dict(zip(self._buffers, run(list(self._buffers), self._inputs), strict=True))
        targets = {name: each.numpy() for name, each in self._buffers.items() if each is not None}
        for name, target in targets.items():
            result = OrtValue(results[name]).numpy()
            if (target.dtype, target.shape) != (result.dtype, result.shape):
                raise RuntimeError(
                    f'Error in execution: output "{name}" is {result.dtype}{list(result.shape)}, '
                    f"but its buffer is {target.dtype}{list(target.shape)}"
                )
        for name, result in results.items():
            if name in targets:
                targets[name][...] = result
            else:
                self._results[name] = OrtValue(result)
