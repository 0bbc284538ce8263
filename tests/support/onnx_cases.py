"""The cases of the installed onnx package's test suite."""

import fcntl
import functools
import pickle
import warnings
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import numpy_helper

from scripts.sources import BUILD

DATA = Path(onnx.__file__).parent / "backend/test/data"


@dataclass
class Case:
    file: bytes
    inputs: list
    outputs: list
    rtol: float = 1e-3
    atol: float = 1e-7

    def model(self):
        """A copy, which the caller may change."""
        return onnx.ModelProto.FromString(self.file)


def fed_inputs(graph):
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def _as_value(value):
    if isinstance(value, onnx.TensorProto):
        return numpy_helper.to_array(value)
    if isinstance(value, list):
        return [_as_value(item) for item in value]
    return None if value is None else np.asarray(value)


def _generate_node_cases():
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        generated = load_model_tests(kind="node")
    cases = {}
    for case in generated:
        ((inputs, outputs),) = case.data_sets
        values = [_as_value(list(side)) for side in (inputs, outputs)]
        cases[case.name] = (case.model.SerializeToString(), *values, case.rtol, case.atol)
    return cases


@functools.cache
def node_cases():
    """By name. Generating them takes seconds, so the build folder keeps them."""
    versions = "_".join(package.__version__ for package in (onnx, np, ml_dtypes))
    file = BUILD / f"node_cases_{versions}.pickle"
    BUILD.mkdir(exist_ok=True)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not file.exists():
            partial = file.with_suffix(".partial")
            partial.write_bytes(pickle.dumps(_generate_node_cases()))
            partial.rename(file)
    fields = pickle.loads(file.read_bytes())
    return {name.removeprefix("test_"): Case(*fields[name]) for name in sorted(fields)}


def _read_values(stem, infos):
    readers = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
    }
    values = []
    for i, info in enumerate(infos):
        message, convert = readers[info.type.WhichOneof("value")]
        values.append(convert(message.FromString(Path(f"{stem}_{i}.pb").read_bytes())))
    return values


def simple_cases():
    cases = {}
    for folder in sorted((DATA / "simple").glob("test_*")):
        (data,) = folder.glob("test_data_set_*")
        graph = onnx.load(folder / "model.onnx").graph
        cases[folder.name.removeprefix("test_")] = Case(
            (folder / "model.onnx").read_bytes(),
            _read_values(data / "input", fed_inputs(graph)),
            _read_values(data / "output", graph.output),
        )
    return cases
