"""Sample tensors, and the rule by which two engines' answers agree."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench.errors import BenchError

Array = NDArray[Any]
Tensors = dict[str, Array]
Run = Callable[[Tensors], list[Array]]

TOLERANCE = 1e-4


def token_batch(lengths: Sequence[int]) -> Tensors:
    """A BERT input of one row for each length, padded on the right to the longest."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(1000, 30000, mask.shape)
    return {"input_ids": ids * mask, "attention_mask": mask, "token_type_ids": np.zeros_like(mask)}


def voiced_sound(samples: int) -> Array:
    """A vowel with a wavering pitch, at 16 kHz."""
    seconds = np.arange(samples) / 16000
    phase = 2 * np.pi * 130 * seconds + 6 * np.sin(2 * np.pi * 3 * seconds)
    harmonics = np.arange(1, 25)[:, None]
    formants = sum(1 / (1 + ((130 * harmonics - hz) / 120) ** 2) for hz in (700, 1200, 2600))
    sound: Array = 0.1 * (formants * np.sin(harmonics * phase)).sum(axis=0)
    return sound.astype(np.float32)


def relative_error(actual: Array, expected: Array) -> float:
    """The largest difference over the largest finite expected value.

    Integers, infinities and NaNs must match exactly: otherwise the error is infinite.
    """
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        raise BenchError(
            f"an output is {actual.dtype}{list(actual.shape)}, "
            f"but should be {expected.dtype}{list(expected.shape)}"
        )
    if expected.dtype.kind != "f":
        return 0.0 if np.array_equal(actual, expected) else math.inf
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return math.inf
    wanted = expected[finite].astype(np.float64)
    difference = float(np.abs(actual[finite] - wanted).max(initial=0))
    largest = float(np.abs(wanted).max(initial=0))
    if difference == 0:
        return 0.0
    return difference / largest if largest > 0 and math.isfinite(difference) else math.inf


def cosine(actual: Array, expected: Array) -> float:
    a, b = (array.astype(np.float64).ravel() for array in (actual, expected))
    return float(a @ b / (np.linalg.norm(a) * np.linalg.norm(b)))


def worst_cosine(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """NaN if an output has one, or is all zeros."""
    return float(np.min([cosine(*pair) for pair in zip(actual, expected, strict=True)]))


def require_agreement(actual: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst error among the outputs, each on its own scale. Raises past the tolerance."""
    if len(actual) != len(expected):
        raise BenchError(f"there are {len(actual)} outputs, but should be {len(expected)}")
    errors = [relative_error(*pair) for pair in zip(actual, expected, strict=True)]
    worst = max(errors)
    if worst > TOLERANCE:
        raise BenchError(
            f"output {errors.index(worst)} differs from the expected one by {worst:.1e} "
            f"of its largest value; the limit is {TOLERANCE:.0e}"
        )
    return worst
