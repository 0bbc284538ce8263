"""A model of one layer, which is built only when its turn comes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from bench.tensors import Array, Tensors

OPSET = 19


class Sketch:
    """Each method returns the name of a tensor. The last node's result is the model's."""

    def __init__(self) -> None:
        self.random = np.random.default_rng(0)
        self.inputs: Tensors = {}
        self._constants: list[onnx.TensorProto] = []
        self._nodes: list[onnx.NodeProto] = []

    def feed(self, values: Array) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs[name] = values
        return name

    def input(self, *shape: int) -> str:
        return self.feed(self.random.standard_normal(shape, np.float32))

    def constant(self, values: Any, dtype: Any = np.float32) -> str:
        name = f"c{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def weights(self, *shape: int, terms: int = 1) -> str:
        return self.constant(self.random.standard_normal(shape, np.float32) / terms**0.5)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"y{len(self._nodes)}"
        self._nodes.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def save(self, path: Path) -> None:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.inputs.items()
        ]
        output = helper.make_tensor_value_info(
            self._nodes[-1].output[0], onnx.TensorProto.FLOAT, None
        )
        graph = helper.make_graph(self._nodes, "layer", inputs, [output], self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)


@dataclass(frozen=True)
class Layer:
    kind: str
    sizes: str
    draw: Callable[[Sketch], object]

    @property
    def title(self) -> str:
        return f"{self.kind} {self.sizes}"


def by(sizes: Sequence[int]) -> str:
    return "x".join(map(str, sizes))
