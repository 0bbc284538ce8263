"""Runs a model on a table, whose columns are arrays with a row in each first index."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from openatc._errors import raise_invalid
from openatc._model import Model

Batch = dict[str, NDArray[Any]]


def _require(kind: str, names: Collection[str], known: Collection[str], argument: str) -> None:
    for name in names:
        if name not in known:
            choices = ", ".join(f'"{other}"' for other in known)
            fix = f"in `{argument}`, name one of these: {choices}"
            raise_invalid(f'{kind} "{name}"', f"there is no such {kind}", fix)


def _as_column(name: str, value: Any, rows: int) -> NDArray[Any]:
    # A sequence, such as a classifier's maps of probabilities, has an item for each row.
    column = np.fromiter(value, object) if isinstance(value, list) else np.asarray(value)
    if column.shape[:1] != (rows,):
        raise_invalid(
            f'output "{name}"',
            f"it has dims {list(column.shape)} for {rows} rows, so it cannot be a column",
            "in `outputs`, name only those whose first dim is the batch",
        )
    return column


class BatchModel:
    """The arguments are those of openatc.ray.predictor."""

    def __init__(
        self,
        model: Model,
        inputs: Mapping[str, str] | None = None,
        outputs: Mapping[str, str] | None = None,
        keep: Collection[str] | None = None,
    ) -> None:
        input_names = [port.name for port in model.inputs]
        self._output_names = [port.name for port in model.outputs]
        _require("input", inputs or {}, input_names, "inputs")
        _require("output", outputs or {}, self._output_names, "outputs")
        self._model, self._keep = model, keep
        self._inputs = {name: (inputs or {}).get(name, name) for name in input_names}
        self._outputs = outputs or {name: name for name in self._output_names}
        first_dims = (port.shape[0] for port in model.inputs if port.shape)
        self._fixed_rows = next((dim for dim in first_dims if isinstance(dim, int)), None)

    def run(self, batch: Mapping[str, Any]) -> Batch:
        read = self._inputs.values()
        keep = [name for name in batch if name not in read] if self._keep is None else self._keep
        _require("column", read, batch, "inputs")
        _require("column", keep, batch, "keep")
        for column in set(keep).intersection(self._outputs.values()):
            raise_invalid(
                f'column "{column}"',
                "an output would overwrite it",
                "give the output another column in `outputs`, or leave this one out of `keep`",
            )
        feed = {name: np.asarray(batch[column]) for name, column in self._inputs.items()}
        rows = len(batch[next(iter(batch))])
        size = self._fixed_rows
        results = self._run_in_steps(feed, rows, size) if size else self._run_once(feed, rows)
        return {name: np.asarray(batch[name]) for name in keep} | results

    def _run_once(self, feed: Batch, rows: int) -> Batch:
        values = dict(zip(self._output_names, self._model.run(feed), strict=True))
        return {
            column: _as_column(name, values[name], rows) for name, column in self._outputs.items()
        }

    def _run_in_steps(self, feed: Batch, rows: int, size: int) -> Batch:
        """For a model with a fixed batch size. Repeats of the last row fill up the last step."""
        steps = []
        for start in range(0, rows, size):
            end = start + size
            chosen = slice(start, end) if end <= rows else np.arange(start, end).clip(max=rows - 1)
            steps.append(self._run_once({name: x[chosen] for name, x in feed.items()}, size))
        return {
            column: np.concatenate([step[column] for step in steps] or [np.empty(0)])[:rows]
            for column in self._outputs.values()
        }
