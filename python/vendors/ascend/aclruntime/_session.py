"""A loaded model, with the input shapes that were last chosen for it."""

import math
import os
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

import acl
from acl._binding import quietly
from aclruntime._tensor import NUMPY_TYPES, BaseTensor, Tensor, dtype

_GEAR_INPUT = "ascend_mbatch_shape_data"
_REPEAT_INITIALIZE = 100002
_FORMAT_ND = 2

Shape = list[int]


@dataclass
class session_options:
    loop: int = 1
    log_level: int = 2
    acl_json_path: str = ""


@dataclass
class tensor_desc:
    name: str
    datatype: dtype
    format: int
    shape: Shape  # -1 is a free dim
    size: int  # in bytes, at the largest shape; 0 if there is none
    realsize: int  # at the chosen shape


@dataclass
class sumary:
    exec_time_list: list[float] = field(default_factory=list)  # in milliseconds


def _check(code: int) -> None:
    if code != 0:
        raise RuntimeError(acl.get_recent_err_msg().removeprefix("error: "))


def _result(pair: tuple[Any, int]) -> Any:
    _check(pair[1])
    return pair[0]


def _ports(desc: int, side: str) -> list[tensor_desc]:
    def ask(what: str, index: int) -> Any:
        return getattr(acl.mdl, f"get_{side}_{what}")(desc, index)

    return [
        tensor_desc(
            ask("name_by_index", i),
            dtype(ask("data_type", i)),
            ask("format", i),
            _result(ask("dims_v2" if side == "input" else "dims", i))["dims"],
            size=ask("size_by_index", i),
            realsize=ask("size_by_index", i),
        )
        for i in range(getattr(acl.mdl, f"get_num_{side}s")(desc))
    ]


def _is_fixed(shape: Shape) -> bool:
    return all(dim >= 0 for dim in shape)


def _bytes_of(port: tensor_desc, shape: Sequence[int]) -> int:
    return math.prod(shape) * NUMPY_TYPES[port.datatype].itemsize


def _dataset(stack: ExitStack, arrays: Sequence[np.ndarray | None]) -> int:
    """None stands for an empty buffer."""
    dataset = acl.mdl.create_dataset()
    stack.callback(acl.mdl.destroy_dataset, dataset)
    for array in arrays:
        memory = (0, 0) if array is None else (array.ctypes.data, array.nbytes)
        buffer = acl.create_data_buffer(*memory)
        stack.callback(acl.destroy_data_buffer, buffer)
        _result(acl.mdl.add_dataset_buffer(dataset, buffer))
    return dataset


def _shape_in(dataset: int, index: int) -> Shape:
    desc = acl.mdl.get_dataset_tensor_desc(dataset, index)
    return [acl.get_tensor_desc_dim(desc, i) for i in range(acl.get_tensor_desc_num_dims(desc))]


def _take_output(dataset: int, index: int, port: tensor_desc) -> np.ndarray:
    """An output that the run allocated."""
    buffer = acl.mdl.get_dataset_buffer(dataset, index)
    address = acl.get_data_buffer_addr(buffer)
    data = acl.util.ptr_to_numpy(address, [acl.get_data_buffer_size_v2(buffer)], np.dtype("B").num)
    _check(acl.rt.free(address))
    return data.view(NUMPY_TYPES[port.datatype]).reshape(_shape_in(dataset, index))


def _as_input(feed: Any, port: tensor_desc, shape: Shape) -> tuple[np.ndarray, Shape]:
    """The data and the shape to run with."""
    if isinstance(feed, BaseTensor):
        feed = acl.util.ptr_to_numpy(feed.buf, [feed.size], np.dtype("B").num)
    array, wanted = np.asarray(feed, order="C"), NUMPY_TYPES[port.datatype]
    are_bytes = array.dtype in (np.int8, np.uint8)
    differs_in_sign = array.dtype.str.replace("u", "i") == wanted.str.replace("u", "i")
    if array.dtype != wanted and not are_bytes and not differs_in_sign:
        raise RuntimeError(f'input "{port.name}" takes {wanted}, not {array.dtype}; convert it')
    if not _is_fixed(shape):
        if array.dtype != wanted:
            raise RuntimeError(
                f'input "{port.name}" has the free shape {shape}, and bytes do not tell which; '
                "choose one, as --dymBatch, --dymHW, --dymDims and --dymShape do"
            )
        shape = list(array.shape)
    if array.nbytes != _bytes_of(port, shape):
        raise RuntimeError(
            f'input "{port.name}" is {wanted}{shape} and takes {_bytes_of(port, shape)} bytes, '
            f"but {array.nbytes} are given"
        )
    return array, shape


def _start_acl(config_path: str) -> None:
    """Unless the program, or another session, has done so."""
    code = acl.init(config_path)
    _check(0 if code == _REPEAT_INITIALIZE else code)
    _check(acl.rt.set_device(0))


def _unload(model_id: int) -> None:
    # The program may have called acl.finalize, which unloads every model.
    with quietly():
        acl.mdl.unload(model_id)


class InferenceSession:
    """Every device number is the CPU."""

    @quietly()
    def __init__(
        self, path: str | os.PathLike[str], device: int, options: session_options | None
    ) -> None:
        self._device, self._options, self._times = device, options or session_options(), sumary()
        _start_acl(self._options.acl_json_path)
        self._id = _result(acl.mdl.load_from_file(path))
        self._unload = weakref.finalize(self, _unload, self._id)
        self._unload.atexit = False
        desc = acl.mdl.create_desc()
        _check(acl.mdl.get_desc(desc, self._id))
        self._inputs = [port for port in _ports(desc, "input") if port.name != _GEAR_INPUT]
        self._outputs = _ports(desc, "output")
        acl.mdl.destroy_desc(desc)
        self.set_staticbatch()

    def get_inputs(self) -> list[tensor_desc]:
        return list(self._inputs)

    def get_outputs(self) -> list[tensor_desc]:
        return list(self._outputs)

    def options(self) -> session_options:
        return self._options

    def sumary(self) -> sumary:
        return self._times

    def reset_sumaryinfo(self) -> None:
        self._times.exec_time_list = []

    def finalize(self) -> None:
        self._unload()

    def set_staticbatch(self) -> None:
        self._choose([port.shape for port in self._inputs])

    def set_dynamic_batchsize(self, batch: int) -> None:
        self._choose_gear(acl.mdl.set_dynamic_batch_size, int(batch))

    def set_dynamic_hw(self, height: int, width: int) -> None:
        self._choose_gear(acl.mdl.set_dynamic_hw_size, height, width)

    def set_dynamic_dims(self, text: str) -> None:
        dims = [dim for shape in self._read_shapes(text) for dim in shape]
        self._choose_gear(acl.mdl.set_input_dynamic_dims, {"dims": dims})

    def set_dynamic_shape(self, text: str) -> None:
        self._choose(self._read_shapes(text))

    def set_custom_outsize(self, sizes: Sequence[int]) -> None:
        """Needs to do nothing, since each output gets the memory that it turns out to take."""

    def create_tensor_from_fileslist(self, desc: tensor_desc, files: Sequence[str]) -> Tensor:
        data = b"".join(Path(file).read_bytes() for file in files)
        shape = self.shapes[[port.name for port in self._inputs].index(desc.name)]
        array, shape = _as_input(np.frombuffer(data, np.uint8), desc, shape)
        return self._on_device(array.view(NUMPY_TYPES[desc.datatype]).reshape(shape))

    def run(
        self, output_names: Sequence[str], feeds: Sequence[Any] | Mapping[str, Any]
    ) -> list[Tensor]:
        """Takes Tensors, BaseTensors or arrays, and runs `options().loop` times."""
        names = [port.name for port in self._outputs]
        if unknown := [name for name in output_names if name not in names]:
            raise RuntimeError(f"the model has the outputs {names}, and not {unknown}")
        outputs = self._execute(self._inputs_from(feeds))
        return [self._on_device(outputs[names.index(name)]) for name in output_names]

    def __repr__(self) -> str:
        lines = ["<Model>", f"device:\t{self._device}"]
        for title, ports in (("input:", self._inputs), ("output:", self._outputs)):
            lines.append(title)
            for i, port in enumerate(ports):
                facts = (port.name, tuple(port.shape), port.datatype.name, port.size, port.realsize)
                lines.append(f"  #{i}    {'  '.join(map(str, facts))}")
        return "\n".join(lines)

    def _on_device(self, array: np.ndarray) -> Tensor:
        tensor = Tensor(array, copy=False)
        tensor.to_device(self._device)
        return tensor

    def _choose(self, shapes: list[Shape]) -> None:
        self.shapes = shapes  # of the inputs, as chosen
        for port, shape in zip(self._inputs, shapes, strict=True):
            port.realsize = _bytes_of(port, shape) if _is_fixed(shape) else port.size

    @quietly()
    def _choose_gear(self, setter: Callable[..., int], *sizes: Any) -> None:
        count = len(self._inputs)
        with ExitStack() as stack:
            dataset = _dataset(stack, [None] * (count + 1))
            _check(setter(self._id, dataset, count, *sizes))
            self._choose([_shape_in(dataset, i) for i in range(count)])

    def _read_shapes(self, text: str) -> list[Shape]:
        """From "a:1,3;b:1". An input that is not named keeps the model's shape."""
        shapes = {port.name: port.shape for port in self._inputs}
        for item in filter(str.strip, text.split(";")):
            name, _, dims = item.strip().rpartition(":")
            sizes = [size.strip() for size in dims.split(",")] if dims else []
            if name not in shapes or not all(size.isdecimal() for size in sizes):
                raise RuntimeError(f'"{item}" is not NAME:1,2,3 for one of {list(shapes)}')
            shapes[name] = [int(size) for size in sizes]
        return list(shapes.values())

    def _inputs_from(
        self, feeds: Sequence[Any] | Mapping[str, Any]
    ) -> list[tuple[np.ndarray, Shape]]:
        names = [port.name for port in self._inputs]
        if isinstance(feeds, Mapping):
            if set(feeds) != set(names):
                raise RuntimeError(f"the model has the inputs {names}, not {list(feeds)}")
            feeds = [feeds[name] for name in names]
        if len(feeds) != len(names):
            raise RuntimeError(f"the model has the inputs {names}, but {len(feeds)} are given")
        return list(map(_as_input, feeds, self._inputs, self.shapes))

    @quietly()
    def _execute(self, inputs: list[tuple[np.ndarray, Shape]]) -> list[np.ndarray]:
        fixed = [
            np.empty(port.shape, NUMPY_TYPES[port.datatype]) if _is_fixed(port.shape) else None
            for port in self._outputs
        ]
        with ExitStack() as stack:
            given = _dataset(stack, [array for array, _ in inputs])
            for i, (port, (_, shape)) in enumerate(zip(self._inputs, inputs, strict=True)):
                if not _is_fixed(port.shape):
                    desc = acl.create_tensor_desc(port.datatype, shape, _FORMAT_ND)
                    stack.callback(acl.destroy_tensor_desc, desc)
                    _result(acl.mdl.set_dataset_tensor_desc(given, desc, i))
            for _ in range(max(self._options.loop, 1)):
                # Each run has its own, since the size of an output may differ between runs.
                with ExitStack() as run:
                    results = _dataset(run, fixed)
                    start = time.perf_counter()
                    _check(acl.mdl.execute(self._id, given, results))
                    self._times.exec_time_list.append(1000 * (time.perf_counter() - start))
                    outputs = [
                        _take_output(results, i, self._outputs[i]) if array is None else array
                        for i, array in enumerate(fixed)
                    ]
        return outputs


def model(
    modelPath: str, deviceId: int = 0, options: session_options | None = None
) -> InferenceSession:
    return InferenceSession(modelPath, deviceId, options)
