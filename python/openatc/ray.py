"""Batch inference on Ray Data. It needs the extra `openatc[ray]`.

>>> from openatc.ray import predictor
>>> scored = dataset.map_batches(predictor("net.om"), batch_size=64, num_cpus=4)
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from openatc._batches import Batch, BatchModel
from openatc._errors import raise_with_code
from openatc._model import Model

try:
    import ray

    from openatc._shipment import Shipment
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f"{error}; run: pip install 'openatc[ray]'") from error

__all__ = ["Predictor", "predictor"]


class Predictor:
    """Base of the classes that `predictor` makes. Each actor has one instance, with its `model`."""

    model: Model
    _parcel: Any  # A reference into Ray's object store, which holds one copy on each node.

    def __init__(self) -> None:
        file, options, shipment, columns = ray.get(self._parcel)
        self._package_files = shipment.install()
        cpus = ray.get_runtime_context().get_assigned_resources().get("CPU", 1)
        self.model = Model(file.data, **{**options, "threads": max(1, int(cpus))})
        self._batches = BatchModel(self.model, **columns)

    def __call__(self, batch: Mapping[str, Any]) -> Batch:
        return self._batches.run(batch)


def _file_and_options(model: Model | str | os.PathLike[str] | bytes) -> tuple[Any, dict[str, Any]]:
    if isinstance(model, Model):
        return model.__getstate__()
    if isinstance(model, bytes):
        return np.frombuffer(model, np.uint8), {}
    try:
        return np.frombuffer(Path(model).read_bytes(), np.uint8), {}
    except OSError as error:
        code = "NOT_FOUND" if isinstance(error, FileNotFoundError) else "IO_ERROR"
        raise_with_code(code, os.fspath(model), str(error.strerror), "give an offline model's path")


def predictor(
    model: Model | str | os.PathLike[str] | bytes,
    *,
    inputs: Mapping[str, str] | None = None,
    outputs: Mapping[str, str] | None = None,
    keep: Iterable[str] | None = None,
    packages: Iterable[str | os.PathLike[str]] | None = None,
    **load_options: Any,
) -> type[Predictor]:
    """A class for `Dataset.map_batches` that runs an offline model. Workers need none of its files.

    `inputs` and `outputs` map the model's names to columns; by default a column has the name of its
    port. With `outputs`, only those named are returned. `keep` lists the columns to pass through;
    by default, those that the model does not read.

    `packages` lists the package folders, libraries and Python operator files to ship; by default,
    all that this process has on its search path, has loaded or has defined. `load_options` are
    those of `Model`, except that an actor takes a thread for each whole CPU of its `num_cpus`.
    """
    if "threads" in load_options:
        raise TypeError("an actor's threads follow its CPU share; give num_cpus to map_batches")
    file, options = _file_and_options(model)
    shipment = Shipment.of_this_process() if packages is None else Shipment.of(packages)
    columns = {"inputs": inputs, "outputs": outputs, "keep": None if keep is None else list(keep)}

    class OpenAtcPredictor(Predictor):
        _parcel = ray.put((file, options | load_options, shipment, columns))

    return OpenAtcPredictor
