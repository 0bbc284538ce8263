"""Steps for a tensor of any shape. A step takes the draft and a value, and returns a value."""

import math

import numpy as np

from tests.random_graphs.draft import Rejected

END = 2**63 - 1


def grow(g, x, steps, count):
    """Applies `count` of the steps, and keeps the values near 1 so that errors stay comparable."""
    for _ in range(count):
        if x.rank == 0:
            x = g.reshape(x, 1)
        try:
            y = g.pick(*steps)(g, x)
        except Rejected:
            continue
        largest = float(np.abs(y.data).max())
        if not 1e-2 < largest < 1e3:
            continue
        g.seen.append(x)
        x = g.leak(g.Mul(y, 3 / largest) if largest > 12 else y, 0.08)
    return x


def broadcast_shape(g, shape):
    kept = g.pick([], [-1], [-1], [1], [1], [g.random.randrange(4)], range(len(shape)))
    dims = [size if i in kept or i - len(shape) in kept else 1 for i, size in enumerate(shape)]
    dims = dims[g.pick(0, 0, 1, max(len(dims) - 1, 0), len(dims)) :]
    return g.usually(dims, [1] * (len(shape) + 1), [g.pick(2, 3) if d == 1 else d for d in dims])


def operand(g, x):
    """Something that broadcasts against `x`."""
    earlier = [v for v in g.seen if v.shape == x.shape]
    if earlier and g.chance(0.5):
        return g.pick(*earlier)
    shape = broadcast_shape(g, x.shape)
    return g.input(g.dims_like(shape)) if g.chance(0.35) else g.normal(*shape)


def activation(g, x):
    return g.pick(
        lambda: g.Relu(x),
        lambda: g.Relu(x),
        lambda: g.Clip(x, g.pick(0.0, -0.5, None, 1.5), g.pick(6.0, 0.75, None)),
        lambda: g.LeakyRelu(x, alpha=g.pick(0.1, -0.5, 2.0)),
        lambda: g.HardSigmoid(x, alpha=g.pick(0.2, 1 / 6, -0.3), beta=g.pick(0.5, 0.3)),
        lambda: g.add(g.pick("Sigmoid", "Tanh", "HardSwish", "Elu", "Softplus", "Erf"), [x])[0],
        lambda: g.add(g.pick("Abs", "Neg", "Softsign", "Selu", "Sin", "Identity"), [x])[0],
        lambda: g.Gelu(x, approximate=g.pick("none", "tanh")),
        lambda: g.PRelu(x, g.normal(*broadcast_shape(g, x.shape))),
        lambda: gated(g, x),
        lambda: gated(g, x),
    )()


def number(g, x, right):
    """A constant of a formula, or a near miss in value or shape."""
    shape = g.usually([], [1], [1] * (x.rank + 1), x.shape[-1:]) if g.chance(0.5) else []
    return np.full(shape, g.usually(right, right * 1.02, -right, right), g.dtype)


def gated(g, x):
    """GELU, SiLU and HardSwish as exporters spell them."""
    inner = g.usually(x, g.Neg(x))
    kind = g.pick("erf", "tanh", "sigmoid", "hard")
    if kind == "sigmoid":
        gate = g.Sigmoid(g.Mul(inner, number(g, x, 1.702)) if g.chance(0.4) else inner)
        return g.commuted("Mul", x, g.leak(gate))
    if kind == "hard":
        gate = g.HardSigmoid(inner, alpha=g.usually(1 / 6, 0.2), beta=g.usually(0.5, 0.4))
        return g.commuted("Mul", x, g.leak(gate))
    if kind == "erf":
        curve = g.Erf(g.Div(inner, number(g, x, math.sqrt(2))))
    else:
        cube = g.Pow(x, g.usually(3.0, 2.0)) if g.chance(0.5) else g.Mul(x, g.Mul(x, x))
        total = g.commuted("Add", inner, g.commuted("Mul", cube, number(g, x, 0.044715)))
        curve = g.Tanh(g.commuted("Mul", total, number(g, x, math.sqrt(2 / math.pi))))
    gate = g.leak(g.commuted("Add", curve, number(g, x, 1.0)))
    a, b, c = g.shuffled([x, gate, number(g, x, 0.5)])
    return g.commuted("Mul", g.leak(g.Mul(a, b)), c)


def arithmetic(g, x):
    op = g.pick("Add", "Add", "Mul", "Mul", "Sub", "Div", "Max", "Min", "Sum", "Mean")
    if op == "Div":
        return g.Div(x, g.positive(*broadcast_shape(g, x.shape)))
    return g.commuted(op, x, g.usually(operand(g, x), x) if op != "Sub" else operand(g, x))


def neutral(g, x):
    op, fill = g.pick(("Add", 0), ("Sub", 0), ("Mul", 1), ("Div", 1), ("Pow", 1))
    constant = np.full(broadcast_shape(g, x.shape), fill, g.dtype)
    return (
        g.commuted(op, x, constant) if op in ("Add", "Sub", "Mul") else g.add(op, [x, constant])[0]
    )


def choice(g, x):
    condition = g.input(g.dims_like(broadcast_shape(g, x.shape)), np.bool_)
    return g.Where(condition, *g.shuffled([x, operand(g, x)]))


def casts(g, x):
    if g.chance(0.5):
        return g.cast(g.cast(x, g.pick(np.float64, np.float32)), g.dtype)
    # Rounding is a step function, so it gets an exact input.
    other = g.cast(g.input(g.dims_like(x.shape[-1:])), g.pick(np.int32, np.int8, np.bool_))
    return g.Add(x, g.cast(g.cast(other, g.pick(np.int64, np.bool_, np.float32)), g.dtype))


def transpose(g, x):
    return g.usually(g.Transpose(x, perm=g.shuffled(range(x.rank))), g.Transpose(x))


def view(g, x):
    axis = g.random.randrange(x.rank)
    factor = g.pick(*(f for f in (1, 2, 3, 4) if x.shape[axis] % f == 0))
    sizes = [g.pick(g.size(x, i), g.size(x, i), x.shape[i]) for i in range(x.rank)]
    head = [g.pick(0, size) for size in sizes[:axis]]
    units = [i for i, size in enumerate(x.shape) if size == 1]
    return g.pick(
        lambda: g.Flatten(x, axis=axis),
        lambda: g.along("Unsqueeze", x, [g.axis(x)]),
        lambda: g.along("Squeeze", x, [g.pick(*units or [0])]),
        lambda: g.reshape(x, *head, -1),
        lambda: g.reshape(x, *head, -1, *sizes[axis + 2 :]),
        lambda: g.reshape(x, *head, *g.shuffled([factor, -1]), *sizes[axis + 1 :]),
        lambda: g.reshape(x, *head, g.Div(g.size(x, axis), [factor]), factor, *sizes[axis + 1 :]),
        lambda: g.reshape(x, *g.shuffled(sizes)),
        lambda: g.Reshape(activation(g, g.reshape(x, *head, -1)), g.Shape(x)),
    )()


def length(g, x):
    """An integer that follows from the sizes, and whose sign may depend on them."""
    size = g.size(x, g.axis(x))
    for _ in range(g.pick(0, 1, 1, 2, 3)):
        op = g.pick("Add", "Sub", "Sub", "Mul", "Div", "Mod", "Min", "Max", "Neg", "Abs")
        if op in ("Neg", "Abs"):
            size = g.add(op, [size])[0]
        elif op in ("Div", "Mod"):
            size = g.add(op, [size, [g.pick(2, 3, -2)]])[0]
        else:
            size = g.commuted(op, size, g.pick([g.pick(1, 2, 3, -1)], g.size(x, g.axis(x))))
    return size


def cut(g, x):
    if g.chance(0.4):
        start, end = g.pick(
            (length(g, x), [END]), ([0], length(g, x)), (length(g, x), length(g, x))
        )
        # Going backwards, ONNX Runtime takes END for the beginning, against the specification.
        step = g.usually(1, 2, 2 if end == [END] else -1)
        return g.Slice(x, start, end, [g.axis(x)], [step])
    axes = g.some_axes(x)
    ranges = [
        (0, END, 1),
        (1, END, 1),
        (0, -1, 1),
        (0, END, 2),
        (-1, -END, -1),
        (-3, 5, 1),
        (0, 4, 1),
    ]
    starts, ends, steps = map(list, zip(*(g.pick(*ranges) for _ in axes), strict=True))
    return g.Slice(x, starts, ends, g.usually(axes, None), steps)


def measure(g, x):
    """Makes what the compiler believes about sizes visible."""
    g.leak(g.pick(g.Shape(x), length(g, x)), 1)
    if g.chance(0.5):
        return x
    count = g.along("Squeeze", g.size(x, -1), [0])
    return g.Add(x, g.Mul(g.cast(g.Range(0, count, 1), g.dtype), 0.125))


def pad(g, x):
    axes = g.some_axes(x) if g.opset >= 18 and g.chance(0.5) else None
    mode = g.pick("constant", "constant", "edge", "reflect")
    amounts = (0, 0, 0, 1, 2, -1) if mode == "constant" else (0, 0, 1)
    pads = [g.pick(*amounts) for _ in range(2 * len(axes or x.shape))]
    return g.Pad(x, pads, g.pick(None, 0.0, 0.5), *([axes] if axes else []), mode=mode)


def concat(g, x):
    axis = g.pick(g.axis(x), 1 % x.rank)
    dims = g.dims_like(x.shape)
    dims[axis] = g.pick(0, 1, 3, g.free("extra", 2))
    others = [g.pick(x, activation(g, x), g.input(dims)) for _ in range(g.pick(0, 1, 1, 2))]
    return g.Concat(*g.shuffled([x, *others]), axis=axis)


def split(g, x):
    axis = g.pick(g.axis(x), 1 % x.rank)
    size = x.shape[axis]
    a, b = g.split(x, g.shuffled([size // 2, size - size // 2]), axis)
    return g.pick(lambda: b, lambda: g.Mul(a, b), lambda: g.Concat(g.Relu(b), a, axis=axis))()


def repeat(g, x):
    if g.chance(0.4):
        return g.Tile(x, [g.usually(1, 2) for _ in x.shape])
    return g.Expand(x, g.pick(g.Shape(x), [1], [2] + [1] * x.rank, g.Shape(g.pick(x, *g.seen))))


def gather(g, x):
    return g.Gather(x, g.pick(0, -1, [0], [-1, 0], [[0, 1], [1, 0]]), axis=g.axis(x))


def select(g, x):
    """Makes a size that depends on the data."""
    axis = g.axis(x)
    keep = g.input(g.dims_like([x.shape[axis]]), np.bool_)
    return g.Compress(x, keep, axis=axis)


def reduce(g, x):
    op = g.pick("ReduceMean", "ReduceSum", "ReduceMax", "ReduceMin", "ReduceL2")
    y = g.along(op, x, g.some_axes(x), keepdims=g.pick(0, 1, 1))
    return g.commuted("Add", x, y) if y.rank == x.rank and g.chance(0.5) else y


def softmax(g, x):
    return g.add(g.pick("Softmax", "LogSoftmax"), [x], axis=g.axis(x))[0]


def anything(g, x):
    return g.pick(*GENERAL)(g, x)


ELEMENTWISE = [activation, activation, arithmetic, arithmetic, arithmetic, neutral, choice, casts]
MOVEMENT = [transpose, view, view, cut, measure, pad, concat, split, repeat, gather, select]
GENERAL = [*ELEMENTWISE, *MOVEMENT, reduce, softmax]
