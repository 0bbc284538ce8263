"""Addresses of Python's objects and back, and threads for `acl.rt.process_report`."""

import collections
import contextlib
import ctypes
import math
import operator
import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from acl._binding import INVALID_PARAM, SUCCESS, Address, Out, Size, Text, call, quietly, value

# By NumPy's type number.
_DTYPES = {np.dtype(letter).num: np.dtype(letter) for letter in "?bBhHiIlLqQefdgFDG"}

_hold = call("openatc_acl_hold_memory", Address, Size, Out(Address))
_release = call("openatc_acl_release_memory", Address)
_recent_error = value("aclGetRecentErrMsg", Text)

# Programs take the address of a temporary, as in bytes_to_ptr(x.tobytes()), so the latest live on.
_MAX_LENT = 64
_MAX_LENT_BYTES = 256 << 20
_lent = threading.local()

_GRACE_SECONDS = 1
_threads: dict[int, threading.Thread] = {}


def _lend(array: np.ndarray) -> int:
    lent = vars(_lent).setdefault("arrays", collections.deque(maxlen=_MAX_LENT))
    while lent and array.nbytes + sum(each.nbytes for each in lent) > _MAX_LENT_BYTES:
        lent.popleft()
    lent.append(array)
    return array.ctypes.data


def bytes_to_ptr(data: bytes | bytearray) -> int:
    return _lend(np.frombuffer(data, np.uint8))


def numpy_contiguous_to_ptr(array: np.ndarray) -> tuple[int, np.ndarray]:
    """The address of the array or, if it is not contiguous, of a copy; and that array."""
    dense = np.asarray(array, order="C")
    return _lend(dense), dense


def numpy_to_ptr(array: np.ndarray) -> int:
    return numpy_contiguous_to_ptr(array)[0]


@quietly()
def _view(address: int, size: int) -> np.ndarray:
    if size < 0:
        raise ValueError(f"the size is {size}")
    hold, code = _hold(address, size)
    if code != SUCCESS:
        raise RuntimeError(_recent_error())
    memory = (ctypes.c_uint8 * size).from_address(operator.index(address))
    weakref.finalize(memory, _release, hold).atexit = False
    return np.frombuffer(memoryview(memory), np.uint8)


def ptr_to_bytes(address: int, size: int) -> bytes:
    return _view(address, size).tobytes()


def ptr_to_numpy(address: int, shape: Sequence[int], type_number: int) -> np.ndarray:
    """A view, which keeps memory from `acl.rt.malloc` valid even if that is freed."""
    if type_number not in _DTYPES:
        raise ValueError(f"{type_number} is not NumPy's number for a numeric type")
    dtype = _DTYPES[type_number]
    return _view(address, math.prod(map(int, shape)) * dtype.itemsize).view(dtype).reshape(shape)


def start_thread(function: Callable[[Any], object], arguments: Any) -> tuple[int, int]:
    """Calls `function(arguments)` on a new thread, whose id suits `acl.rt.subscribe_report`."""

    def run() -> None:
        with contextlib.suppress(SystemExit):
            function(arguments)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    assert thread.ident is not None
    _threads[thread.ident] = thread
    return thread.ident, SUCCESS


def stop_thread(ident: int) -> int:
    """Gives the thread a moment to end, and then raises SystemExit in it."""
    thread = _threads.pop(ident, None)
    if thread is None:
        return INVALID_PARAM
    if thread is not threading.current_thread():
        thread.join(_GRACE_SECONDS)
    if thread.is_alive():
        raise_in = ctypes.pythonapi.PyThreadState_SetAsyncExc
        raise_in(ctypes.c_ulong(ident), ctypes.py_object(SystemExit))
    return SUCCESS
