"""An operator as a function, which compiles a model of one node for each new kind of call."""

import inspect
import keyword
import os
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openatc import _core, _values, plugin_manager
from openatc._errors import raise_invalid
from openatc._model import Model
from openatc._values import KINDS, Port, dtype_of, number_of

Function = Callable[..., Any]

_REQUIRED, _OPTIONAL, _DYNAMIC = range(3)
_CACHED_MODELS = 64


class _Input(NamedTuple):
    name: str
    arity: int = _OPTIONAL
    type: str = ""  # a symbol, an element type, or empty for any value
    dtype: int = 0
    needs_int32: bool = False  # for Python's integers, since it takes no int64


def registry_state() -> object:
    """Changes whenever a name may have come to mean another operator."""
    return (
        os.environ.get("ASCEND_CUSTOM_OPP_PATH"),
        os.environ.get("ASCEND_OPP_PATH"),
        tuple(plugin_manager.loaded_libraries()),
        _core.custom_operators_stamp(),
    )


def _is_array(value: Any) -> bool:
    return hasattr(value, "__array__") or hasattr(value, "__dlpack__")


def _as_array(value: Any, name: str, dtype: np.dtype[Any] | None = None) -> NDArray[Any]:
    """Python's numbers take `dtype` if they fit, and without one float32 or int64."""
    port = Port(name, "an array", "tensor", False, dtype, None, None)
    array = _values.to_array(value, dtype, port)
    if dtype is None and not _is_array(value) and array.dtype == np.float64:
        return array.astype(np.float32 if array.size else np.int64)
    return array


def _number(array: NDArray[Any], name: str) -> int:
    dtype = np.dtype(object) if array.dtype.kind in "STU" else array.dtype.newbyteorder("=")
    if not number_of(dtype):
        raise_invalid(name, f"it is an array of {dtype}", "give an element type that ONNX has")
    return number_of(dtype)


def _convert_inputs(values: Sequence[Any], ports: Sequence[_Input]) -> list[Any]:
    """Python's numbers take the type of an array with the same symbol: Add(x, 1) has x's."""
    pairs = [
        (_as_array(value, port.name) if _is_array(value) else value, port)
        for value, port in zip(values, ports, strict=True)
    ]
    bound = {port.type: value.dtype for value, port in pairs if port.type and _is_array(value)}

    def convert(value: Any, port: _Input) -> Any:
        if value is None or _is_array(value) or isinstance(value, Mapping):
            return value
        if (
            not port.type
            and isinstance(value, list | tuple)
            and value
            and all(map(_is_array, value))
        ):
            return [_as_array(item, port.name) for item in value]
        dtype = dtype_of(port.dtype) if port.dtype else bound.get(port.type)
        array = _as_array(value, port.name, dtype)
        if port.needs_int32 and array.dtype == np.int64:
            return _as_array(value, port.name, np.dtype(np.int32))
        return array

    return [convert(*pair) for pair in pairs]


def _type_of(value: Any, name: str) -> tuple[int, int, int, tuple[int, ...] | None] | None:
    if value is None:
        return None
    if isinstance(value, Mapping):
        keys, items = (_as_array(list(part), name) for part in (value.keys(), value.values()))
        return KINDS.index("map"), _number(items, name), _number(keys, name), ()
    if isinstance(value, list):
        return KINDS.index("sequence"), _number(value[0], name), 0, None
    return KINDS.index("tensor"), _number(value, name), 0, value.shape


def _freeze(array: NDArray[Any], place: str) -> tuple[int, tuple[int, ...], object]:
    """The plain form of a tensor, which can also be a key."""
    _number(array, place)
    number, shape, data = _values.pack(
        array, Port(place, "text", "tensor", False, None, None, None)
    )
    return number, shape, tuple(data) if isinstance(data, list) else data.tobytes()


def _as_element_type(value: Any) -> Any:
    return _number(np.empty(0, value), "") if isinstance(value, type | np.dtype) else value


def _encode_attribute(name: str, value: Any, declared: str) -> tuple[bytes, bytes, object]:
    place, key = f'attribute "{name}"', _values.encode(name)
    if hasattr(value, "SerializeToString"):
        return key, b"Graph", value.SerializeToString()
    if declared == "ListTensor":
        return key, b"ListTensor", tuple(_freeze(_as_array(item, place), place) for item in value)
    is_list = isinstance(value, list | tuple)
    array = _as_array(
        list(map(_as_element_type, value)) if is_list else _as_element_type(value), place
    )
    if declared == "Tensor" or array.ndim > 1 or (not declared and isinstance(value, np.ndarray)):
        return key, b"Tensor", _freeze(array, place)
    if array.dtype.kind not in "OSTU":
        array = array.astype(np.int64 if array.dtype.kind in "biu" else np.float32)
    return key, b"", _freeze(array, place)


@lru_cache(maxsize=_CACHED_MODELS)
def _model(
    op: _core.Operator, _state: object, types: object, attrs: object, outputs: int, device: str
) -> Model:
    return Model(op.compile(types, attrs, outputs, _values.encode(device)))


class _Caller:
    def __init__(self, op: _core.Operator) -> None:
        self.op = op
        self.ports = [_Input(*row) for row in op.inputs]
        self.kinds = {name: kind for name, kind, _, _ in op.attributes}
        dynamic = [i for i, port in enumerate(self.ports) if port.arity == _DYNAMIC]
        self.fixed = self.ports[: dynamic[0]] if dynamic else self.ports
        # Where one dynamic port is the last, all further values are its own.
        self.rest = self.ports[-1] if dynamic == [len(self.ports) - 1] else _Input("input")

    def _gather_inputs(self, given: Sequence[Any], keywords: dict[str, Any]) -> list[Any]:
        values = list(given)
        for i, port in enumerate(self.fixed):
            if port.name not in keywords or port.name in self.kinds:
                continue
            if i < len(given):
                raise TypeError(f"{self.op.name}() got two values for the input {port.name!r}")
            values += [None] * (i - len(values)) + [keywords.pop(port.name)]
        return _convert_inputs(values, (self.fixed + [self.rest] * len(values))[: len(values)])

    def _count_outputs(self, inputs: Sequence[Any], keywords: dict[str, Any]) -> int:
        is_attribute = "num_outputs" in self.kinds
        count = keywords.get("num_outputs") if is_attribute else keywords.pop("num_outputs", None)
        if count is None:
            has_sizes = self.op.name == "Split" and not self.op.is_loaded and len(inputs) > 1
            return int(np.size(inputs[1])) if has_sizes else 0
        if not isinstance(count, int | np.integer) or not 0 < count < 2**16:
            raise_invalid("num_outputs", f"it is {count!r}", "give a whole number from 1 to 65535")
        return int(count)

    def __call__(self, given: Sequence[Any], keywords: dict[str, Any]) -> Any:
        # The signature shows a name such as "in" as in_.
        for name in [*self.kinds, *(port.name for port in self.fixed)]:
            if keyword.iskeyword(name) and f"{name}_" in keywords:
                keywords[name] = keywords.pop(f"{name}_")
        inputs = self._gather_inputs(given, keywords)
        outputs = self._count_outputs(inputs, keywords)
        device = "cpu" if "device" in self.kinds else str(keywords.pop("device", None) or "cpu")
        if device not in self.op.devices:
            raise_invalid(
                self.op.name,
                f"it has no kernel for the device {device!r}",
                f"give one of: {', '.join(self.op.devices)}",
            )
        attrs = tuple(
            _encode_attribute(name, value, self.kinds.get(name, ""))
            for name, value in sorted(keywords.items())
            if value is not None
        )
        types = tuple(_type_of(value, f"input {i}") for i, value in enumerate(inputs))
        # A kept model would go on drawing where the last call stopped.
        make = _model.__wrapped__ if keywords.get("seed") is not None else _model
        model = make(self.op, registry_state(), types, attrs, outputs, device)
        results = model.run([value for value in inputs if value is not None])
        return results[0] if len(results) == 1 else tuple(results)

    def signature(self) -> inspect.Signature:
        kind = inspect.Parameter
        last_required = max(
            (i for i, p in enumerate(self.fixed) if p.arity == _REQUIRED), default=-1
        )
        rows: list[tuple[str, Any, object]] = [
            (port.name, kind.POSITIONAL_OR_KEYWORD, kind.empty if i <= last_required else None)
            for i, port in enumerate(self.fixed)
        ]
        if len(self.fixed) < len(self.ports) or not self.op.has_signature:
            rows.append((self.rest.name, kind.VAR_POSITIONAL, kind.empty))
        rows += [
            (name, kind.KEYWORD_ONLY, kind.empty if is_required else default)
            for name, _, is_required, default in self.op.attributes
        ]
        rows += [("device", kind.KEYWORD_ONLY, "cpu"), ("num_outputs", kind.KEYWORD_ONLY, None)]
        if not self.op.has_signature:
            rows.append(("attributes", kind.VAR_KEYWORD, kind.empty))
        parameters: dict[str, inspect.Parameter] = {}
        for name, passing, default in rows:
            name += "_" * keyword.iskeyword(name)
            if name.isidentifier():
                parameters.setdefault(name, inspect.Parameter(name, passing, default=default))
        return inspect.Signature(list(parameters.values()))


def make_function(op: _core.Operator) -> Function:
    caller = _Caller(op)

    def function(*inputs: Any, **keywords: Any) -> Any:
        return caller(inputs, keywords)

    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "openatc.ops"
    function.__doc__ = op.doc
    function.__dict__["__signature__"] = caller.signature()
    return function
