"""ONNX Runtime in a process of its own, because some empty tensors crash it."""

import faulthandler
import functools
import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

import numpy as np
import onnx

from tests.random_graphs.plain_twin import HALF, NOISE_LENGTH, Twin
from tests.support.onnx_helpers import onnxruntime_session


def _crash_quietly():
    faulthandler.disable()
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # in place of a sanitizer's handler


@functools.cache
def _worker():
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(1, context, initializer=_crash_quietly)


@functools.lru_cache(maxsize=1)
def _open(serialized):
    twin = Twin(onnx.load_from_string(serialized))
    return onnxruntime_session(twin.model), twin.output_types


def _run(serialized, feeds, draw):
    noise = np.random.default_rng(draw).uniform(-1, 1, NOISE_LENGTH) * (draw > 0)
    feeds = {k: x.astype(np.float32) if x.dtype == np.float16 else x for k, x in feeds.items()}
    try:
        session, types = _open(serialized)
        outputs = session.run(None, feeds | {"noise": noise.astype(np.float32)})
    except Exception:
        return None
    return [y.astype(np.float16) if t == HALF else y for y, t in zip(outputs, types, strict=True)]


def expected_outputs(model, feeds, draw=0):
    """None where it gives no answer. Each `draw` but 0 has noise of its own."""
    try:
        return _worker().submit(_run, model.SerializeToString(), feeds, draw).result()
    except BrokenExecutor:
        _worker.cache_clear()
        return None
