"""Writes network.onnx: a PyOp with one output, then one with two, then a Conv."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SHAPE = [1, 3, 8, 8]


def py_op(name: str, inputs: list[str], outputs: list[str], **params: float) -> onnx.NodeProto:
    node = helper.make_node(
        "PyOp",
        inputs,
        outputs,
        name=name.lower(),
        domain=f"horizon.{name.lower()}",
        class_name=name,
        module="custom_op.signal_ops",
        input_types=[TensorProto.FLOAT] * len(inputs),
        output_types=[TensorProto.FLOAT] * len(outputs),
        output_shape=["-1, 3, 8, 8"] * len(outputs),
    )
    node.attribute.extend(helper.make_attribute(key, value) for key, value in params.items())
    return node


def make_model() -> onnx.ModelProto:
    def port(name: str) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE)

    weights = np.random.default_rng(0).standard_normal((3, 3, 3, 3)).astype(np.float32)
    nodes = [
        py_op("Blend", ["a", "b"], ["mixed"], weight=0.25),
        py_op("SplitSign", ["mixed"], ["positive", "negative"]),
        helper.make_node("Conv", ["positive", "w"], ["features"], name="conv", pads=[1] * 4),
    ]
    graph = helper.make_graph(
        nodes,
        "network",
        [port("a"), port("b")],
        [port("features"), port("negative")],
        [numpy_helper.from_array(weights, "w")],
    )
    opsets = {"": 11, "horizon.blend": 1, "horizon.splitsign": 1}
    return helper.make_model(graph, opset_imports=[helper.make_opsetid(*o) for o in opsets.items()])


if __name__ == "__main__":
    onnx.save(make_model(), "network.onnx")
