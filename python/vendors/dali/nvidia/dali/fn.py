"""The loaded operators as functions: `fn.custom_dummy(batch, device="gpu")`.

Inputs and results are arrays whose first axis is the batch. DALI's own operators are not here.
"""

from collections.abc import Callable
from typing import Any

from nvidia.dali import _operators


def __getattr__(name: str) -> Callable[..., Any]:
    operator = _operators.find(__name__, name, _operators.snake_case)

    def function(*inputs: Any, **arguments: Any) -> Any:
        return operator(inputs, arguments)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = operator.doc
    function.__dict__["__signature__"] = operator.signature
    return function


def __dir__() -> list[str]:
    return _operators.names(_operators.snake_case)
