"""Holds each element of a result to what its own inputs allow (see plain_twin.py)."""

import numpy as np

from tests.random_graphs.oracle import expected_outputs
from tests.random_graphs.plain_twin import FLOAT, HALF, NOISE

# One noisy run may happen to leave an element in place, so a fault has to outlast this many.
MAX_DRAWS = 24
MARGIN = 2

# Relative to its largest element, no well-conditioned output may be off by more than this either.
CEILING = {"float32": 1e-4, "float16": 2e-2}
# The noise, in pairs of roundings.
ROUNDINGS = {"float32": NOISE[FLOAT] / 2**-22, "float16": NOISE[HALF] / 2**-9}


def distance(a, b):
    """Infinite where only one is a number, and 0 between equal infinities or two NaNs."""
    a, b = a.astype(float), b.astype(float)
    with np.errstate(invalid="ignore"):
        gap = np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)


class Judge:
    """Of one run. `expected` is None where ONNX Runtime has no answer."""

    def __init__(self, model, feeds):
        self.model, self.feeds = model, feeds
        self.expected = expected_outputs(model, feeds)
        self.spreads = [np.zeros(y.shape) for y in self.expected or ()]
        self.draws = 0
        self.has_infinity = any(np.isinf(x).any() for x in feeds.values())

    def draw(self):
        feeds = self.feeds
        if self.has_infinity and self.draws % 2 == 0:
            # What an infinity turns into depends on the order of the steps. A NaN shows its reach.
            feeds = {
                name: np.where(np.isinf(x), np.nan, x) if x.dtype.kind == "f" else x
                for name, x in feeds.items()
            }
        self.draws += 1
        moved = expected_outputs(self.model, feeds, self.draws)
        for spread, y, wanted in zip(self.spreads, moved, self.expected, strict=True):
            np.maximum(spread, distance(y, wanted), out=spread)
            if self.has_infinity:
                spread[np.isnan(y)] = np.inf

    def limit(self, index):
        wanted, spread = self.expected[index], self.spreads[index]
        if (name := wanted.dtype.name) not in CEILING:
            return MARGIN * spread
        ceiling = CEILING[name] * float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0))
        is_well_conditioned = spread.max(initial=0) / ROUNDINGS[name] <= ceiling / 4
        return np.minimum(MARGIN * spread, ceiling if is_well_conditioned else np.inf)

    def difference(self, actual):
        """What is wrong with these outputs, or None."""
        for i, (got, wanted) in enumerate(zip(actual, self.expected, strict=True)):
            if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
                return f"output {i} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
            gap = distance(got, wanted)
            while (wrong := gap > self.limit(i)).any():
                if self.draws == MAX_DRAWS:
                    return (
                        f"output {i} has {got[wrong][0]} for {wanted[wrong][0]}, which may be off "
                        f"by {self.limit(i)[wrong][0]:.2g}; {wrong.sum()} of {got.size} are wrong"
                    )
                self.draw()
        return None

    def count(self, tally):
        tally["runs"] += 1
        tally["elements"] += sum(spread.size for spread in self.spreads)
        tally["elements without a limit"] += sum(int(np.isinf(s).sum()) for s in self.spreads)
