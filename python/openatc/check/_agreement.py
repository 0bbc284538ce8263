"""Whether a value agrees with the expected one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openatc._values import encode

_CHUNK = 2**20  # elements that are widened at once


@dataclass
class Agreement:
    mismatch: str = ""  # empty if they agree
    error: float = 0  # the largest finite difference, as a share of the largest expected magnitude
    rtol: float = 0  # the least with which its floats would agree
    elements: int = 0
    finite: int = 0  # of the expected elements
    nonzero: int = 0  # of the finite ones


def _wide(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    flat = array.ravel()
    for start in range(0, flat.size, _CHUNK):
        yield flat[start : start + _CHUNK].astype(complex if flat.dtype.kind == "c" else float)


def _typical(array: NDArray[Any]) -> float:
    """The median of the distinct magnitudes, which no mask of -1e9 and no padding can move."""
    flat = array.ravel()
    if flat.size > _CHUNK:
        flat = flat[np.random.default_rng(0).integers(flat.size, size=_CHUNK)]
    sizes = np.unique(np.abs(next(_wide(flat), np.zeros(0))))
    sizes = sizes[np.isfinite(sizes)]
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 0


def _comparable(value: Any) -> NDArray[Any]:
    array = np.asarray(value)
    if array.dtype.kind not in "OSTU":
        return array.astype(array.dtype.newbyteorder("="), copy=False)
    items = [encode(item) if isinstance(item, str) else item for item in array.ravel().tolist()]
    return np.array(items, object).reshape(array.shape)


def _is_exact(dtype: np.dtype[Any]) -> bool:
    return "float" not in dtype.name and dtype.kind != "c"


def _describe(count: int, at: int, found: NDArray[Any], expected: NDArray[Any]) -> str:
    position = [int(index) for index in np.unravel_index(at, found.shape)]
    return (
        f"{count} of {found.size} elements differ; "
        f"at {position} it is {found.flat[at]!s}, and should be {expected.flat[at]!s}"
    )


def _kind(value: Any) -> str:
    if isinstance(value, list):
        return f"a sequence of {len(value)}"
    if isinstance(value, dict):
        return f"a map with the keys {sorted(value)}"
    return "empty" if value is None else "a tensor"


@dataclass(frozen=True)
class Tolerance:
    """A float may be off by atol + rtol * (its expected magnitude + the tensor's typical one)."""

    rtol: float | None
    atol: float

    def share(self, dtype: np.dtype[Any]) -> float:
        return (2e-2 if dtype.itemsize < 4 else 1e-3) if self.rtol is None else self.rtol

    def compare(self, found: Any, expected: Any) -> Agreement:
        if _kind(found) != _kind(expected):
            return Agreement(f"it is {_kind(found)}, and should be {_kind(expected)}")
        if expected is None:
            return Agreement()
        if isinstance(expected, dict):
            return self.compare(
                *(np.array([m[key] for key in expected]) for m in (found, expected))
            )
        if isinstance(expected, list):
            return self._compare_items(found, expected)
        found, expected = _comparable(found), _comparable(expected)
        is_exact = _is_exact(found.dtype)
        # Files and maps may hold wider types than the model's, but never another kind of number.
        kinds = {(_is_exact(a.dtype), a.dtype.hasobject) for a in (found, expected)}
        if found.shape != expected.shape or len(kinds) > 1:
            types = [f"{a.dtype.name}{list(a.shape)}" for a in (found, expected)]
            return Agreement(f"it is {types[0]}, and should be {types[1]}")
        if not is_exact:
            return self._compare_floats(found, expected)
        result = Agreement(elements=found.size, finite=found.size)
        result.nonzero = int(np.count_nonzero(expected))
        wrong = np.asarray(found != expected)
        if wrong.any():
            result.mismatch = _describe(int(wrong.sum()), int(wrong.argmax()), found, expected)
        return result

    def _compare_items(self, found: list[Any], expected: list[Any]) -> Agreement:
        total = Agreement()
        for index, part in enumerate(map(self.compare, found, expected)):
            if part.mismatch and not total.mismatch:
                total.mismatch = f"item {index}: {part.mismatch}"
            total.error = max(total.error, part.error)
            total.rtol = max(total.rtol, part.rtol)
            total.elements += part.elements
            total.finite += part.finite
            total.nonzero += part.nonzero
        return total

    @np.errstate(all="ignore")
    def _compare_floats(self, found: NDArray[Any], expected: NDArray[Any]) -> Agreement:
        result = Agreement(elements=found.size)
        share, typical = self.share(found.dtype), _typical(expected)
        count, worst_at, worst, largest_gap, largest = 0, 0, 0.0, 0.0, 0.0
        for number, (a, b) in enumerate(zip(_wide(found), _wide(expected), strict=True)):
            is_finite = np.isfinite(b)
            size = np.where(is_finite, np.abs(b), 0)
            is_same = (a == b) | (np.isnan(a) & np.isnan(b))
            gap = np.where(is_same, 0, np.where(is_finite & np.isfinite(a), np.abs(a - b), np.inf))
            excess = gap - (self.atol + share * size + share * typical)
            count += int(np.count_nonzero(excess > 0))
            if excess.max() > worst:
                worst, worst_at = excess.max(), number * _CHUNK + int(excess.argmax())
            needed = (gap - self.atol) / (size + typical)
            result.rtol = max(result.rtol, needed.max(initial=0, where=gap > self.atol))
            largest_gap = max(largest_gap, gap.max(initial=0, where=np.isfinite(gap)))
            largest = max(largest, size.max())
            result.finite += int(np.count_nonzero(is_finite))
            result.nonzero += int(np.count_nonzero(size))
        result.error = largest_gap / (largest or 1)
        if count:
            result.mismatch = _describe(count, worst_at, found, expected)
        return result
