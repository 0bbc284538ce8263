"""`InferSession`: arrays in, arrays out."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np

import aclruntime


def _as_array(feed: Any) -> np.ndarray:
    # A torch tensor, which refuses to be read while it needs a gradient.
    return np.asarray(feed.detach() if hasattr(feed, "detach") else feed)


class InferSession:
    def __init__(
        self,
        device_id: int,
        model_path: str | os.PathLike[str],
        acl_json_path: str | None = None,
        debug: bool = False,
        loop: int = 1,
    ) -> None:
        self.device_id, self.model_path, self.loop = device_id, model_path, loop
        options = aclruntime.session_options(loop, 1 if debug else 2, acl_json_path or "")
        self.session = session = aclruntime.InferenceSession(model_path, device_id, options)
        self.outputs_names = [port.name for port in session.get_outputs()]
        if debug:
            print(session)
        self.get_inputs = session.get_inputs
        self.get_outputs = session.get_outputs
        self.set_staticbatch = session.set_staticbatch
        self.set_dynamic_batchsize = session.set_dynamic_batchsize
        self.set_dynamic_hw = session.set_dynamic_hw
        self.set_dynamic_dims = session.set_dynamic_dims
        self.set_dynamic_shape = session.set_dynamic_shape
        self.set_custom_outsize = session.set_custom_outsize
        self.create_tensor_from_fileslist = session.create_tensor_from_fileslist
        self.sumary = self.summary = session.sumary
        self.reset_sumaryinfo = session.reset_sumaryinfo
        self.finalize = session.finalize

    def set_loop_count(self, loop: int) -> None:
        self.session.options().loop = loop

    def create_tensor_from_arrays_to_device(self, arrays: np.ndarray) -> aclruntime.Tensor:
        tensor = aclruntime.Tensor(arrays)
        tensor.to_device(self.device_id)
        return tensor

    def convert_tensors_to_host(self, tensors: Sequence[aclruntime.Tensor]) -> None:
        for tensor in tensors:
            tensor.to_host()

    def convert_tensors_to_arrays(self, tensors: Sequence[aclruntime.Tensor]) -> list[np.ndarray]:
        return [np.array(tensor) for tensor in tensors]

    def run(self, feeds: Sequence[Any], out_array: bool = False) -> list[Any]:
        """Runs with the shapes that were last chosen. Gives Tensors, or with `out_array` arrays."""
        outputs = self.session.run(self.outputs_names, feeds)
        return [np.asarray(tensor) for tensor in outputs] if out_array else outputs

    def infer(
        self, feeds: Sequence[Any], mode: str = "static", custom_sizes: int | list[int] = 100000
    ) -> list[np.ndarray]:
        """The modes "dymshape" and "dymdims" choose the feeds' shapes. Outputs need no sizes."""
        arrays = [_as_array(feed) for feed in feeds]
        if mode in ("dymshape", "dymdims"):
            shapes = []
            for port, array in zip(self.get_inputs(), arrays, strict=False):
                # A number stands for a list of one.
                dims = array.shape or ((1,) if port.shape else ())
                shapes.append(f"{port.name}:{','.join(map(str, dims))}")
            choose = self.set_dynamic_shape if mode == "dymshape" else self.set_dynamic_dims
            choose(";".join(shapes))
        return self.run(arrays, out_array=True)


class MemorySummary:
    @staticmethod
    def get_H2D_time_list() -> list[float]:
        return aclruntime.MemorySummary().H2D_time_list

    @staticmethod
    def get_D2H_time_list() -> list[float]:
        return aclruntime.MemorySummary().D2H_time_list

    @staticmethod
    def reset() -> None:
        aclruntime.MemorySummary().reset()
