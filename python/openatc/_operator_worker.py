"""The main program of the compiler's Python process, which needs only NumPy.

Messages travel on a socket of their own, so that what an operator prints cannot disturb them. Each
is a count, that many sizes, and the parts; numbers are native 64-bit integers. The first holds
the names and sources of the modules that answer the rest.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and sys.path[:1] == [""]:
    del sys.path[0]  # nothing is imported just for lying in the present folder

import faulthandler
import importlib
import os
import signal
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

_DESCRIPTOR = 3
_PR_SET_PDEATHSIG = 1


def _receive_exactly(channel: socket.socket, size: int) -> bytearray:
    data = bytearray(size)
    rest = memoryview(data)
    while rest:
        count = channel.recv_into(rest)
        if count == 0:
            sys.exit(0)
        rest = rest[count:]
    return data


def _receive(channel: socket.socket) -> list[bytearray]:
    (count,) = struct.unpack("=Q", _receive_exactly(channel, 8))
    sizes = struct.unpack(f"={count}Q", _receive_exactly(channel, 8 * count))
    return [_receive_exactly(channel, size) for size in sizes]


def _send(channel: socket.socket, parts: Sequence[Any]) -> None:
    channel.sendall(struct.pack(f"={len(parts) + 1}Q", len(parts), *map(len, parts)))
    for part in parts:
        channel.sendall(part)


def _install_package(sources: Sequence[bytearray]) -> None:
    """An `openatc` with only `operator`. The real one, if it is there, is imported on demand."""

    def from_real_package(name: str) -> Any:
        if name.startswith("__") and name not in ("__path__", "__version__"):
            raise AttributeError(name)
        if sys.modules["openatc"] is package:
            del sys.modules["openatc"]
        try:
            return getattr(importlib.import_module("openatc"), name)
        except ImportError as error:
            sys.modules["openatc"] = package
            raise AttributeError(f"openatc.{name} needs the openatc package: {error}") from None

    package = sys.modules["openatc"] = ModuleType("openatc")
    for index in range(0, len(sources), 2):
        name = f"openatc.{sources[index].decode()}"
        module = sys.modules[name] = ModuleType(name)
        exec(compile(bytes(sources[index + 1]), f"<{name}>", "exec"), vars(module))
    vars(package).update(
        operator=sys.modules["openatc._operators"].operator, __getattr__=from_real_package
    )


def _end_with_parent() -> None:
    """An operator that never returns would not see the socket close."""
    with suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    faulthandler.enable()
    _end_with_parent()
    # The copy is not passed on to programs that an operator starts.
    channel = socket.socket(fileno=os.dup(_DESCRIPTOR))
    os.close(_DESCRIPTOR)
    os.register_at_fork(after_in_child=channel.close)
    sources = _receive(channel)
    try:
        _install_package(sources)
    except ImportError as error:
        _send(channel, [f"{sys.executable}: {error}".encode(errors="replace")])
        return
    _send(channel, [])
    answer = sys.modules["openatc._operator_host"].answer
    while True:
        _send(channel, answer(_receive(channel)))


if __name__ == "__main__":
    main()
