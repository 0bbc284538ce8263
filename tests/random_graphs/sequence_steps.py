"""Near misses of the passes for norms, matrix products and attention."""

import numpy as np

from tests.random_graphs import general_steps as general
from tests.random_graphs.draft import Rejected


def norm(g, x):
    if g.chance(0.4):
        x = g.leak(
            g.commuted("Add", x, g.usually(g.input(g.dims_like(x.shape)), general.operand(g, x)))
        )
    axes = g.usually([-1], [-2, -1], [x.rank - 1], g.some_axes(x))
    columns = x.shape[-len(axes) :]
    # A large epsilon keeps a row of nearly equal values well conditioned.
    epsilon = g.pick(1e-2, 0.25)
    if g.opset >= 23 and g.chance(0.5):
        y = g.RMSNormalization(x, g.weights(g.normal(*columns)), axis=-len(axes), epsilon=epsilon)
    elif g.opset >= 17 and g.chance(0.3):
        bias = [g.normal(*columns)] if g.chance(0.6) else []
        y = g.LayerNormalization(
            x, g.weights(g.normal(*columns)), *bias, axis=-len(axes), epsilon=epsilon
        )
    else:
        y = decomposed_norm(g, x, axes, epsilon)
    for op in g.pick(["Mul", "Add"], ["Mul", "Add"], ["Mul"], ["Add", "Mul"], []):
        shape = g.usually(columns, general.broadcast_shape(g, y.shape))
        y = g.commuted(op, g.leak(y), g.weights(g.normal(*shape)))
    return y


def decomposed_norm(g, x, axes, epsilon):
    def mean(value):
        return g.leak(
            g.along(
                "ReduceMean", value, g.usually(axes, g.some_axes(x)), keepdims=g.usually(1, 1, 0)
            )
        )

    centred = g.leak(g.Sub(x, mean(x))) if g.chance(0.6) else x
    base = g.usually(centred, x)
    square = g.Pow(base, g.usually(2.0, 4.0)) if g.chance(0.6) else g.Mul(base, base)
    variance = g.commuted("Add", mean(square), np.asarray(abs(general.number(g, x, epsilon))))
    return g.pick(
        lambda: g.Div(centred, g.Sqrt(variance)),
        lambda: g.commuted("Mul", centred, g.Reciprocal(g.Sqrt(variance))),
        lambda: g.commuted("Mul", centred, g.Div(g.usually(1.0, 2.0), g.Sqrt(variance))),
        lambda: g.commuted("Mul", centred, g.Pow(variance, g.usually(-0.5, 0.5, -1.0))),
    )()


def scale(g, x):
    factor = general.number(g, x, g.pick(0.5, 2.0, 0.35))
    return g.leak(g.Div(x, factor) if g.chance(0.4) else g.commuted("Mul", x, factor))


def project(g, x, columns):
    inner = x.shape[-1]
    if g.chance(0.2):
        weights = g.Transpose(g.weights(g.normal(columns, inner, scale=inner**-0.5)))
    else:
        weights = g.weights(g.normal(inner, columns, scale=inner**-0.5))
    y = g.leak(g.MatMul(x, weights), 0.02)
    return g.commuted("Add", y, g.normal(columns)) if g.chance(0.6) else y


def gemm(g, x):
    flat = x if x.rank == 2 else g.reshape(x, -1, x.shape[-1])
    flips_a, flips_b, columns = g.usually(0, 1), g.pick(0, 1), g.pick(1, 5, 16, 33)
    rows, inner = flat.shape[::-1] if flips_a else flat.shape
    weights = g.normal(*([columns, inner] if flips_b else [inner, columns]), scale=inner**-0.5)
    addend = g.pick([columns], [columns], [], [1, columns], [rows, 1], [rows, columns], None)
    y = g.Gemm(
        flat,
        g.weights(weights),
        *([] if addend is None else [g.weights(g.normal(*addend))]),
        transA=flips_a,
        transB=flips_b,
        alpha=g.pick(1.0, 1.0, -0.5),
        beta=g.pick(1.0, 1.0, 0.0, 2.0),
    )
    return g.reshape(y, *(g.size(x, i) for i in range(x.rank - 1)), g.usually(columns, -1))


def linear(g, x):
    source = scale(g, x) if g.chance(0.2) else x
    g.seen.append(x)
    y = g.pick(
        lambda: project(g, source, g.pick(x.shape[-1], x.shape[-1], 1, 7, 16, 40)),
        lambda: project(g, source, x.shape[-1]),
        lambda: gemm(g, source),
        lambda: g.MatMul(source, g.normal(*g.pick([x.shape[-1]], [2, x.shape[-1], 3]))),
        lambda: g.MatMul(source, swap_last_axes(g, g.Tanh(x))),
    )()
    steps = [scale, general.arithmetic, general.arithmetic, general.activation, general.view]
    return general.grow(g, y, steps, g.pick(0, 1, 2, 3))


def swap_last_axes(g, x):
    if x.rank < 2:
        raise Rejected("this is no matrix")
    return g.Transpose(x, perm=[*range(x.rank - 2), x.rank - 1, x.rank - 2])


def project_heads(g, x, heads, shared_heads, depth):
    """Queries, keys and values as [batch, head, position, depth]."""
    leading = g.pick([0, 0], [g.size(x, 0), g.size(x, 1)])
    counts = [heads, shared_heads, shared_heads]
    style = g.pick("apart", "apart", "cross", "split", "slice", "stack")
    if style == "stack" and heads == shared_heads:
        is_stacked = g.usually(True, False)
        sizes = [3, heads, depth] if is_stacked else [heads, 3, depth]
        stack = g.reshape(project(g, x, 3 * heads * depth), *leading, *sizes)
        stack = g.Transpose(stack, perm=[2, 0, 3, 1, 4] if is_stacked else [3, 0, 2, 1, 4])
        if g.chance(0.5):
            return [g.Gather(stack, i - g.pick(0, 3), axis=0) for i in g.shuffled(range(3))]
        return [g.along("Squeeze", part, [0]) for part in g.split(stack, [1, 1, 1], 0)]
    widths = [count * depth for count in counts]
    if style in ("split", "slice"):
        gap = g.usually(0, 1, depth)
        whole = project(g, x, gap + sum(widths))
        ends = np.cumsum([gap, *widths]).tolist()
        if style == "split":
            parts = g.split(whole, [gap] * (gap > 0) + widths, g.pick(2, -1))[-3:]
        else:
            parts = [g.Slice(whole, [ends[i]], [ends[i + 1]], [-1]) for i in range(3)]
    elif style == "cross":
        memory = g.input([*g.dims_like([g.usually(x.shape[0], 1)]), g.free("memory", 9), 6])
        parts = [
            project(g, source, w) for source, w in zip((x, memory, memory), widths, strict=True)
        ]
        leading = [0, 0]
    else:
        parts = [project(g, x, width) for width in widths]
    parts = [
        g.leak(g.reshape(p, *leading, n, depth), 0.02) for p, n in zip(parts, counts, strict=True)
    ]
    return [g.Transpose(part, perm=[0, 2, 1, 3]) for part in parts]


def with_cache(g, x, past):
    batch, heads, _, depth = x.shape
    return g.leak(g.Concat(g.input([*g.dims_like([batch]), heads, past, depth]), x, axis=2), 0.7)


def repeat_heads(g, x, group):
    axis = g.usually(2, 1)
    factors = [group if i == axis else 1 for i in range(5)]
    repeated = g.add(g.pick("Expand", "Tile"), [g.along("Unsqueeze", x, [axis]), factors])[0]
    return g.reshape(repeated, g.size(x, 0), x.shape[1] * group, g.size(x, 2), x.shape[3])


def mask(g, scores):
    shape = [size if g.chance(0.55) else 1 for size in scores.shape[:-1]]
    shape = [*shape, g.usually(scores.shape[-1], 1)][g.pick(0, 0, 1, 2) :]
    dims = g.dims_like([g.usually(1, 2) if size == 1 else size for size in shape])
    if g.chance(0.3):
        return g.commuted("Add", scores, g.pick(g.input(dims), g.normal(*shape)))
    if g.chance(0.3):
        rows, columns = (g.Range(0, g.Gather(g.Shape(scores), axis), 1) for axis in (-2, -1))
        keep = g.Less(columns, g.along("Unsqueeze", g.Add(rows, 1), [1]))
        # ONNX Runtime keeps float32 between half-float nodes, so it misses their overflows.
        lowest = float(np.finfo(g.dtype).min) / (8 if g.dtype == np.float16 else 1)
        hidden = g.pick(-np.inf, -1e4, lowest)
    else:
        # A whole row may be hidden, and then a huge addend would round its scores.
        keep, hidden = g.input(dims, np.bool_), g.pick(-20.0, -3.0)
    return g.pick(
        lambda: g.Where(keep, scores, hidden),
        lambda: g.Where(g.Not(keep), hidden, scores),
        lambda: g.commuted("Add", scores, g.Where(keep, 0.0, hidden)),
    )()


def attend(g, q, k, v):
    q, k, v = (scale(g, operand) if g.chance(0.2) else operand for operand in (q, k, v))
    scores = g.leak(g.MatMul(q, swap_last_axes(g, k)))
    for _ in range(g.pick(0, 1, 2, 2, 3)):
        scores = g.leak(g.pick(scale, mask, mask)(g, scores))
    weights = g.leak(g.Softmax(scores, axis=g.usually(-1, -2, scores.rank - 1)))
    if g.chance(0.15):
        weights = g.Where(g.IsNaN(weights), g.usually(0.0, 1.0), weights)
    return g.leak(g.MatMul(weights, v))


def attention(g, x):
    if x.rank != 3:
        return loose_attention(g, x)
    shared_heads, group, depth = g.pick(1, 2, 3), g.pick(1, 1, 1, 2, 3), g.pick(1, 4, 8, 13, 32)
    heads = g.usually(shared_heads * group, 1)
    q, k, v = project_heads(g, x, heads, shared_heads, depth)
    if g.chance(0.3):
        past = g.free("past", 4)
        k, v = with_cache(g, k, past), with_cache(g, v, past)
    if g.opset >= 23 and g.chance(0.7):
        y = attention_node(g, q, k, v)
    else:
        y = attend_by_heads(g, x, q, k, v, group)
    y = g.Transpose(y, perm=g.usually([0, 2, 1, 3], g.shuffled(range(4))))
    return g.reshape(y, 0, 0, y.shape[2] * y.shape[3])


def attention_node(g, q, k, v):
    masks = [g.input(g.dims_like([q.shape[2], k.shape[2]]))] if g.chance(0.5) else []
    return g.Attention(q, k, v, *masks, is_causal=g.pick(0, 1), scale=g.pick(0.3, 1.0))


def attend_by_heads(g, x, q, k, v, group):
    _, shared_heads, _, depth = k.shape
    if group > 1 and (shared_heads > 1 or g.chance(0.7)):
        k, v = repeat_heads(g, k, group), repeat_heads(g, v, group)
    if g.chance(0.2):
        y = attend(g, *(g.reshape(t, -1, g.size(t, 2), depth) for t in (q, k, v)))
        return g.reshape(y, g.size(x, 0), -1, g.size(y, 1), depth)
    return attend(g, q, k, v)


def loose_attention(g, x):
    """Operands of any rank, which broadcast and come through any Transpose."""
    if x.rank < 2:
        raise Rejected("this is no matrix")

    def operand(*matrix):
        dims = g.dims_like([g.usually(size, 1, 1, 2) for size in x.shape[:-2]]) + list(matrix)
        order = g.shuffled(range(x.rank))
        return g.Transpose(g.input([dims[i] for i in order]), perm=np.argsort(order).tolist())

    keys = g.free("keys", g.pick(1, 5, 19, 70))
    q = g.Mul(x, x.shape[-1] ** -0.5)
    return attend(g, q, operand(keys, x.shape[-1]), operand(keys, g.pick(1, 6, 16)))


SEQUENCE = [
    norm,
    norm,
    linear,
    linear,
    attention,
    attention,
    loose_attention,
    general.gated,
    general.anything,
]
