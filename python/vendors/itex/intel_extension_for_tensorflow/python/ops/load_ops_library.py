"""The loaded operators, called as TensorFlow's generated functions are."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import openatc

__all__ = ["load_ops_library"]


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _wrap(operator: str) -> Callable[..., Any]:
    function = openatc.ops.find(operator)
    parameters = [
        each
        for each in inspect.signature(function).parameters.values()
        if each.name not in ("device", "num_outputs")
    ]
    ports = [each for each in parameters if each.kind != each.KEYWORD_ONLY]
    # Attributes may follow the inputs by position: first the required ones, then the others.
    attributes = sorted(parameters[len(ports) :], key=lambda each: each.default is not each.empty)
    has_list = bool(ports) and ports[-1].kind == inspect.Parameter.VAR_POSITIONAL

    @functools.wraps(function)
    def call(*values: Any, name: str | None = None, **keywords: Any) -> Any:
        inputs, rest = list(values[: len(ports)]), values[len(ports) :]
        if len(rest) > len(attributes):
            raise TypeError(f"{operator} takes at most {len(parameters)} values by position")
        if has_list and len(inputs) == len(ports):
            inputs += inputs.pop()
        given = {each.name: value for each, value in zip(attributes, rest, strict=False)}
        return function(*inputs, **given, **keywords)

    return call


class _Library:
    """ZeroOut is `zero_out`. The inputs of a list go in one Python list."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        loaded = [] if name.startswith("__") else openatc.plugin_manager.loaded_operators()
        # ITEX has pairs such as ITEXGelu and _ITEXGelu.
        for operator in sorted(
            loaded, key=lambda each: each.startswith("_") != name.startswith("_")
        ):
            if _letters(operator) == _letters(name):
                return _wrap(operator)
        raise AttributeError(
            f"no loaded operator is named {name!r}; load its library with "
            "openatc.plugin_manager.load_library"
        )


load_ops_library = _Library()
