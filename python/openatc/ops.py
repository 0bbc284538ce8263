"""Every operator, built in or loaded, as a function on arrays.

>>> y = ops.Gelu(x, approximate="tanh")  # or ops.gelu
>>> values, indices = ops.top_k(x, [3])
>>> help(ops.Conv)

Inputs go in order or by name, and attributes by name. `device` says where a plugin's operator
runs, and `num_outputs` asks for optional outputs. Several outputs come as a tuple.

A loaded operator takes its name from a built-in one. `ops.onnx` and `ops.microsoft` always have
the built-in operators of those domains, and `ops.find("com.example::Name")` has any other.
"""

from openatc import _operator_table

onnx = _operator_table.Namespace("ai.onnx")
microsoft = _operator_table.Namespace("com.microsoft")
_all = _operator_table.Namespace(None)


def find(name: str) -> _operator_table.Function:
    """The operator "domain::Name", or that of a name which is no Python identifier."""
    return _operator_table.find(name)


def __getattr__(name: str) -> _operator_table.Function:
    return _all.__getattr__(name)


def __dir__() -> list[str]:
    return ["find", "microsoft", "onnx", *dir(_all)]
