"""Inputs that normal random numbers never are. Each function reshapes such numbers."""

import numpy as np


def region(g, shape):
    """A corner of the last two axes, or of every axis."""
    axes = g.pick(2, len(shape))
    return (..., *(slice(g.pick(1, (n + 2) // 3)) for n in shape[-axes:]))


def with_no_data(g, x):
    # Float16 would overflow wherever it is rounded, which it need not be.
    x[region(g, x.shape)] = g.pick(np.nan, np.inf, -np.inf, -9999) if x.itemsize > 2 else 0
    return x


def sparse(g, x):
    """Single elements, or whole pixels, as in a depth map."""
    shape = g.pick(x.shape, x.shape[-2:])
    return np.where(g.numbers.random(shape) < g.pick(0.02, 0.2), np.abs(x), 0)


def whole_numbers(g, x):
    return g.numbers.integers(0, g.pick(1, 1, 9), x.shape, endpoint=True)


def feeds_like(g, feeds, change):
    return {
        name: np.asarray(change(g, x.copy()), x.dtype) if x.dtype.kind == "f" and x.ndim else x
        for name, x in feeds.items()
    }
