"""A loaded offline model."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from openatc import _core, _values
from openatc._errors import raise_invalid
from openatc._runner import Runner
from openatc._stream import Stream
from openatc._values import KINDS, Port, dtype_of


class Description(NamedTuple):
    """What the source model says about itself, in the names of ONNX's fields."""

    producer_name: str
    producer_version: str
    model_version: int
    domain: str
    doc_string: str
    graph_name: str
    graph_doc_string: str


def _ports(rows: Iterable["_core._Port"]) -> tuple[Port, ...]:
    return tuple(
        Port(
            name,
            type_text,
            KINDS[kind],
            is_optional,
            dtype_of(dtype) if dtype else None,
            dtype_of(key_dtype) if key_dtype else None,
            None if shape is None else tuple(shape),
        )
        for name, type_text, kind, is_optional, dtype, key_dtype, shape in rows
    )


class Model:
    """An offline model, from a path or from bytes. Any number of threads may run it at once.

    `threads` counts the caller; 0 takes all the cores that the process may use. A file is mapped,
    and may be deleted, replaced or overwritten while loaded. Read-only memory must not change
    unless `copy=True`, since it may be used in place.

    `trust_embedded_code=True` runs the operator libraries that `embed_opp` put in the file. They
    are native code, with all the rights of this process.

    A pickle holds the whole model and these options, but no installed package.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    metadata: dict[str, str]  # the ONNX file's metadata_props
    description: Description
    threads: int

    def __init__(
        self,
        source: str | os.PathLike[str] | bytes | bytearray | memoryview,
        threads: int = 0,
        *,
        verify_checksums: bool = True,
        copy: bool = False,
        trust_embedded_code: bool = False,
    ) -> None:
        self._options: dict[str, Any] = {
            "threads": threads,
            "verify_checksums": verify_checksums,
            "trust_embedded_code": trust_embedded_code,
        }
        is_path = False
        if isinstance(source, bytes | bytearray | memoryview):
            view = memoryview(source)
            copy = copy or not view.readonly
        else:
            view, is_path = memoryview(os.fsencode(source)), True
        self._core = _core.Model(
            view, is_path, threads, verify_checksums, copy, trust_embedded_code
        )
        self.inputs = _ports(self._core.inputs())
        self.outputs = _ports(self._core.outputs())
        self.metadata = self._core.metadata()
        self.description = Description(*self._core.description())
        self.threads = self._core.threads()
        self._runner = Runner(self._core, None, self.inputs, range(len(self.inputs)))

    def __getstate__(self) -> tuple[NDArray[np.uint8], dict[str, Any]]:
        # As an array, the file can travel out of band, and through shared memory.
        return self._core.file(), self._options

    def __setstate__(self, state: tuple[NDArray[np.uint8], dict[str, Any]]) -> None:
        file, options = state
        Model.__init__(self, file.data, **options)

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any] = (),
        *,
        outputs: Sequence[str] | None = None,
        last_position: bool = False,
        cancel: _core.CancelToken | None = None,
    ) -> list[Any]:
        """Takes inputs by name or in order, and returns the outputs in order.

        A tensor is a NumPy or DLPack array, a sequence a list, a map a dict, and an empty optional
        None. Contiguous arrays are not copied. Other threads run meanwhile.

        `outputs` names the only ones to compute. With `last_position`, a decoder computes only
        `logits[:, -1:]`.

        Once `cancel` is cancelled, the run raises CancelledError before its next node.
        """
        return self._runner.run(inputs, outputs, last_position, cancel)

    def stream(self, state: Mapping[str, str] | None = None) -> Stream:
        """State that stays between runs. `state` maps inputs to the outputs that feed them.

        By default, each "present" output goes to the "past" input of the same name.
        """
        if not isinstance(state, Mapping | None):
            raise_invalid(
                "state", f"it is a {type(state).__name__}", 'give a dict, such as {"h": "hn"}'
            )
        pairs = [(_values.encode(str(i)), _values.encode(str(o))) for i, o in (state or {}).items()]
        return Stream(self._core, self._core.stream(pairs), self.inputs, self.outputs)

    def __repr__(self) -> str:
        return f"Model(inputs={self.inputs}, outputs={self.outputs})"
