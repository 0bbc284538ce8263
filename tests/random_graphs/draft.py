"""A graph under construction. Each node runs as it is added, so shapes are known and valid."""

import copy
import random
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.onnx_helpers import IR_VERSION, run_onnxruntime

# The opset from which an operator takes its axes as an input.
AXES_INPUT_SINCE = {"Squeeze": 13, "Unsqueeze": 13, "ReduceSum": 13}
MAX_ELEMENTS = 1 << 20


class Rejected(Exception):
    """The node is not valid here."""


@dataclass(eq=False)
class Value:
    name: str
    data: np.ndarray

    @property
    def shape(self):
        return list(self.data.shape)

    @property
    def rank(self):
        return self.data.ndim


def describe(name, dtype, dims=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), dims)


def names_read(node):
    """With those that its subgraphs read."""
    names = set(node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            names |= names_read(inner)
    return names


def prune(graph):
    """Removes what no output depends on."""
    needed = {output.name for output in graph.output}
    for i in reversed(range(len(graph.node))):
        if needed.intersection(graph.node[i].output):
            needed |= names_read(graph.node[i])
        else:
            del graph.node[i]
    for entries in (graph.input, graph.initializer):
        for i in reversed(range(len(entries))):
            if entries[i].name not in needed:
                del entries[i]


class Draft:
    """`g.Add(x, y)` adds a node. An operand is a Value, an array, a float or a list of ints."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.numbers = np.random.default_rng(seed)
        self.opset = self.pick(11, 13, 14, 17, 18, 19, 20, 21, 22, 23)
        self.dtype = np.dtype(np.float16 if self.chance(0.06) else np.float32)
        self.has_free_dims = self.chance(0.55)
        self.sizes = {}  # of the free dims, while the graph is built
        self.names = iter(range(1 << 30))
        self.nodes, self.constants, self.inputs, self.outputs = [], [], [], []
        self.feeds = {}
        self.read = []  # by the nodes so far
        self.seen = []  # floats that later nodes may read again

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def usually(self, right, *near_misses):
        return self.pick(*near_misses) if self.chance(0.12) else right

    def shuffled(self, items):
        return self.random.sample(list(items), len(items))

    def axis(self, x):
        return self.random.randrange(-x.rank, x.rank)

    def some_axes(self, x):
        axes = self.shuffled(range(x.rank))[: self.pick(1, 1, 2, 3)]
        return [axis - self.pick(0, x.rank) for axis in axes]

    def free(self, name, size):
        """A dim for `input`, which may be free."""
        if not self.has_free_dims or self.chance(0.2):
            return size
        self.sizes.setdefault(name, size)
        return name

    def dims_like(self, shape):
        names = {size: name for name, size in self.sizes.items()}
        return [self.usually(names.get(size, size), size) for size in shape]

    def normal(self, *shape, scale=1.0):
        return np.asarray(self.numbers.standard_normal(shape) * scale, self.dtype)

    def positive(self, *shape):
        return np.asarray(self.numbers.uniform(0.5, 1.5, shape), self.dtype)

    def fresh(self, prefix):
        return f"{prefix}{next(self.names)}"

    def input(self, dims, dtype=None):
        dtype = np.dtype(dtype or self.dtype)
        name = self.fresh("x")
        self.feeds[name] = sample(self.numbers, [self.sizes.get(d, d) for d in dims], dtype)
        self.inputs.append(describe(name, dtype, dims))
        return Value(name, self.feeds[name])

    def value(self, operand):
        if operand is None or isinstance(operand, Value):
            return operand
        if not isinstance(operand, np.ndarray):
            operand = np.array(operand, self.dtype if isinstance(operand, float) else np.int64)
        self.constants.append(numpy_helper.from_array(operand, self.fresh("c")))
        return Value(self.constants[-1].name, operand)

    def weights(self, array):
        """Now and then they are only known in the run."""
        if self.chance(0.93):
            return array
        return self.Add(self.Mul(self.Tanh(self.input([])), 0.01), array)

    def __getattr__(self, op):
        if not op[0].isupper():
            raise AttributeError(op)
        return lambda *operands, **attributes: self.add(op, operands, **attributes)[0]

    def add(self, op, operands, count=1, captures=(), **attributes):
        values = [self.value(operand) for operand in operands]
        names = [self.fresh("v") for _ in range(count)]
        node = helper.make_node(op, [v.name if v else "" for v in values], names, **attributes)
        feeds = {v.name: v.data for v in (*values, *captures) if v}
        inputs = [describe(name, data.dtype, data.shape) for name, data in feeds.items()]
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        try:
            arrays = run_onnxruntime(
                self.model_of(helper.make_graph([node], op, inputs, outputs)), feeds
            )
        except Exception as error:
            raise Rejected(str(error)) from error
        if not all(0 < array.size <= MAX_ELEMENTS for array in arrays):
            raise Rejected("the result is empty or huge")
        self.nodes.append(node)
        self.read += [v for v in (*values, *captures) if v]
        return [Value(*pair) for pair in zip(names, arrays, strict=True)]

    def commuted(self, op, a, b):
        return self.add(op, self.shuffled([a, b]))[0]

    def along(self, op, x, axes, **attributes):
        if self.opset >= AXES_INPUT_SINCE.get(op, 18):
            return self.add(op, [x, axes], **attributes)[0]
        return self.add(op, [x], axes=axes, **attributes)[0]

    def split(self, x, sizes, axis):
        if self.opset >= 13:
            return self.add("Split", [x, sizes], len(sizes), axis=axis)
        return self.add("Split", [x], len(sizes), axis=axis, split=sizes)

    def cast(self, x, dtype):
        return self.Cast(x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def size(self, x, axis):
        """As a vector of one element, in each of the exporters' spellings."""
        axis %= x.rank
        if self.opset >= 15 and self.chance(0.4):
            return self.Shape(x, start=axis, end=axis + 1)
        if self.chance(0.5):
            return self.Slice(self.Shape(x), [axis], [axis + 1])
        return self.along("Unsqueeze", self.Gather(self.Shape(x), axis), [0])

    def reshape(self, x, *sizes):
        if not any(isinstance(size, Value) for size in sizes):
            return self.Reshape(x, list(sizes))
        parts = [size if isinstance(size, Value) else [size] for size in sizes]
        return self.Reshape(x, self.Concat(*parts, axis=0))

    def leak(self, x, probability=0.04):
        """Now and then gives `x` a second reader, which a fusion has to respect."""
        if self.chance(probability) and x not in self.outputs:
            self.outputs.append(x)
        return x

    def subgraph(self):
        inner = copy.copy(self)
        inner.nodes, inner.outputs, inner.read, inner.seen = [], [], [], list(self.seen)
        return inner

    def model_of(self, graph):
        imports = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION)

    def finish(self) -> onnx.ModelProto:
        outputs = [describe(value.name, value.data.dtype) for value in self.outputs]
        graph = helper.make_graph(self.nodes, "random", self.inputs, outputs, self.constants)
        prune(graph)
        return self.model_of(graph)


def sample(numbers, shape, dtype):
    normal = numbers.standard_normal(shape)
    return np.asarray(normal > -0.6 if dtype == np.bool_ else normal).astype(dtype)
