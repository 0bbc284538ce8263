"""A model among other libraries' arrays, threads and processes."""

import copy
import ctypes
import multiprocessing
import pickle
import subprocess
import sys
import threading
import tracemalloc
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest

import openatc
from onnx_helpers import assert_close, load, parse, random

# Whole numbers, so that the product is exact in any order.
W, X = np.round(8 * random(256, 256, seed=1)), np.round(8 * random(64, 256, seed=2))
PRODUCT = parse(
    "g (float[N,256] x) => (float[N,256] y) { y = MatMul(x, w) }", initializers={"w": W}
)
EXPECTED = [(X.astype(np.float64) @ W).astype(np.float32)]


@pytest.fixture(scope="module")
def product(tmp_path_factory):
    return openatc.Model(openatc.compile(PRODUCT, tmp_path_factory.mktemp("om") / "net"), threads=2)


class Exported:
    """Speaks DLPack and nothing else. `code` relabels the elements, for types that NumPy lacks."""

    def __init__(self, array, code=None, device=1):
        self.array, self.code, self.device = array, code, device

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **options):
        if self.code is None and self.device == 1:
            return self.array.__dlpack__(**options)
        capsule = self.array.__dlpack__()
        signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        tensor = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor")
        # DLTensor: data, device type, device number, rank, type code.
        ctypes.c_int32.from_address(tensor + 8).value = self.device
        if self.code is not None:
            ctypes.c_uint8.from_address(tensor + 20).value = self.code
        return capsule


def read_only(array):
    view = array.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X[::-1].copy()[::-1], read_only(X)])
def test_dlpack_arrays_in_any_layout(product, x):
    assert_close(product.run([Exported(x)]), EXPECTED)


@pytest.mark.parametrize(
    ("name", "dtype", "code"),
    [("bfloat16", ml_dtypes.bfloat16, 4), ("float8e4m3fn", ml_dtypes.float8_e4m3fn, 10)],
)
def test_dlpack_types_that_numpy_lacks(name, dtype, code):
    model = load(parse(f"g ({name}[3,2] x) => (float[3,2] y) {{ y = Cast<to=1>(x) }}"))
    values = np.array([[1, -2.5, 0.125], [4, 0, -48]], np.float32)
    bits = values.astype(dtype).view(f"u{np.dtype(dtype).itemsize}")
    assert_close(model.run([Exported(bits.T, code)]), [values.T], 0, 0)


def test_an_array_on_a_gpu_is_refused(product):
    with pytest.raises(openatc.InvalidError, match="(?s)Exported cannot be read.*CPU's memory"):
        product.run([Exported(X, device=2)])


@pytest.mark.parametrize(
    ("wrap", "is_copied"),
    [(np.asarray, False), (read_only, False), (Exported, False), (np.transpose, True)],
)
def test_only_strided_arrays_are_copied(wrap, is_copied):
    model = load(parse("g (float[N,N] x) => (float[1,1] y) { y = ReduceMax(x) }"))
    x = random(512, 512)
    tracemalloc.start()
    try:
        (y,) = model.run([wrap(x)])
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (y.item(), peak >= x.nbytes) == (x.max(), is_copied)


def test_a_run_releases_the_gil(product):
    # With this interval, a thread gets the GIL only when another gives it up.
    interval, go, went = sys.getswitchinterval(), threading.Event(), []
    sys.setswitchinterval(1000)
    other = threading.Thread(target=lambda: went.append(go.wait()))
    try:
        other.start()
        go.set()
        assert any(product.run([X]) and went for _ in range(5000))
    finally:
        sys.setswitchinterval(interval)
        other.join()


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_a_pickle_holds_the_model_that_was_loaded(tmp_path, protocol):
    model = openatc.Model(openatc.compile(PRODUCT, tmp_path / "net"), threads=3)
    openatc.compile(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), tmp_path / "net")
    restored = pickle.loads(pickle.dumps(model, protocol))
    assert (restored.threads, restored.inputs) == (3, model.inputs)
    del model
    assert_close(restored.run([X]), EXPECTED)


def test_a_pickle_out_of_band_outlives_the_first_model(tmp_path):
    buffers = []
    model = openatc.Model(openatc.compile(PRODUCT, tmp_path / "net"))
    pickled = pickle.dumps(model, 5, buffer_callback=buffers.append)
    assert len(pickled) < 1000
    restored = pickle.loads(pickled, buffers=buffers)
    del model, buffers
    assert_close(copy.deepcopy(restored).run([X]), EXPECTED)
    assert_close(restored.run([X]), EXPECTED)


def test_writable_memory_is_not_kept(tmp_path):
    data = Path(openatc.compile(PRODUCT, tmp_path / "net")).read_bytes()
    room = np.zeros(len(data) + 64, np.uint8)
    aligned = room[-room.ctypes.data % 64 :][: len(data)]
    aligned[:] = np.frombuffer(data, np.uint8)
    model = openatc.Model(aligned.data)
    room[:] = 0
    assert_close(model.run([X]), EXPECTED)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_runs_a_model_that_was_busy_at_the_fork(product):
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            product.run([X])

    busy = threading.Thread(target=keep_busy)
    busy.start()
    try:
        for _ in range(5):
            child = multiprocessing.get_context("fork").Process(
                target=lambda: assert_close(product.run([X]), EXPECTED), daemon=True
            )
            child.start()
            child.join(60)
            assert child.exitcode == 0
    finally:
        stop.set()
        busy.join()


def test_a_process_ends_cleanly_while_daemon_threads_run_a_model(product):
    script = """
import pickle, sys, threading, time
model, x = pickle.load(sys.stdin.buffer)
def serve():
    while True:
        model.run([x])
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
class Lingering:  # gives them time to ask for the GIL while Python finalises
    def __del__(self, sleep=time.sleep):
        sleep(0.2)
sys.modules["lingering"] = type(sys)("lingering")
sys.modules["lingering"].value = Lingering()
time.sleep(0.05)
"""
    given = pickle.dumps((product, X))
    command = [sys.executable, "-c", script]
    result = subprocess.run(command, input=given, capture_output=True, timeout=120)
    assert (result.returncode, result.stderr) == (0, b"")


def test_errors_have_the_text_of_the_command_line(tmp_path):
    def printed(*command):
        return subprocess.run(command, capture_output=True, text=True).stderr.strip()

    source, output = tmp_path / "net.onnx", tmp_path / "net.om"
    onnx.save(parse("g (float[2] a, float[3] b) => (float[2] y) { y = Add(a, b) }"), source)
    with pytest.raises(openatc.InvalidError) as caught:
        openatc.compile(source, output)
    flags = [f"--model={source}", "--framework=5", f"--output={output}"]
    assert str(caught.value) in printed("atc", *flags)

    openatc.compile(PRODUCT, output)
    output.write_bytes(output.read_bytes()[:-1])
    with pytest.raises(openatc.CorruptFileError) as caught:
        openatc.Model(output)
    assert str(caught.value) == printed("omtool", "run", output, f"--output={tmp_path}")
