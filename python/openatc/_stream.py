"""State that stays between runs of a model."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from openatc import _core
from openatc._runner import Runner
from openatc._values import Port


class Stream:
    """What `Model.stream` returns. Streams share their model, and each serves one thread at a time.

    A call that fails or is cancelled leaves the stream as it was.
    """

    inputs: tuple[Port, ...]  # the model's that are not state, like the outputs
    outputs: tuple[Port, ...]
    state: dict[str, str]  # each input that is state, and the output that feeds it

    def __init__(
        self,
        model: _core.Model,
        stream: _core.Stream,
        model_inputs: tuple[Port, ...],
        model_outputs: tuple[Port, ...],
    ) -> None:
        inputs, outputs, pairs = stream.ports()
        self.inputs = tuple(model_inputs[i] for i in inputs)
        self.outputs = tuple(model_outputs[i] for i in outputs)
        self.state = {model_inputs[i].name: model_outputs[o].name for i, o in pairs}
        self._core = stream
        self._runner = Runner(model, stream, model_inputs, inputs)
        self._model_outputs = model_outputs

    @property
    def length(self) -> int:
        """The positions so far, padding included. If no state grows, the number of runs."""
        return self._core.length()

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any] = (),
        *,
        outputs: Sequence[str] | None = None,
        last_position: bool = False,
        cancel: _core.CancelToken | None = None,
    ) -> list[Any]:
        """As `Model.run`, on the stream's inputs and outputs.

        State starts as zeros, or empty if it grows. A state among `inputs` replaces the stream's,
        and one among `outputs` is a copy.
        """
        return self._runner.run(inputs, outputs, last_position, cancel)

    def reset(self) -> None:
        """Starts again, with any batch. The caches keep their memory."""
        self._core.truncate(0)

    def truncate(self, length: int) -> None:
        """Forgets the positions from `length` on. Every state must still hold the earlier ones."""
        self._core.truncate(operator.index(length))

    def reserve(self, length: int) -> None:
        """Gives the caches room for `length` positions. Otherwise they grow as needed."""
        self._core.reserve(operator.index(length))

    def copy(self) -> "Stream":
        """A stream with the same state, which then goes its own way."""
        runner = self._runner
        return Stream(runner.model, self._core.copy(), runner.ports, self._model_outputs)

    def __copy__(self) -> "Stream":
        return self.copy()

    def __deepcopy__(self, memo: object) -> "Stream":
        return self.copy()

    def __repr__(self) -> str:
        return f"Stream(inputs={self.inputs}, outputs={self.outputs}, length={self.length})"
