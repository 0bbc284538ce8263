"""Answers the library's requests about Python operators, in its process or in the worker.

A message is a list of byte strings. The first is a JSON object, which refers to the others by
position: they hold tensors, and text that may not be UTF-8. A request's "do" names a function
below, and its "drop" lists instances that are no longer needed. The reply to a failure has
"cause" and "fix".
"""

from __future__ import annotations

import inspect
import itertools
import json
import os
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np

from openatc._free_dim import FreeDim, evaluate, formula_of, large_samples, small_samples
from openatc._operator_files import load_files, modules
from openatc._operators import Registration, registrations

# By ONNX's numbers. Strings and elements of less than a byte are left out.
_TYPE_NAMES = dict(
    enumerate(
        """- float32 uint8 int8 uint16 int16 int32 int64 - bool float16 float64 uint32 uint64
        complex64 complex128 bfloat16 float8_e4m3fn float8_e4m3fnuz float8_e5m2
        float8_e5m2fnuz""".split()  # noqa: SIM905
    )
)
_TYPE_NUMBERS = {name: number for number, name in _TYPE_NAMES.items()}
_FIRST_ML_DTYPE = 16
_OWN_MODULES = (__name__, load_files.__module__, FreeDim.__module__, Registration.__module__)
_NO_DEFAULT = inspect.Parameter.empty

_instances: dict[int, tuple[str, Callable[..., Any]]] = {}  # the method, and its description
_next_instance = itertools.count(1)

Json = Any


class Refusal(Exception):
    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause, self.fix = cause, fix


class Message:
    def __init__(self, parts: Sequence[Any]) -> None:
        self.parts = list(parts)

    def add(self, data: Any) -> int:
        self.parts.append(data)
        return len(self.parts) - 1

    def text(self, part: int) -> str:
        return os.fsdecode(bytes(self.parts[part]))

    def array(self, item: Json) -> Any:
        if item is None:
            return None
        return np.ndarray(item["dims"], _dtype(item["type"]), self.parts[item["part"]])


def _dtype(number: int) -> Any:
    name = _TYPE_NAMES.get(number, "-")
    if name == "-":
        raise Refusal(
            "a Python operator takes no strings, and no elements of less than a byte",
            "convert the value outside the node",
        )
    if number < _FIRST_ML_DTYPE:
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise Refusal(f"NumPy has no {name}", f"install ml_dtypes for {sys.executable}") from None
    return np.dtype(getattr(ml_dtypes, name))


def _printable(text: str) -> str:
    return text.encode("utf-8", "backslashreplace").decode()


def _traceback(error: BaseException) -> str:
    """From the first frame that is the user's."""
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_globals.get("__name__") in _OWN_MODULES:
        frames = frames.tb_next
    lines = "".join(traceback.format_exception(type(error), error, frames)).splitlines()
    return "".join(f"\n    {line}" for line in lines)


def _guarded(what: str, call: Callable[[], Any]) -> Any:
    try:
        return call()
    except (Refusal, KeyboardInterrupt):
        raise
    except BaseException as error:
        raise Refusal(
            f"{what} raised an exception:{_traceback(error)}",
            "correct the Python code, or the inputs and attributes that it is given",
        ) from error


def _describe_call(op: Registration, method: str) -> str:
    return f"{method} of {op.name} ({op.file}:{op.line})"


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    try:
        return list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a built-in's constructor
        return []


def _kind_of(parameter: inspect.Parameter) -> tuple[str, bool] | None:
    """The element type of an attribute, and whether it is a list."""
    hint = parameter.annotation
    words = getattr(hint, "__name__", "") if type(hint) is type else str(hint)
    words = words.lower().replace("typing.", "").replace("collections.abc.", "").replace(" ", "")
    for kind in ("bool", "int", "float", "str"):
        if hint is not _NO_DEFAULT and words == kind:
            return kind, False
        if words in (f"list[{kind}]", f"sequence[{kind}]", f"tuple[{kind},...]"):
            return kind, True
    is_list = isinstance(parameter.default, (list, tuple))
    kinds = {
        type(each).__name__ for each in (parameter.default if is_list else [parameter.default])
    }
    for kind in ("bool", "int", "float", "str"):
        if kinds == {kind} or (kind == "float" and kinds == {"int", "float"}):
            return kind, is_list
    return None


def _describe_attrs(cls: type, reply: Message) -> list[Json]:
    attrs = []
    for parameter in _parameters(cls):
        kind = _kind_of(parameter)
        is_named = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if kind is None or not is_named:
            continue
        attr: Json = {"name": parameter.name, "kind": kind[0], "is_list": kind[1]}
        attr["is_required"] = parameter.default is _NO_DEFAULT
        if not attr["is_required"] and parameter.default is not None:
            values = parameter.default if kind[1] else [parameter.default]
            if kind[0] == "str":
                attr["values"] = [reply.add(os.fsencode(each)) for each in values]
            else:
                convert = float if kind[0] == "float" else int
                attr["values"] = [str(convert(each)) for each in values]
        attrs.append(attr)
    return attrs


def _describe_inputs(cls: Any) -> list[Json]:
    parameters = _parameters(cls.compute)
    takes_self = inspect.isfunction(inspect.getattr_static(cls, "compute"))
    if takes_self and parameters and parameters[0].kind != parameters[0].VAR_POSITIONAL:
        del parameters[0]
    return [
        [each.name, 2 if each.kind == each.VAR_POSITIONAL else int(each.default is not _NO_DEFAULT)]
        for each in parameters
        if each.kind <= each.VAR_POSITIONAL
    ]


def _describe(number: int, op: Registration, reply: Message) -> Json:
    is_layer = op.outputs is None
    return {
        "id": number,
        "name": _printable(op.name),
        "doc": _printable(inspect.cleandoc(op.cls.__doc__ or "")),
        "file": reply.add(os.fsencode(op.file)),
        "line": op.line,
        "is_pure": op.is_pure,
        "is_elementwise": op.is_elementwise,
        "takes_channels_last": op.takes_channels_last,
        # Each port has a name and an arity: required, optional or dynamic.
        "inputs": [["x", 2]] if is_layer else _describe_inputs(op.cls),
        "outputs": [
            [name.lstrip("*"), 2 if name[:1] == "*" else 0] for name in op.outputs or ["*y"]
        ],
        "attrs": [] if is_layer else _describe_attrs(op.cls, reply),
    }


def _read_attrs(request: Json, message: Message) -> dict[str, Any]:
    readers: dict[str, Callable[[Any], Any]] = {
        "int": int,
        "float": float,
        "str": message.text,
        "tensor": message.array,
    }
    attrs = {}
    for attr in request["attrs"]:
        values = [readers[attr["kind"]](each) for each in attr["values"]]
        attrs[attr["name"]] = values if attr["is_list"] else values[0]
    if "literals" in request:
        attrs.update(json.loads(message.text(request["literals"])))
    return attrs


def _construct(op: Registration, request: Json, message: Message) -> Any:
    attrs = _read_attrs(request, message)
    for parameter in _parameters(op.cls):
        value = attrs.get(parameter.name)
        # A model keeps a bool as an int.
        if _kind_of(parameter) == ("bool", False) and isinstance(value, int):
            attrs[parameter.name] = bool(value)
        elif _kind_of(parameter) == ("bool", True) and isinstance(value, list):
            attrs[parameter.name] = [bool(each) for each in value]
    return _guarded(_describe_call(op, "the constructor"), lambda: op.cls(**attrs))


def _pack_results(what: str, results: Any, reply: Message) -> Json:
    packed = []
    is_several = isinstance(results, (tuple, list))
    for index, result in enumerate(results if is_several else [results]):
        array = _guarded(f"reading a result of {what}", lambda value=result: np.asarray(value))  # type: ignore[misc]
        if array.dtype.name not in _TYPE_NUMBERS:
            found = "None" if result is None else f"a {type(result).__name__} of {array.dtype}"
            raise Refusal(
                f"{what} returned {found} for output {index}", "return NumPy arrays of numbers"
            )
        flat = np.ascontiguousarray(array, array.dtype.newbyteorder("=")).reshape(-1)
        item = {"type": _TYPE_NUMBERS[array.dtype.name], "dims": list(array.shape)}
        packed.append({**item, "part": reply.add(flat.view(np.uint8))})
    return {"results": packed}


def _is_dim(value: object) -> bool:
    return value is None or isinstance(value, (Integral, FreeDim))


def _is_list(value: Any) -> bool:
    return isinstance(value, (tuple, list)) or getattr(value, "ndim", 0) > 0


def _shape_formulas(what: str, result: Any, count: int) -> list[list[str]]:
    is_one = _is_list(result) and all(map(_is_dim, result))
    shapes = [result] if is_one else result
    if not _is_list(shapes) or not all(_is_list(s) and all(map(_is_dim, s)) for s in shapes):
        raise Refusal(f"{what} returned {result!r}", "return shapes, as tuples of integers")
    if len(shapes) < count:
        raise Refusal(
            f"{what} returned {len(shapes)} shapes for {count} outputs", "return one for each"
        )

    def formula(dim: Any) -> str:
        return "?" if dim is None or formula_of(dim) == "-1" else formula_of(dim)

    return [list(map(formula, shape)) for shape in shapes[:count]]


def _agree(formulas: list[str], numbers: list[str], sizes: Mapping[str, int]) -> bool:
    return len(formulas) == len(numbers) and all(
        formula == "?" or str(evaluate(formula, sizes)) == number.replace("?", "-1")
        for formula, number in zip(formulas, numbers)  # noqa: B905
    )


def _infer_shapes(op: Registration, instance: Any, inputs: list[Json], count: int) -> list[str]:
    unknown = ["*"] * count  # the rule gets another turn when the sizes are known
    has_rule = op.layer_rule is not None or hasattr(instance, "infer_shape")
    if not has_rule or any(each and each["dims"] is None for each in inputs):
        return unknown
    free = sorted({dim for each in inputs if each for dim in each["dims"] if isinstance(dim, str)})
    what = _describe_call(op, "the shape rule")

    def call_rule(shapes: list[Any]) -> Any:
        if op.layer_rule is not None:
            return op.layer_rule(shapes)
        return instance.infer_shape(*(None if shape is None else tuple(shape) for shape in shapes))

    def run_rule(sizes: Mapping[str, Any]) -> list[list[str]]:
        shapes = [each and [sizes.get(dim, dim) for dim in each["dims"]] for each in inputs]
        return _shape_formulas(what, _guarded(what, lambda: call_rule(shapes)), count)

    def try_rule(samples: list[dict[str, int]]) -> Iterator[tuple[dict[str, int], list[list[str]]]]:
        for sizes in samples:
            with suppress(Refusal):  # a rule may reject sizes
                yield sizes, run_rule(sizes)

    try:
        traced = run_rule({name: FreeDim(name) for name in free})
    except Refusal as refusal:
        needs_numbers = isinstance(refusal.__cause__, (TypeError, AttributeError))
        if free and (needs_numbers or any(try_rule(small_samples(free)))):
            return unknown
        raise
    if not free:
        return [",".join(shape) for shape in traced]
    # A rule that tests a dim's type, or catches its TypeError, takes another path on numbers.
    trials = list(try_rule(small_samples(free) + large_samples(free)))
    return [
        ",".join(shape)
        if trials and all(_agree(shape, shapes[i], sizes) for sizes, shapes in trials)
        else "*"
        for i, shape in enumerate(traced)
    ]


def _infer_types(op: Registration, instance: Any, inputs: list[Json], count: int) -> list[int]:
    if not hasattr(instance, "infer_type"):
        return [0] * count
    dtypes = [each and _dtype(each["type"]) for each in inputs]

    def run_rule() -> list[str]:
        result = instance.infer_type(*dtypes)
        listed = result if isinstance(result, (tuple, list)) else [result]
        return ["None" if each is None else np.dtype(each).name for each in listed]

    what = _describe_call(op, "the type rule")
    names = _guarded(what, run_rule)
    if len(names) != count or not all(name in _TYPE_NUMBERS for name in names):
        raise Refusal(
            f"{what} returned {', '.join(names)} for {count} outputs",
            "return a NumPy type of numbers for each",
        )
    return [_TYPE_NUMBERS[name] for name in names]


def _load(request: Json, message: Message, _reply: Message) -> Json:
    os.chdir(message.text(request["working_dir"]))
    paths = [message.text(part) for part in request["files"]]
    _guarded("importing " + ", ".join(paths), lambda: load_files(paths))
    return {}


def _list(request: Json, _message: Message, reply: Message) -> Json:
    described = [
        _guarded(f"reading the signatures of {op.name}", lambda n=n, op=op: _describe(n, op, reply))  # type: ignore[misc]
        for n, op in enumerate(registrations[request["first"] :], request["first"])
    ]
    return {"operators": described}


def _infer(request: Json, message: Message, _reply: Message) -> Json:
    op = registrations[request["operator"]]
    has_methods = hasattr(op.cls, "infer_shape") or hasattr(op.cls, "infer_type")
    instance = _construct(op, request, message) if has_methods else None
    return {
        "types": _infer_types(op, instance, request["inputs"], request["outputs"]),
        "shapes": _infer_shapes(op, instance, request["inputs"], request["outputs"]),
    }


def _create(request: Json, message: Message, _reply: Message) -> Json:
    op = registrations[request["operator"]]
    name = message.text(request["method"])
    method = getattr(_construct(op, request, message), name, None)
    if not callable(method):
        raise Refusal(
            f"the class of {op.name} ({op.file}:{op.line}) has no method {name!r}",
            'add the method, or correct the node\'s attribute "compute"',
        )
    number = next(_next_instance)
    _instances[number] = _describe_call(op, name), method
    return {"instance": number}


def _compute(request: Json, message: Message, reply: Message) -> Json:
    what, method = _instances[request["instance"]]
    inputs = [message.array(each) for each in request["inputs"]]
    return _pack_results(what, _guarded(what, lambda: method(*inputs)), reply)


def _call(request: Json, message: Message, reply: Message) -> Json:
    name = message.text(request["function"])
    found = [vars(each)[name] for each in modules.values() if callable(vars(each).get(name))]
    if not found:
        raise Refusal(f"there is no function {name} in {', '.join(modules)}", "define it there")
    inputs = [message.array(each) for each in request["inputs"]]
    attrs = _read_attrs(request, message)
    # An operator may have attributes that its author never wrote, such as DALI's seed.
    parameters = _parameters(found[0])
    if all(each.kind != each.VAR_KEYWORD for each in parameters):
        attrs = {each.name: attrs[each.name] for each in parameters if each.name in attrs}
    return _pack_results(name, _guarded(name, lambda: found[0](*inputs, **attrs)), reply)


_HANDLERS = {
    "load": _load,
    "list": _list,
    "infer": _infer,
    "create": _create,
    "compute": _compute,
    "call": _call,
}


def answer(parts: Sequence[bytearray]) -> list[Any]:
    """The parts of the reply are contiguous buffers. The request's become the user's arrays."""
    request, reply = json.loads(parts[0]), Message([b""])
    for number in request["drop"]:
        _instances.pop(number, None)
    try:
        header = _HANDLERS[request["do"]](request, Message(parts), reply)
    except Refusal as refusal:
        header = {"cause": _printable(refusal.cause), "fix": _printable(refusal.fix)}
    return [json.dumps(header).encode(), *reply.parts[1:]]
