"""What must hold on every device, with the operators of sources/.

A driver stays in its process, so those that need another run this file: device_cases.py DEVICE.
"""

import ctypes
import gc
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from ml_dtypes import bfloat16, float8_e4m3fn
from plugin_helpers import command, custom_model, floats

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random


def rotated(x, times=1):
    return np.roll(x, -times)


def placed(model, device):
    """The loaded model, and how many nodes of each operator are on the device."""
    with tempfile.TemporaryDirectory() as folder:
        path = openatc.compile(model, f"{folder}/model", device=device)
        info = json.loads(command("omtool", "info", path, "--json").stdout)
        return openatc.Model(path, 1), info["devices"][device]


def chain():
    return custom_model("""g (float[N] x) => (float[N] y) {
        a = Neg(x)
        b = test.Rotate(a)
        c = test.Rotate(b)
        y = Relu(c) }""")


def case_free_dims_and_empty_tensors(device):
    model, nodes = placed(chain(), device)
    assert nodes == {"CopyToDevice": 1, "Rotate": 2, "CopyToHost": 1}
    for size in (5, 0, 70000, 1, 5):
        x = random(size)
        assert_close(model.run([x]), [np.maximum(rotated(-x, 2), 0)])


def case_a_value_crosses_once_however_many_read_it(device):
    text = """g (float[4] x) => (float[4] a, float[4] again, float[4] n, float[8] y, float[4] i) {
        a = test.Rotate(x)
        again = Identity(a)
        n = Neg(a)
        y = test.Join(a, x)
        i = Abs(x) }"""
    model, nodes = placed(custom_model(text), device)
    assert (nodes["CopyToDevice"], nodes["CopyToHost"]) == (1, 2)
    x = random(4)
    a = rotated(x)
    assert_close(model.run([x]), [a, a, -a, np.concatenate([a, x]), abs(x)])


def case_a_reshape_leaves_the_data_on_the_device(device):
    text = """g (float[N,3] x) => (float[M] y) {
        a = test.Rotate(x)
        flat = Reshape(a, shape)
        y = test.Rotate(flat) }"""
    model, nodes = placed(custom_model(text, shape=np.array([-1])), device)
    assert (nodes["CopyToDevice"], nodes["CopyToHost"]) == (1, 1)
    for x in (random(2, 3), random(0, 3)):
        assert_close(model.run([x]), [rotated(x.ravel(), 2)])


def case_an_outgrown_buffer_lasts_until_its_queued_work_is_done(device):
    text = "g (float[N] x) => (float[M] y) { a = test.Rotate(x) y = test.Join(a, a) }"
    x = random(1000)
    assert_close(load(custom_model(text), device=device).run([x]), [np.tile(rotated(x), 2)])


def case_every_type_of_whole_bytes_crosses(device):
    for dtype in (bool, np.int8, np.float16, np.complex64, bfloat16, float8_e4m3fn):
        x = np.array([1, 0, 0]).astype(dtype)
        model, inputs = node_model("Join", [x, x], domain="test")
        assert_close(load(model, device=device).run(inputs), [np.tile(x, 2)])


def with_constants():
    text = """g (float[N] x) => (float[M] y) {
        a = test.Join(x, w)
        b = test.Join(a, nothing)
        y = test.Join(w, b) }"""
    return custom_model(text, w=floats(7, 8), nothing=floats())


def case_constants_need_no_copy_node(device):
    model, nodes = placed(with_constants(), device)
    assert nodes == {"CopyToDevice": 1, "Join": 3, "CopyToHost": 1}
    assert_close(model.run([floats(1)]), [floats(7, 8, 1, 7, 8)])
    assert_close(model.run([floats()]), [floats(7, 8, 7, 8)])


def case_a_rule_reads_values_that_lie_on_the_device(device):
    text = """g (float[5] x, int64 count) => (float[N] y, float[2] z) {
        y = test.Head(x, count)
        z = test.Head(x, two) }"""
    model = load(custom_model(text, two=np.array(2)), device=device)
    x = random(5)
    for count in (3, 3, 1, 0, 4):
        assert_close(model.run([x, np.array(count)]), [x[:count], x[:2]])


def case_host_ports_are_not_copied(device):
    text = "g (float[5] x, int64 i) => (float y) { y = test.Pick(x, i) }"
    model, nodes = placed(custom_model(text), device)
    assert nodes == {"CopyToDevice": 1, "Pick": 1}
    x = random(5)
    assert_close(model.run([x, np.array(3)]), [np.array(x[3])])


def case_stored_bytes_come_back(device):
    model = custom_model("g () => (float[3] y) { y = test.Recall(w) }", w=floats(4, 5, 6))
    for where in ("cpu", device):
        assert_close(load(model, device=where).run([]), [floats(4, 5, 6)])


def case_subgraphs(device):
    text = """g (float[N] x, int64 n, bool flag) => (float[M] y) {
        first = test.Rotate(x)
        looped = Loop(n, "", first)
            <body = b (int64 i, bool go, float[N] v) => (bool on, float[N] r) {
            on = Identity(go)
            r = test.Rotate(v) }>
        y = If(flag) <then_branch = t () => (float[M] p) { p = test.Join(looped, w) },
                      else_branch = e () => (float[M] q) { q = Neg(first) }> }"""
    model, nodes = placed(custom_model(text, w=floats(9)), device)
    assert (nodes["Rotate"], nodes["Join"]) == (2, 1)
    x = random(6)
    assert_close(model.run([x, np.array(3), np.array(True)]), [np.append(rotated(x, 4), floats(9))])
    assert_close(model.run([x, np.array(0), np.array(False)]), [-rotated(x)])


def case_threads_share_a_model(device):
    model = load(with_constants(), device=device)

    def check(seed):
        x = random(20000 + seed % 3, seed=seed)
        assert_close(model.run([x]), [np.concatenate([floats(7, 8), x, floats(7, 8)])])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(40)))


def check_unwritten_memory(op, device):
    # The first writes to the arena, and the second to an output of the model.
    text = f"""g (float[N] x, bool writes) => (float[M] y, float[K] z) {{
        inner = test.{op}(x, writes)
        y = Abs(inner)
        z = test.{op}(x, writes) }}"""
    model = load(custom_model(text), device=device)
    for secret in (random(300), random(299)):
        assert_close(model.run([secret, np.array(True)]), [abs(secret), secret])
        assert_close(model.run([secret, np.array(False)]), [0 * secret] * 2, rtol=0, atol=0)


def case_unwritten_memory_shows_no_earlier_run(device):
    for op in ("Lazy", "LazyUnsized", "LazyScratch"):
        check_unwritten_memory(op, device)


def count(name):
    return ctypes.CDLL("libcuda.so.1").mockCount(name.encode())


def calls_during(action):
    names = ("allocate", "upload", "download")
    before = [count(name) for name in names]
    action()
    return tuple(count(name) - earlier for name, earlier in zip(names, before, strict=True))


def mock_a_repeated_run_copies_once_each_way_and_allocates_nothing():
    for source in (chain(), with_constants()):
        model = load(source, device="cuda")
        model.run([random(100)])
        assert calls_during(lambda model=model: model.run([random(100)])) == (0, 1, 1)


def mock_a_constant_is_uploaded_once():
    assert calls_during(lambda: load(with_constants(), device="cuda")) == (2, 1, 0)


def mock_a_shape_needs_no_download():
    text = "g (float[N] x) => (int64[1] y) { a = test.Rotate(x) y = Shape(a) }"
    model = load(custom_model(text), device="cuda")
    assert calls_during(lambda: assert_close(model.run([random(7)]), [np.array([7])]))[2] == 0


def mock_a_fault_names_the_nodes_that_were_waited_for():
    text = "g (float[4] x) => (float[4] y) { [good] a = test.Rotate(x) [bad] y = test.Stray(a) }"
    model = load(custom_model(text), device="cuda")
    for _ in range(2):
        phrases = ("CUDA_ERROR_ILLEGAL_ADDRESS", 'node "good"', 'node "bad"', "OPENATC_VERBOSE=1")
        with refused(*phrases, code="PLUGIN_FAILED"):
            model.run([random(4)])


def mock_running_out_of_memory_is_survived():
    model = load(chain(), device="cuda")
    with refused("cuMemAlloc", "CUDA_ERROR_OUT_OF_MEMORY", code="OUT_OF_MEMORY"):
        model.run([np.zeros(1 << 24, np.float32)])
    assert_close(model.run([floats(-1, -2, -3)]), [floats(3, 1, 2)])


def mock_a_class_is_destroyed_with_the_context_current():
    gc.collect()
    before = count("live")
    model = load(
        custom_model("g (float[1] x) => (float[1] y) { y = test.Hoard(x) }"), device="cuda"
    )
    assert_close(model.run([floats(3)]), [floats(3)])
    del model
    gc.collect()
    assert count("live") == before


def mock_a_forked_child_is_refused_and_frees_nothing():
    model = load(with_constants(), device="cuda")
    model.run([random(3)])
    if (child := os.fork()) == 0:
        with refused("forked", code="UNSUPPORTED"):
            model.run([random(3)])
        del model
        gc.collect()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0


def mock_nothing_is_left_behind():
    gc.collect()
    assert (count("live"), count("depth")) == (0, 0)


def named(prefix):
    return [function for name, function in globals().items() if name.startswith(prefix)]


if __name__ == "__main__":
    for case in named("case_"):
        case(sys.argv[1])
    for case in named("mock_") if "--mock" in sys.argv else ():
        case()
    print("passed")
