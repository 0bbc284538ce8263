"""Builds quantised ONNX graphs for tests, a node at a time."""

import subprocess
import tempfile

import numpy as np
from onnx import helper, numpy_helper

import openatc
from onnx_helpers import IR_VERSION
from openatc.backend import describe_value


def levels(dtype, *shape, seed=0):
    info = np.iinfo(dtype)
    random = np.random.default_rng([seed, *shape])
    return random.integers(info.min, info.max + 1, shape).astype(dtype)


class Graph:
    """A value is a name. An array in its place becomes an initializer, and None is left out."""

    def __init__(self):
        self.nodes, self.initializers, self.feeds = [], [], {}

    def input(self, value):
        name = f"x{len(self.feeds)}"
        self.feeds[name] = np.asarray(value)
        return name

    def name_of(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def op(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        names = [self.name_of(value) for value in inputs]
        self.nodes.append(helper.make_node(op, names, [name], name, **attributes))
        return name

    def quantize(self, x, scale, zero_point):
        return self.op("QuantizeLinear", x, np.float32(scale), zero_point)

    def dequantize(self, x, scale, zero_point=None, **attributes):
        return self.op("DequantizeLinear", x, np.float32(scale), zero_point, **attributes)

    def rounded(self, x, scale, zero_point):
        return self.dequantize(self.quantize(x, scale, zero_point), scale, zero_point)

    def model(self, *outputs, free_dims=False):
        graph = helper.make_graph(
            self.nodes,
            "quantized",
            [describe_value(name, value) for name, value in self.feeds.items()],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            self.initializers,
        )
        for info in graph.input if free_dims else ():
            for axis, dim in enumerate(info.type.tensor_type.shape.dim):
                if axis != 1:
                    dim.dim_param = f"axis_{axis}"
        imports = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)


def compile_and_run(model, feeds, threads=2):
    """The outputs, and the operators of the compiled model in their order."""
    with tempfile.TemporaryDirectory() as folder:
        path = openatc.compile(model, f"{folder}/model")
        text = subprocess.check_output(["omtool", "info", "--graph", path], text=True)
        outputs = openatc.Model(path, threads).run(feeds)
    statements = [line.split(" = ")[1] for line in text.splitlines() if " = " in line]
    return outputs, [line.split("(")[0] for line in statements if not line.startswith("const ")]
