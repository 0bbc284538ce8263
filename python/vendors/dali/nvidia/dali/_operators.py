"""Finds a loaded operator by one of DALI's names for it, and calls it."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import openatc

_DEVICES = {"cpu": "cpu", "gpu": "cuda"}
# Every operator takes these, and they speak only to a pipeline.
_HINTS = ("bytes_per_sample_hint", "name", "preserve")


def snake_case(name: str) -> str:
    """CustomDummy is custom_dummy, RGBToGray is rgb_to_gray, and Crop3D is crop3d."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])", "_", name).lower()
    return words.replace("b_box", "bbox")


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


def _loaded(spell: Callable[[str], str]) -> dict[str, tuple[str, Sequence[str]]]:
    return {
        spell(name): (name, devices)
        for name, devices in openatc.plugin_manager.loaded_operators().items()
        if set(devices) & set(_DEVICES.values())
    }


def names(spell: Callable[[str], str]) -> list[str]:
    return sorted(_loaded(spell))


def find(module: str, name: str, spell: Callable[[str], str]) -> Operator:
    found = None if name.startswith("__") else _loaded(spell).get(name)
    if found is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    return Operator(*found)
