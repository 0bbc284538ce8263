"""The loaded operators as classes: `ops.CustomDummy(device="gpu")(batch)`.

Inputs and results are arrays whose first axis is the batch. DALI's own operators are not here.
"""

from typing import Any

from nvidia.dali import _operators


def __getattr__(name: str) -> type:
    operator = _operators.find(__name__, name, str)

    def construct(self: Any, *, device: str | None = None, **arguments: Any) -> None:
        self.device = operator.backend(device)
        self._arguments = arguments

    def call(self: Any, *inputs: Any, **arguments: Any) -> Any:
        """Runs it on a batch. These arguments join the constructor's."""
        return operator(inputs, dict(**self._arguments, **arguments, device=self.device))

    construct.__name__, call.__name__ = "__init__", "__call__"
    members = {"__doc__": operator.doc, "__init__": construct, "__call__": call}
    return type(name, (), {"__module__": __name__, **members})


def __dir__() -> list[str]:
    return list(_operators.loaded())
