"""ONNX Runtime in a process of its own, because some empty tensors crash it."""

import faulthandler
import functools
import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor

from tests.support.onnx_helpers import run_onnxruntime


def _crash_quietly():
    faulthandler.disable()
    signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # in place of a sanitizer's handler


@functools.cache
def _worker():
    context = multiprocessing.get_context("fork")
    return ProcessPoolExecutor(1, context, initializer=_crash_quietly)


def _run(model, feeds):
    try:
        return run_onnxruntime(model, feeds)
    except Exception:
        return None


def expected_outputs(model, feeds):
    """None where it gives no answer."""
    try:
        return _worker().submit(_run, model, feeds).result()
    except BrokenExecutor:
        _worker.cache_clear()
        return None
