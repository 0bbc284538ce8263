"""Steps whose results are exact on whole numbers, and readers that show the least error."""

import numpy as np

from tests.random_graphs import image_steps as image


def whole(g, *shape):
    low, high = g.pick((1, 1), (0, 1), (-2, 2))
    return g.numbers.integers(low, high, shape, endpoint=True).astype(g.dtype)


def count(g, x):
    """A sum with whole weights, and the arithmetic that turns it into a mean or a share."""
    if x.rank == 4:
        size, group = g.pick(1, 3, 3), image.pick_group(g, x)
        weights = whole(g, group * g.pick(1, 2, 16), x.shape[1] // group, size, size)
        y = g.Conv(x, weights, group=group, pads=[g.pick(0, size // 2)] * 4)
    else:
        y = g.MatMul(x, whole(g, x.shape[-1], g.pick(1, 2, 17)))
    for _ in range(g.pick(1, 1, 2)):
        op = g.pick("Div", "Div", "Sub", "Add", "Mul")
        y = g.add(op, [y, float(g.pick(3, 7, 9, 41, 100))])[0]
    return y


def mean(g, x):
    if x.rank == 4 and g.chance(0.5):
        return g.AveragePool(x, kernel_shape=[g.pick(1, 3), g.pick(3, 7)])
    return g.along("ReduceMean", x, g.some_axes(x))


def truncate(g, x):
    """A Cast to an integer is defined only within its range."""
    in_range = g.Where(g.Less(g.Abs(x), 1000.0), x, 0.0)
    return g.cast(g.cast(in_range, g.pick(np.int32, np.int64)), g.dtype)


def compare(g, x):
    other = g.pick(lambda: g.pick(0.0, 0.5, 1.0), lambda: g.along("ReduceMax", x, [g.axis(x)]))()
    holds = g.add(g.pick("Greater", "Less", "Equal"), [x, other])[0]
    return g.pick(lambda: g.cast(holds, g.dtype), lambda: g.Where(holds, x, 2.0))()


def discontinuous(g, x):
    denormal = float(np.finfo(g.dtype).smallest_normal) / 128
    return g.pick(
        lambda: g.add(g.pick("Floor", "Floor", "Ceil", "Round", "Sign"), [x])[0],
        lambda: truncate(g, x),
        lambda: compare(g, x),
        # Noise falls on Relu's 0 where a rounding may, but would jump over that of Abs.
        lambda: g.Log(g.Add(g.Relu(x), g.pick(denormal, 1e-3))),
        # This is x again only if all three readers see the same value.
        lambda: g.Add(truncate(g, x), g.Sub(x, g.Floor(x))),
    )()
