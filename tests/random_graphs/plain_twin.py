"""A model rewritten so that ONNX Runtime evaluates it plainly, with or without noise.

The twin rounds every float16 result, which ONNX Runtime skips, and keeps every NaN. By its input
`noise`, it also moves each input, weight and result by a small share of itself. How far an
output element then moves is what the values that reach it allow it to be off. Zeros, counts and
other short binary fractions do not move, so what is exact has to stay exact.
"""

import copy
import itertools

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16

# The share by which a value moves, and the largest multiple of 1/8 that counts as exact.
NOISE = {FLOAT: 3e-5, HALF: 4e-3}
LARGEST_EXACT = {
    FLOAT: 2048,
    HALF: 128,
}  # Below this, a rounding that may be skipped is no longer a share of the value.
SMALLEST_NORMAL = {FLOAT: 0.0, HALF: 2.0**-14}

# The input `noise` holds this many numbers in [-1, 1]. A prime shares no period with a shape.
NOISE_LENGTH = 10007

NORMS = {"BatchNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization"}
CURVES = {"Sigmoid", "Tanh", "Erf", "Gelu", "Softplus", "Elu", "Selu", "HardSigmoid", "HardSwish"}
# Their results are never exact, and are good only to a share of this much, however small they are.
APPROXIMATE = dict.fromkeys([*NORMS, *CURVES, "Sin", "Log", "LogSoftmax"], 1.0)
APPROXIMATE |= dict.fromkeys(["Softmax", "Attention"], 1e-30)
# ONNX Runtime's kernels for these may turn a NaN into a number.
LOSES_NAN = {*CURVES, "Relu", "Clip", "Max", "Min", "ReduceMax", "ReduceMin", "MaxPool"}
LOSES_NAN |= {"GlobalMaxPool", "Softmax", "LogSoftmax", "Attention"}


def graphs_in(graph):
    yield graph
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from graphs_in(attribute.g)


class Twin:
    def __init__(self, model):
        self.model = onnx.shape_inference.infer_shapes(model)
        self.numbers = itertools.count()
        self.nodes = []
        graphs = list(graphs_in(self.model.graph))
        infos = [i for g in graphs for i in (*g.input, *g.value_info, *g.output)]
        self.types = {info.name: info.type.tensor_type.elem_type for info in infos}
        self.types |= {tensor.name: tensor.data_type for tensor in model.graph.initializer}
        top = self.model.graph
        self.output_types = [self.types[output.name] for output in top.output]
        for info in infos:
            if info.type.tensor_type.elem_type == HALF:
                info.type.tensor_type.elem_type = FLOAT
        for tensor in top.initializer:
            if tensor.data_type == HALF:
                wide = numpy_helper.to_array(tensor).astype(np.float32)
                tensor.CopyFrom(numpy_helper.from_array(wide, tensor.name))
        given = [v.name for v in (*top.input, *top.initializer) if self.types[v.name] in NOISE]
        self.moved = {name: self.move(name, self.types[name]) for name in given}
        self.rewrite(top)
        top.input.append(helper.make_tensor_value_info("noise", FLOAT, [NOISE_LENGTH]))

    def op(self, op, *operands, **attributes):
        """An operand is a name, a float or a list of integers."""
        names = [
            x if isinstance(x, str) else self.op("Constant", value=constant(x)) for x in operands
        ]
        result = f"twin{next(self.numbers)}"
        self.nodes.append(helper.make_node(op, names, [result], **attributes))
        return result

    def noise_like(self, x):
        op, first = self.op, [next(self.numbers) * 61 % NOISE_LENGTH]
        shape = op("Shape", x)
        # A 0 would mean something else to Reshape, and a 1 broadcasts to it.
        shape = op("Where", op("Equal", shape, [0]), [1], shape)
        size = op("ReduceProd", op("Concat", shape, [1], axis=0))
        repeated = op("Tile", "noise", op("Add", op("Div", size, [NOISE_LENGTH]), [2]))
        return op("Reshape", op("Slice", repeated, first, op("Add", first, size)), shape)

    def move(self, x, dtype, floor=0.0):
        op = self.op
        share = op("Mul", self.noise_like(x), NOISE[dtype])
        moved = op("Mul", x, op("Add", share, 1))
        if least := max(floor, SMALLEST_NORMAL[dtype]):
            moved = op("Add", moved, op("Mul", share, op("Where", op("Less", x, 0), -least, least)))
        if floor:
            return moved
        eighths = op("Mul", x, 8)
        is_short = op("Equal", op("Floor", eighths), eighths)
        is_small = op("Less", op("Abs", x), LARGEST_EXACT[dtype])
        return op("Where", op("And", is_short, is_small), x, moved)

    def keep_nan(self, node, inputs, result):
        """An element reads a NaN if it matters which number stands in for that."""
        op = self.op
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}

        def with_nan_as(number):
            filled = [
                op("Where", op("IsNaN", x), number, x) if self.types.get(name) in NOISE else x
                for name, x in zip(node.input, inputs, strict=True)
            ]
            return op(node.op_type, *filled, **attributes)

        return op("Where", op("Equal", with_nan_as(1e30), with_nan_as(-1e30)), result, np.nan)

    def rewrite(self, graph):
        del graph.value_info[:]
        for node in graph.node:
            self.add(node)
        del graph.node[:]
        graph.node.extend(self.nodes)

    def add(self, node):
        raw = copy.deepcopy(node)
        for attribute in raw.attribute:
            if attribute.name == "to" and attribute.i == HALF:
                attribute.i = FLOAT
            if attribute.HasField("g"):
                outer, self.nodes = self.nodes, []
                self.rewrite(attribute.g)
                self.nodes = outer
        raw.input[:] = [self.moved.get(name, name) for name in node.input]
        if node.op_type == "InstanceNormalization":
            # ONNX Runtime scales before it centres, which loses the digits of a large mean.
            raw.input[0] = self.op("Sub", raw.input[0], self.op("GlobalAveragePool", raw.input[0]))
        raw.output[:] = [f"{name}_raw" for name in node.output]
        self.nodes.append(raw)
        for name, y in zip(node.output, raw.output, strict=True):
            if (dtype := self.types.get(name)) in NOISE:
                if node.op_type in LOSES_NAN:
                    y = self.keep_nan(node, raw.input, y)
                y = self.move(y, dtype, APPROXIMATE.get(node.op_type, 0.0))
                if dtype == HALF:
                    y = self.op("Cast", self.op("Cast", y, to=HALF), to=FLOAT)
            self.nodes.append(helper.make_node("Identity", [y], [name]))


def constant(x):
    return numpy_helper.from_array(np.array(x, np.int64 if isinstance(x, list) else np.float32))
