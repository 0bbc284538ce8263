"""The arguments and results of a run, of a model or of a stream."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from openatc import _core, _values
from openatc._errors import raise_invalid
from openatc._values import Port


@dataclass(frozen=True, slots=True)
class Runner:
    model: _core.Model
    stream: _core.Stream | None
    ports: tuple[Port, ...]  # all of the model's inputs
    order: Sequence[int]  # those that a list gives

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        outputs: Sequence[str] | None,
        last_position: bool,
        cancel: _core.CancelToken | None,
    ) -> list[Any]:
        names = None if outputs is None else _output_names(outputs)
        results = self.model.run_arrays(inputs, self.stream, names, bool(last_position), cancel)
        if results is None:
            packed: list[Any] = [None] * len(self.ports)
            for index, value in self._by_index(inputs):
                if value is not None or self.stream is None:
                    packed[index] = _values.pack(value, self.ports[index])
            results = self.model.run(packed, self.stream, names, bool(last_position), cancel)
        return list(map(_values.unpack, results))

    def _by_index(self, inputs: Mapping[str, Any] | Sequence[Any]) -> Iterable[tuple[int, Any]]:
        if isinstance(inputs, Mapping):
            index_of = self.model.input_index
            return [(index_of(_values.encode(str(name))), value) for name, value in inputs.items()]
        if not isinstance(inputs, list | tuple):
            raise_invalid(
                "inputs",
                f"run takes a dict or a list, not a {type(inputs).__name__}",
                "for a single input, call run([x])",
            )
        if len(inputs) > len(self.order):
            names = ", ".join(f'"{self.ports[index].name}"' for index in self.order)
            owner = "model" if self.stream is None else "stream"
            raise_invalid(
                "inputs",
                f"{len(inputs)} were given, and the {owner} has {len(self.order)}",
                f"give {names or 'none'}",
            )
        return zip(self.order, inputs, strict=False)


def _output_names(outputs: Sequence[str]) -> list[bytes]:
    if isinstance(outputs, str | bytes):
        raise_invalid("outputs", "it is one name, not a list", f"give [{outputs!r}]")
    return [_values.encode(str(name)) for name in outputs]
