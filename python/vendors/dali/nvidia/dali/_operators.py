"""Finds a loaded operator by one of DALI's names for it, and calls it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import openatc

_DEVICES = {"cpu": "cpu", "gpu": "cuda"}
# Every operator takes these, and they speak only to a pipeline.
_HINTS = ("bytes_per_sample_hint", "name", "preserve")


class Operator:
    def __init__(self, name: str, devices: Sequence[str]) -> None:
        self.name = name
        self.backends = [backend for backend, device in _DEVICES.items() if device in devices]
        self._function = openatc.ops.find(name)
        self.doc = self._function.__doc__
        signature = inspect.signature(self._function)
        self.signature = signature.replace(
            parameters=[
                each.replace(default=None) if each.name == "device" else each
                for each in signature.parameters.values()
            ]
        )

    def backend(self, asked: str | None) -> str:
        """Arrays are on no device, so by default it is the first that the operator has."""
        backend = self.backends[0] if asked is None else asked
        if backend not in self.backends:
            raise ValueError(
                f"{self.name} has no kernel for the device {asked!r}; "
                f"give one of: {', '.join(self.backends)}"
            )
        return backend

    def __call__(self, inputs: Sequence[Any], arguments: Mapping[str, Any]) -> Any:
        own = {
            name: value
            for name, value in arguments.items()
            if name not in _HINTS or name in self.signature.parameters
        }
        own["device"] = _DEVICES[self.backend(own.get("device"))]
        return self._function(*inputs, **own)


def loaded() -> dict[str, Sequence[str]]:
    """Those that have a kernel for one of DALI's backends."""
    return {
        name: devices
        for name, devices in openatc.plugin_manager.loaded_operators().items()
        if set(devices) & set(_DEVICES.values())
    }


def find(module: str, wanted: str, spell: Callable[[str], str]) -> Operator:
    """The operator whose name `spell` makes the same as the wanted one."""
    for name, devices in ({} if wanted.startswith("__") else loaded()).items():
        if spell(name) == spell(wanted):
            return Operator(name, devices)
    raise AttributeError(f"module {module!r} has no attribute {wanted!r}")
