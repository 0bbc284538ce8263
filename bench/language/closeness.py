"""How far 4-bit weights move the logits from those of float32."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np

from bench.engines.peers import OnnxRuntime
from bench.job import Job
from bench.language.files import onnx_folder
from bench.tensors import Array, Tensors

# The shape of one layer's keys or values before the first token.
EMPTY_CACHE = (1, 3, 0, 64)


def log_probabilities(logits: Array) -> Array:
    shifted = logits.astype(np.float64) - logits.max(-1, keepdims=True)
    result: Array = shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))
    return result


def divergence(right: Array, logits: Array) -> float:
    """The Kullback-Leibler divergence of the next token's distribution, averaged over positions."""
    expected = log_probabilities(right)
    return float((np.exp(expected) * (expected - log_probabilities(logits))).sum(-1).mean())


def onnx_runtime(precision: str) -> Callable[[Tensors], Array]:
    model = onnx_folder(precision) / "model.onnx"
    run = OnnxRuntime().load(Job(model, {}, model.parent, fixed_shapes=False), threads=2)
    return lambda feeds: np.array(run(feeds)[0][0])


def all_logits(compiled: Path, tokens: Array) -> tuple[Array, Array, Array]:
    """At each position: those of float32, ours with 4 bits, and ONNX Runtime's with 4 bits."""
    model = import_module("openatc").Model(str(compiled))
    feeds = {port.name: np.zeros(EMPTY_CACHE, np.float32) for port in model.inputs}
    feeds |= {"input_ids": tokens[None], "attention_mask": np.ones_like(tokens[None])}
    return onnx_runtime("fp32")(feeds), model.run(feeds)[0][0], onnx_runtime("int4")(feeds)
