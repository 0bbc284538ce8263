"""Compiles a model again for the feeds that ONNX Runtime takes and its declarations exclude."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np

import openatc
from openatc.onnxruntime._ports import Declared, Dim, Shape
from openatc.onnxruntime._source import Source

_MOST_KEPT = 4


class Variants:
    def __init__(
        self, source: Source, inputs: Mapping[str, Declared], fixed: set[str], threads: int
    ) -> None:
        """`inputs` has those with an initializer too. Options gave sizes to the `fixed` ones."""
        self._threads = threads
        self._declared = {name: port.shape for name, port in inputs.items()}
        self._shapes = {name: self._declared[name] or () for name in fixed}
        self._lock = threading.Lock()
        self._models: dict[tuple[Any, ...], openatc.Model] = {}
        self._source = source
        self.model((), {})

    def model(self, fed: tuple[str, ...], ranks: Mapping[str, int]) -> openatc.Model:
        """For feeds with these initializers, and with `ranks` for what is declared a scalar."""
        key = (fed, *ranks.items())
        model = self._models.get(key)
        if model is not None:
            return model
        with self._lock:
            model = self._models.get(key)
            if model is None:
                model = self._compile(fed, ranks, self._shapes)
                self._models = dict([*self._models.items(), (key, model)][-_MOST_KEPT:])
            return model

    def separate_dims(
        self, fed: tuple[str, ...], ranks: Mapping[str, int], feeds: Mapping[str, Any]
    ) -> openatc.Model:
        """The model in which dims share a name only if they have always had one size.

        Names are only ever split, so a session compiles at most once for each of its dims.
        """
        with self._lock:
            names: dict[str, dict[int, str]] = {}
            current = {**self._declared, **self._shapes}
            taken = {dim for shape in current.values() for dim in shape or ()}

            def rename(dim: Dim, size: int) -> Dim:
                if not isinstance(dim, str):
                    return dim
                by_size = names.setdefault(dim, {size: dim})
                if size not in by_size:
                    name = dim
                    while name in taken:
                        name += "_"
                    taken.add(name)
                    by_size[size] = name
                return by_size[size]

            shapes = dict(self._shapes)
            for name, shape in current.items():
                given = np.shape(feeds.get(name, 0)) if shape else ()
                if shape and len(given) == len(shape):
                    renamed = tuple(map(rename, shape, given))
                    if renamed != shape:
                        shapes[name] = renamed
            if shapes != self._shapes:
                self._models = {(fed, *ranks.items()): self._compile(fed, ranks, shapes)}
                self._shapes = shapes
        return self.model(fed, ranks)

    def _compile(
        self, fed: tuple[str, ...], ranks: Mapping[str, int], shapes: Mapping[str, Shape]
    ) -> openatc.Model:
        free = {name: (None,) * rank for name, rank in ranks.items()}
        return self._source.compiled(fed, {**shapes, **free}, self._threads)
