"""ONNX's reference evaluator in float64: the judge where float32 engines cannot be each other's."""

import math
from collections.abc import Callable
from importlib import import_module

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from bench.engines.engine import Engine
from bench.job import Job
from bench.tensors import Array, Run, Tensors


def widen_tensor(tensor: TensorProto) -> None:
    if tensor.data_type == TensorProto.FLOAT:
        values = numpy_helper.to_array(tensor).astype(np.float64)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))


def widen(graph: onnx.GraphProto) -> None:
    """For a graph without subgraphs."""
    for tensor in graph.initializer:
        widen_tensor(tensor)
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        widen_tensor(attribute.t)
        if attribute.name in ("to", "dtype") and attribute.i == TensorProto.FLOAT:
            attribute.i = TensorProto.DOUBLE


def retyped(array: Array, old: type, new: type) -> Array:
    return array.astype(new) if array.dtype == old else array


def gather_elements(data: Array, indices: Array, axis: int = 0) -> tuple[Array]:
    """The evaluator's own refuses indices that are smaller than the data, which ONNX allows."""
    places: list[Array] = [*np.indices(indices.shape)]
    places[axis] = indices
    return (data[tuple(places)],)


def batch_normalization(x: Array, *operands: Array, epsilon: float, **_: object) -> tuple[Array]:
    """Before opset 14 the evaluator's own mixes the batch's statistics in, as if in training."""
    scale, bias, mean, variance = (v.reshape(-1, *[1] * (x.ndim - 2)) for v in operands)
    return ((x - mean) / np.sqrt(variance + epsilon) * scale + bias,)


def erf(x: Array) -> tuple[Array]:
    """The evaluator's own rounds to float32."""
    return (np.vectorize(math.erf, otypes=[x.dtype])(x),)


MENDED: dict[str, Callable[..., tuple[Array]]] = {
    "GatherElements": gather_elements,
    "BatchNormalization": batch_normalization,
    "Erf": erf,
}


class Float64(Engine):
    title = "float64"
    package = "onnx"

    def load(self, job: Job, threads: int) -> Run:
        model = onnx.load(job.model)
        widen(model.graph)
        operator = import_module("onnx.reference.op_run").OpRun
        mended = [type(op, (operator,), {"_run": staticmethod(run)}) for op, run in MENDED.items()]
        evaluator = import_module("onnx.reference").ReferenceEvaluator(model, new_ops=mended)

        def run(inputs: Tensors) -> list[Array]:
            feed = {name: retyped(x, np.float32, np.float64) for name, x in inputs.items()}
            return [retyped(y, np.float64, np.float32) for y in evaluator.run(None, feed)]

        return run
