"""What a shape rule sees for a size that is not fixed. Runs in the worker too."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NoReturn

_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


class FreeDim:
    """Records integer arithmetic as a formula, as register/definition/declared_outputs.h reads it.

    Whatever needs the number itself raises TypeError.
    """

    def __init__(self, formula: str) -> None:
        self.formula = formula

    def _combine(self, left: object, right: object, symbol: str) -> Any:
        if not all(isinstance(each, (FreeDim, Integral)) for each in (left, right)):
            return NotImplemented
        return FreeDim(f"{formula_of(left)} {formula_of(right)} {symbol}")

    def __add__(self, other: object) -> Any:
        return self._combine(self, other, "+")

    def __sub__(self, other: object) -> Any:
        return self._combine(self, other, "-")

    def __rsub__(self, other: object) -> Any:
        return self._combine(other, self, "-")

    def __mul__(self, other: object) -> Any:
        return self._combine(self, other, "*")

    def __floordiv__(self, other: object) -> Any:
        return self._combine(self, other, "/")

    def __rfloordiv__(self, other: object) -> Any:
        return self._combine(other, self, "/")

    def __mod__(self, other: object) -> Any:
        return self - self // other * other

    def __neg__(self) -> Any:
        return self * -1

    __radd__ = __add__
    __rmul__ = __mul__

    def _refuse(self) -> NoReturn:
        raise TypeError("the size of a free dim is not known yet")

    def __bool__(self) -> bool:
        self._refuse()

    def __eq__(self, other: object) -> bool:
        if isinstance(other, FreeDim) and other.formula == self.formula:
            return True
        if other is None:
            return False
        self._refuse()

    # A look-up in a set or dict would decide something that is not known.
    __hash__ = None  # type: ignore[assignment]

    def __repr__(self) -> str:
        return "?"


def formula_of(dim: Any) -> str:
    return dim.formula if isinstance(dim, FreeDim) else str(int(dim))


def evaluate(formula: str, sizes: Mapping[str, int]) -> int | None:
    """None if it divides by zero."""
    stack: list[int] = []
    for word in formula.split():
        if word not in _ARITHMETIC:
            stack.append(sizes[word] if word in sizes else int(word))
        elif word == "/" and stack[-1] == 0:
            return None
        else:
            stack[-2:] = [_ARITHMETIC[word](*stack[-2:])]
    return stack[0]


def small_samples(names: Sequence[str]) -> list[dict[str, int]]:
    """Sizes for the free dims of these names: equal, and then rising and falling."""
    equal = [dict.fromkeys(names, size) for size in (1, 2, 32)]
    orders = (names, names[::-1])
    return equal + [{name: 7 + 3 * i for i, name in enumerate(order)} for order in orders]


def large_samples(names: Sequence[str]) -> list[dict[str, int]]:
    """One is large at a time, so that a product of all fits NumPy's integers."""
    return [{**dict.fromkeys(names, 32), name: 15 * 2**20} for name in names]
