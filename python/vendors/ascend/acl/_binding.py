"""Turns ACL's C functions into pyACL's, in which handles and addresses are ints."""

import ctypes
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from openatc import sysconfig

library = ctypes.CDLL(f"{sysconfig.get_lib_dir()}/libopenatc.so")

SUCCESS = 0
INVALID_PARAM = 100000

Int = ctypes.c_int  # also an enum
UInt8 = ctypes.c_uint8
UInt16 = ctypes.c_uint16
UInt32 = ctypes.c_uint32
UInt64 = ctypes.c_uint64
Int64 = ctypes.c_int64
Size = ctypes.c_size_t
Float = ctypes.c_float
# An address or a handle. It is an integer type so that null comes back as 0.
Address = ctypes.c_size_t
# Takes a str or a path, and gives a str.
Text = ctypes.c_char_p
# Takes a ctypes array, or `ctypes.byref` of a structure.
Pointer = ctypes.c_void_p


@dataclass(frozen=True)
class Out:
    """A parameter that points to a result. The Python function has no argument for it."""

    type: Any
    # Makes the result from the C object.
    read: Callable[[Any], Any] = operator.attrgetter("value")


def array(item_type: Any, items: Sequence[Any]) -> Any:
    return (item_type * len(items))(*items)


def _to_c(kind: Any, argument: Any) -> Any:
    if kind is Text:
        return None if argument is None else os.fsencode(argument)
    if kind is Pointer or kind is Float:
        return argument
    return 0 if argument is None else operator.index(argument)


def value(
    name: str, result: Any, *parameters: Any, source: ctypes.CDLL = library
) -> Callable[..., Any]:
    """The C function `name`, which returns a `result`, or None.

    If it has `Out` parameters, the Python function returns those and then the result.
    """
    function = source[name]
    function.restype = result
    function.argtypes = [Pointer if isinstance(kind, Out) else kind for kind in parameters]
    count = sum(not isinstance(kind, Out) for kind in parameters)

    def bound(*arguments: Any) -> Any:
        if len(arguments) != count:
            raise TypeError(f"{name} takes {count} arguments, not {len(arguments)}")
        given = iter(arguments)
        outs, passed = [], []
        for kind in parameters:
            if isinstance(kind, Out):
                outs.append((kind, kind.type()))
                passed.append(ctypes.byref(outs[-1][1]))
            else:
                passed.append(_to_c(kind, next(given)))
        returned = function(*passed)
        if result is Text and returned is not None:
            returned = os.fsdecode(returned)
        return (*(kind.read(out) for kind, out in outs), returned) if outs else returned

    bound.__name__ = name
    return bound


def call(name: str, *parameters: Any, source: ctypes.CDLL = library) -> Callable[..., Any]:
    """The C function `name`, which returns an error code: `code`, or `(*outs, code)`."""
    return value(name, Int, *parameters, source=source)


_log_failures = value("openatc_acl_log_failures", Int, Int)


@contextmanager
def quietly() -> Iterator[None]:
    """Keeps this thread's failures out of the log, for a caller that deals with them."""
    before = _log_failures(False)
    try:
        yield
    finally:
        _log_failures(before)
