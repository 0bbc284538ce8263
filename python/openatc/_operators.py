"""The Python classes that are registered as operators.

The compiler's worker runs this file too, where the rest of the package may be missing. So it needs
nothing but the standard library.
"""

from __future__ import annotations

import inspect
import os
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, overload

Class = TypeVar("Class", bound=type)


@dataclass(frozen=True)
class Registration:
    name: str
    cls: type
    file: str
    line: int
    # None for a Horizon layer, whose nodes have any ports and attributes.
    outputs: tuple[str, ...] | None = None
    is_pure: bool = False
    is_elementwise: bool = False
    takes_channels_last: bool = False
    layer_rule: Callable[..., Any] | None = None


# It only grows, so a position names a registration for good. Of equal names the last counts.
registrations: list[Registration] = []
listeners: list[Callable[[], None]] = []
_early_rules: dict[str, Callable[..., Any]] = {}  # that came before their class
_lock = threading.RLock()


def add(registration: Registration) -> None:
    with _lock:
        registrations.append(registration)
        try:
            for listener in listeners:
                listener()
        except BaseException:
            registrations.pop()
            raise


def _caller_place() -> tuple[str, int]:
    """Where the decorator stands."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_globals is globals():
        frame = frame.f_back
    if frame is None:
        return "", 0
    file = frame.f_code.co_filename
    return os.path.abspath(file) if os.path.exists(file) else file, frame.f_lineno


def _check_class(cls: object) -> None:
    if not isinstance(cls, type):
        raise TypeError(f"{cls!r} is not a class; an operator is a class with a compute method")


@overload
def operator(name: Class, /) -> Class: ...
@overload
def operator(
    name: str | None = None,
    /,
    *,
    outputs: int | Sequence[str] = 1,
    pure: bool = False,
    elementwise: bool = False,
    channels_last: bool = False,
) -> Callable[[Class], Class]: ...
def operator(
    name: Any = None,
    /,
    *,
    outputs: int | Sequence[str] = 1,
    pure: bool = False,
    elementwise: bool = False,
    channels_last: bool = False,
) -> Any:
    """Registers a class as the operator `name`, by default the class's own name.

    The constructor takes the node's attributes, and `compute` its inputs as NumPy arrays.
    `infer_shape` maps the inputs' shapes to the output's. `infer_type` does the same for element
    types; without it, they are the first input's. With several `outputs`, given as a count or as
    names, each method returns a tuple. A `pure` operator, whose results depend on nothing but its
    inputs and attributes, is computed by the compiler where its inputs are constant.
    An `elementwise` one broadcasts its inputs, and may get them in any order of axes. One that
    takes `channels_last` has a constructor parameter of that name, which is true where axis 1 of
    its images has been moved to the end.
    """
    if isinstance(outputs, int):
        names = ("y",) if outputs == 1 else tuple(f"y{i}" for i in range(outputs))
    else:
        names = (outputs,) if isinstance(outputs, str) else tuple(outputs)
    if not names:
        raise ValueError("an operator needs at least one output")
    if any(each.startswith("*") for each in names[:-1]):
        raise ValueError("only the last output can stand for any number of them")

    def register(cls: Class) -> Class:
        _check_class(cls)
        if not callable(getattr(cls, "compute", None)):
            raise TypeError(f"the operator class {cls.__name__} has no compute method")
        own_name = name if isinstance(name, str) and name else cls.__name__
        if channels_last and "channels_last" not in inspect.signature(cls).parameters:
            raise TypeError(
                f"{cls.__name__} claims to take channels last, so its constructor needs the "
                "parameter channels_last: bool = False"
            )
        claims = bool(pure), bool(elementwise), bool(channels_last)
        add(Registration(own_name, cls, *_caller_place(), names, *claims))
        return cls

    return register if name is None or isinstance(name, str) else register(name)


def _check_name(name: object, decorator: str) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError(f'{decorator} takes the name of the operator: @{decorator}("MyOp")')


def op_implement_register(name: str) -> Callable[[Class], Class]:
    """Registers a class for Custom layers of this kind, and PyOp nodes of this class_name."""
    _check_name(name, "op_implement_register")

    def register(cls: Class) -> Class:
        _check_class(cls)
        add(Registration(name, cls, *_caller_place(), layer_rule=_early_rules.pop(name, None)))
        return cls

    return register


def op_shape_infer_register(name: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Registers a function from the list of a layer's input shapes to that of its outputs."""
    _check_name(name, "op_shape_infer_register")

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        known = [each for each in registrations if each.name == name]
        if known:
            add(replace(known[-1], layer_rule=rule))
        # Unless the class is this file's, the one that is meant may be yet to come.
        if not known or known[-1].file != _caller_place()[0]:
            _early_rules[name] = rule
        return rule

    return register
