"""The loaded operators as functions: `fn.custom_dummy(batch, device="gpu")`.

Inputs and results are arrays whose first axis is the batch. DALI's own operators are not here.
"""

import re
from collections.abc import Callable
from typing import Any

from nvidia.dali import _operators


def _letters(name: str) -> str:
    # DALI has special rules for where underscores go around digits and acronyms.
    return name.lower().replace("_", "")


def __getattr__(name: str) -> Callable[..., Any]:
    operator = _operators.find(__name__, name, _letters)

    def function(*inputs: Any, **arguments: Any) -> Any:
        return operator(inputs, arguments)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = operator.doc
    function.__dict__["__signature__"] = operator.signature
    return function


def __dir__() -> list[str]:
    word_start = r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z0-9])(?=[A-Z][a-z])"
    return [re.sub(word_start, "_", name).lower() for name in _operators.loaded()]
