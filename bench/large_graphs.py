"""Generated models of any number of nodes, whose tensors are so small that only the graph costs.

Each takes `x`, a float32 tensor of SHAPE whose first dim is free.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

SHAPE = (1, 4, 2, 2)


class Draft:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def op(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        output = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        name = f"w{len(self.weights)}"
        self.weights.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.constant(self.random.uniform(-0.4, 0.4, shape).astype(np.float32))

    def layer(self, x: str, index: int) -> str:
        """One of several kinds in turn, each with constants of its own. It keeps the shape."""
        op, weight = self.op, self.weight
        match index % 6:
            case 0:
                return op("Relu", op("Conv", x, weight(4, 4, 1, 1), weight(4)))
            case 1:
                return op("Tanh", op("Add", op("MatMul", x, weight(2, 2)), weight(2)))
            case 2:
                return op("Add", op("Sigmoid", op("Mul", x, weight(2))), x)
            case 3:
                rows = op("Reshape", op("Add", x, weight(2)), self.constant([0, 4, 4]))
                return op("Reshape", op("Softmax", rows), op("Shape", x))
            case 4:
                turned = op("Transpose", op("Sub", x, weight(2)), perm=[0, 1, 3, 2])
                return op("Identity", turned)
            case _:
                scale = self.constant(np.float32(self.random.uniform(0.01, 0.02)))
                return op("DequantizeLinear", op("QuantizeLinear", x, scale), scale)

    def branches(self, size: int) -> list[str]:
        """Layers that all read `x`."""
        results: list[str] = []
        while len(self.nodes) < size:
            results.append(self.layer("x", len(results)))
        return results

    def model(self, outputs: Sequence[str]) -> onnx.ModelProto:
        x = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["n", *SHAPE[1:]])
        results = [helper.make_empty_tensor_value_info(name) for name in outputs]
        graph = helper.make_graph(self.nodes, "large", [x], results, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def chain(size: int) -> onnx.ModelProto:
    draft, x, index = Draft(), "x", 0
    while len(draft.nodes) < size:
        x, index = draft.layer(x, index), index + 1
    return draft.model([x])


def joined_fan(size: int) -> onnx.ModelProto:
    draft = Draft()
    branches = draft.branches(size)
    return draft.model([draft.op("Concat", *branches, axis=1), draft.op("Sum", *branches)])


def open_fan(size: int) -> onnx.ModelProto:
    draft = Draft()
    return draft.model(draft.branches(size))


GRAPHS: dict[str, Callable[[int], onnx.ModelProto]] = {
    "Chain": chain,
    "Fan into a Concat and a Sum": joined_fan,
    "Fan of outputs": open_fan,
}
