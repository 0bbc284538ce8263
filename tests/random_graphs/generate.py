"""A seed gives a model and the inputs of several runs."""

from dataclasses import dataclass

import numpy as np
import onnx
from onnx import helper

from tests.random_graphs import exact_steps as exact
from tests.random_graphs import general_steps as general
from tests.random_graphs import image_steps as image
from tests.random_graphs import sequence_steps as sequence
from tests.random_graphs import unusual_inputs as unusual
from tests.random_graphs.draft import Draft, Rejected, describe, sample

ALL_STEPS = [*image.IMAGE, *sequence.SEQUENCE]


@dataclass
class Case:
    model: onnx.ModelProto
    runs: list[dict[str, np.ndarray]]
    threads: int


def close_subgraph(inner, inputs, results):
    """The graph, and the outer values that it reads."""
    results = [inner.Identity(result) for result in results]
    own = {name for node in inner.nodes for name in node.output} | {v.name for v in inputs}
    graph = helper.make_graph(
        inner.nodes,
        inner.fresh("graph"),
        [describe(v.name, v.data.dtype, None if v.rank else []) for v in inputs],
        [describe(v.name, v.data.dtype) for v in results],
    )
    return graph, [value for value in inner.read if value.name not in own]


def branch(g, x):
    condition = g.pick(
        lambda: g.input([], np.bool_),
        lambda: g.Greater(g.ReduceMean(g.Abs(g.normal(300, 300)), keepdims=0), g.pick(0.0, 2.0)),
        lambda: g.Greater(general.length(g, x), [g.pick(1, 3)]),
    )()
    graphs, captures = {}, []
    for name in ("then_branch", "else_branch"):
        inner = g.subgraph()
        result = general.grow(inner, x, ALL_STEPS, g.pick(0, 1, 2))
        if result.rank != x.rank:
            raise Rejected("the branches differ in rank")
        graphs[name], read = close_subgraph(inner, [], [result])
        captures += read
    return g.If(condition, captures=captures, **graphs)


def loop(g, x):
    inner = g.subgraph()
    starts = [np.array(0), np.array(True), x.data, x.data]
    inputs = [type(x)(g.fresh("carried"), data) for data in starts]
    _, condition, a, b = inputs
    inner.seen.append(b)
    steps = [*general.ELEMENTWISE, general.concat, general.cut, general.transpose, sequence.linear]
    result = inner.Tanh(general.grow(inner, a, steps, g.pick(1, 2)))
    if result.rank != x.rank:
        raise Rejected("the carried value changes its rank")
    body, captures = close_subgraph(inner, inputs, [condition, result, a, inner.ReduceMax(b)])
    trips = g.pick(1, 2, 3)
    last, previous, history = g.add("Loop", [trips, np.array(True), x, x], 3, captures, body=body)
    g.leak(previous, 0.5)
    g.leak(history, 0.5)
    return last


def images(g):
    spatial = [g.free(name, g.pick(5, 8, 9, 14)) for name in "hwd"[: g.pick(1, 2, 2, 2, 2, 3)]]
    x = g.input([g.free("n", g.pick(1, 2)), g.pick(1, 3, 4, 8, 12, 19), *spatial])
    return general.grow(g, general.grow(g, x, [image.any_conv], 1), image.IMAGE, g.pick(2, 4, 6))


def large_images(g):
    """Sizes at which Winograd and strips are chosen."""
    step, channels, sizes = g.pick(
        (image.inverted_residual, (3, 8, 17), (47, 56, 61)),
        (image.inverted_residual, (3, 8, 17), (64, 67)),
        (image.residual_block, (16, 32, 40, 64), (7, 14, 23, 30)),
    )
    spatial = [g.free(name, g.pick(*sizes)) for name in "hw"]
    if g.chance(0.15):
        spatial = [g.free("w", g.pick(50, 301))]
    x = g.input([g.free("n", g.usually(1, 2)), g.pick(*channels), *spatial])
    return general.grow(g, x, [step], 1)


def sequences(g):
    x = g.input(
        [g.free("n", g.pick(1, 2, 2)), g.free("s", g.pick(1, 5, 7, 7, 37)), g.pick(6, 16, 24)]
    )
    return general.grow(g, x, sequence.SEQUENCE, g.pick(1, 2, 3))


def large_sequences(g):
    """Sizes at which the products are cut into blocks and shared between threads."""
    x = g.input([g.free("n", g.pick(1, 3)), g.free("s", g.pick(1, 65, 150, 290)), g.pick(130, 530)])
    return general.grow(g, x, [*sequence.SEQUENCE, general.anything], g.pick(1, 2, 3))


def any_tensor(g):
    return g.input(
        [g.free(name, g.pick(1, 2, 3, 4, 6, 17)) for name in "abcd"[: g.pick(1, 2, 3, 3, 4)]]
    )


def tensors(g):
    steps = g.pick(general.ELEMENTWISE, general.MOVEMENT, general.GENERAL, ALL_STEPS)
    return general.grow(g, any_tensor(g), steps, g.pick(3, 5, 8))


def control_flow(g):
    return general.grow(g, any_tensor(g), [branch, loop, general.anything], g.pick(2, 3, 4))


def counts(g):
    dims = g.pick([2, g.pick(1, 3, 16), 9, 14], [1, 32, 23, 23], [50, g.pick(9, 41, 100)])
    return g.pick(exact.count, exact.count, exact.mean)(g, g.input(dims))


def feeds_at(g, model, sizes):
    feeds = {}
    for info in model.graph.input:
        dims = info.type.tensor_type.shape.dim
        shape = [sizes[dim.dim_param] if dim.dim_param else dim.dim_value for dim in dims]
        feeds[info.name] = sample(g.numbers, shape, g.feeds[info.name].dtype)
    return feeds


def generate(seed):
    g = Draft(seed)
    family = g.pick(*[images, sequences, tensors] * 3, large_images, large_sequences, control_flow)
    y = family(g)
    g.leak(g.Identity(y), 1)
    if g.chance(0.3):
        y = counts(g)
        g.leak(g.Identity(y), 0.5)
        g.leak(exact.discontinuous(g, y if y.rank else g.reshape(y, 1)), 1)
    elif y.rank and g.chance(0.4):
        g.leak(exact.discontinuous(g, y), 1)
    model = g.finish()
    runs = [{info.name: g.feeds[info.name] for info in model.graph.input}]
    for _ in range(4 if g.sizes else 0):
        sizes = {name: g.pick(n, n, n, n + 1, n + 3, 2, 1, 1, 0) for name, n in g.sizes.items()}
        runs.append(feeds_at(g, model, sizes))
    # The first plan again, with other data.
    runs.append(feeds_at(g, model, g.sizes))
    for change in (unusual.with_no_data, unusual.sparse, unusual.whole_numbers):
        runs.append(unusual.feeds_like(g, runs[0], change))
    return Case(model, runs, threads=g.pick(1, 2))
