"""OpenATC behind the `onnx.backend` interface."""

import os
import tempfile
from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

from openatc._compile import compile
from openatc._errors import raise_invalid
from openatc._model import Model


class BackendRep(base.BackendRep):
    """A model that has been compiled, saved and loaded."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._outputs = base.namedtupledict("Outputs", [port.name for port in model.outputs])

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs can be indexed by position or by name."""
        if isinstance(inputs, np.ndarray | np.generic):
            inputs = [inputs]
        return self._outputs(*self.model.run(inputs))


def describe_value(name: str, value: Any) -> onnx.ValueInfoProto:
    is_sequence = isinstance(value, list)
    array = np.asarray(value[0] if is_sequence else value)
    element_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    if is_sequence:
        return helper.make_tensor_sequence_value_info(name, element_type, None)
    return helper.make_tensor_value_info(name, element_type, array.shape)


def _model_of_node(node: onnx.NodeProto, inputs: Mapping[str, Any], opset: int) -> onnx.ModelProto:
    """A model of one node, whose inputs have the types of the given values."""
    graph = helper.make_graph(
        [node],
        node.op_type,
        [describe_value(name, value) for name, value in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in node.output if name],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(node.domain, opset)])


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(
        cls, model: Any, device: str = "CPU", *, threads: int = 0, **atc_flags: Any
    ) -> BackendRep:
        if not cls.supports_device(device):
            raise_invalid("device", f"OpenATC does not run on {device}", 'use "CPU"')
        # ONNX's test runner passes its tolerances on to every backend.
        flags = {name: value for name, value in atc_flags.items() if name not in ("rtol", "atol")}
        with tempfile.TemporaryDirectory(prefix="openatc-") as folder:
            path = compile(model, os.path.join(folder, "model"), **flags)
            return BackendRep(Model(path, threads))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(filter(None, node.input), inputs, strict=True))
        newest = onnx.defs.onnx_opset_version() if node.domain in ("", "ai.onnx") else 1
        model = _model_of_node(node, inputs, kwargs.pop("opset_version", newest))
        return cls.prepare(model, device, **kwargs).run(inputs)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
