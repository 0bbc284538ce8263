"""The names of `openatc.ops`, which follow the registry as libraries are loaded."""

import difflib
import keyword
import re
from functools import cache, lru_cache

from openatc import _core
from openatc._errors import raise_invalid
from openatc._operator_call import Function, make_function, registry_state

__all__ = ["Function", "Namespace", "find"]


def _snake_case(name: str) -> str:
    """ReduceL2 is reduce_l2, RMSNormalization is rms_normalization, and Not is not_."""
    words = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name.replace("NaN", "Nan")
    )
    return words.lower() + "_" * keyword.iskeyword(words.lower())


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


class _Table:
    def __init__(self) -> None:
        self.operators = sorted(_core.operators(), key=lambda op: op.precedence)
        self.function = cache(make_function)
        self.names = cache(self._names)

    def _names(self, domain: str | None) -> dict[str, _core.Operator]:
        """Each operator under its name, and else under its letters. The first of a name wins."""
        members = [
            op
            for op in reversed(self.operators)
            if domain is None or (op.domain.startswith(domain) and not op.is_loaded)
        ]
        return {_letters(op.name): op for op in members} | {op.name: op for op in members}


@lru_cache(maxsize=1)
def _table_for(_state: object) -> _Table:
    return _Table()


def _table() -> _Table:
    # Making a table may load packages, which is another state.
    _table_for(registry_state())
    return _table_for(registry_state())


def loaded() -> dict[str, tuple[str, ...]]:
    return {op.name: tuple(op.devices) for op in reversed(_table().operators) if op.is_loaded}


def _remedy(name: str, known: list[str]) -> str:
    near = difflib.get_close_matches(name, known, n=1, cutoff=0.75)
    return f"did you mean {near[0]}?" if near else "load it with plugin_manager.load_library"


def find(name: str) -> Function:
    table = _table()
    for op in table.operators:
        if name in (op.name, f"{op.domain}::{op.name}"):
            return table.function(op)
    known = [f"{op.domain}::{op.name}" if "::" in name else op.name for op in table.operators]
    raise_invalid("ops.find", f"there is no operator {name!r}", _remedy(name, known))


class Namespace:
    """Operators as attributes: all of them, or the built-in ones of a domain."""

    def __init__(self, domain: str | None) -> None:
        self._domain = domain

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        table = _table()
        names = table.names(self._domain)
        op = names.get(name) or (names.get(_letters(name)) if name.islower() else None)
        if op is None:
            raise AttributeError(
                f"module 'openatc.ops' has no attribute {name!r}; {_remedy(name, dir(self))}"
            )
        return table.function(op)

    def __dir__(self) -> list[str]:
        names = {op.name for op in _table().names(self._domain).values()}
        return sorted(names | set(map(_snake_case, names)))
