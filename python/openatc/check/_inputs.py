"""Made-up inputs that a model is likely to accept, chosen by their names, types and ranks."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openatc._errors import raise_invalid
from openatc._values import Port
from openatc.check._source import Source

_TOKENS, _PIXELS, _SAMPLES = 16, 224, 16000
_WORDS = ("the quick brown fox", "Hello, world!", "naïve café", "42")


def _likely_size(port: Port, axis: int, name: str) -> int:
    shape = port.shape or ()
    if axis == 0 and (len(shape) > 1 or "batch" in name):
        return 1
    if "past" in name and "encoder" not in name:
        return 0
    if "samples" in name or re.search("audio|wave|input_values", port.name) and len(shape) <= 2:
        return _SAMPLES
    if len(shape) == 4 and not re.search("seq|past|cache|mask", f"{name} {port.name}"):
        is_channel = "channel" in name or (axis == 1 and shape[3] not in (1, 3))
        return 3 if is_channel else _PIXELS
    return _TOKENS


def choose_shapes(ports: Sequence[Port], given: Mapping[str, int]) -> list[list[int]]:
    dims = [(p, axis, dim) for p in ports for axis, dim in enumerate(p.shape or ())]
    names = {dim for _, _, dim in dims if isinstance(dim, str)}
    if unknown := given.keys() - names:
        known = ", ".join(sorted(names)) or "none"
        raise_invalid(
            "--dim", f"no input has the dim {min(unknown)}", f"its free dims are: {known}"
        )
    sizes = dict(given)
    for port, axis, dim in dims:
        if isinstance(dim, str):
            sizes.setdefault(dim, _likely_size(port, axis, dim.lower()))
    # A decoder's mask covers the past tokens and the new ones.
    ids = next((p.shape for p in ports if p.name.endswith("input_ids") and p.shape), (1,))[-1]
    past = max((n for name, n in sizes.items() if re.fullmatch(r"past\w*", name)), default=0)
    for name in names - given.keys():
        if re.match(r"total_seq|past.*\+", name):
            sizes[name] = past + (sizes[ids] if isinstance(ids, str) else ids or _TOKENS)

    def size(port: Port, axis: int, dim: int | str | None) -> int:
        if dim is None:
            return _likely_size(port, axis, "")
        return sizes[dim] if isinstance(dim, str) else dim

    return [
        [_TOKENS] if p.shape is None else [size(p, *item) for item in enumerate(p.shape)]
        for p in ports
    ]


def _integers(port: Port, shape: list[int], rows: int | None, random: Any) -> Any:
    name = port.name.lower()
    if "position" in name and shape:
        return np.arange(shape[-1])
    if name in ("sr", "sample_rate", "sampling_rate"):
        return _SAMPLES
    if rows is not None:
        return random.integers(rows, size=shape)
    if re.search("type|segment", name):
        return 0
    if port.dtype in (np.uint8, np.int8) or re.search("byte|image|pixel", name):
        return random.integers(256, size=shape)
    if "length" in name:
        return _TOKENS
    # A few numbers are more likely sizes or indices than data.
    is_data = re.search("ids|token", name) or np.prod(shape) >= _TOKENS
    return random.integers(1, 100, size=shape) if is_data else 1


def _tensor(port: Port, shape: list[int], source: Source, random: Any, mild: bool) -> NDArray[Any]:
    dtype = np.dtype(port.dtype)
    values: Any
    if dtype.hasobject:
        values = np.resize(np.array(_WORDS, object), shape)
    elif "mask" in port.name.lower():
        values = 1
    elif dtype.kind == "b":
        values = random.integers(2, size=shape) if np.prod(shape) > 1 else 0
    elif "int" in dtype.name:
        values = _integers(port, shape, source.table_rows(port.name), random)
    else:
        values = random.uniform(0.1, 0.9, shape) if mild else random.standard_normal(shape)
    return np.broadcast_to(values, shape).astype(dtype, order="C")


def make_up(
    ports: Sequence[Port], dims: Mapping[str, int], source: Source, mild: bool = False
) -> dict[str, Any]:
    """With `mild`, floats lie where logarithms, roots and arcs are all defined."""
    random = np.random.default_rng(0)
    inputs: dict[str, Any] = {}
    for port, shape in zip(ports, choose_shapes(ports, dims), strict=True):
        if "map" in port.kind:
            raise_invalid(f'input "{port.name}"', "a map cannot be made up", "check it from Python")
        tensor = _tensor(port, shape, source, random, mild)
        inputs[port.name] = [tensor, tensor] if port.kind == "sequence" else tensor
    return inputs
