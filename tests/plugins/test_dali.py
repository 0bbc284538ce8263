"""DALI operators: those of sources/dali_operators.cc, from ONNX models."""

import shutil

import numpy as np
import pytest
from plugin_helpers import (
    OPERATORS,
    SOURCES,
    command,
    custom_model,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

import openatc
from error_helpers import refused
from fork_helpers import first_outputs_in_forks
from onnx_helpers import assert_close, check, compiled_text, load, node_model, random, run

STRICT = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
FAULT = "PLUGIN_FAILED"


@pytest.fixture(scope="module")
def dali_package(toolchain, tmp_path_factory):
    library = toolchain.build("dali_operators.cc", *STRICT)
    return make_package(tmp_path_factory.mktemp("dali"), {OPERATORS: library})


@pytest.fixture(autouse=True)
def with_dali_package(dali_package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(dali_package))


def call(op, *inputs, threads=2, **options):
    return run(*node_model(op, inputs, domain="test", **options), threads=threads)


def arguments(**attributes):
    (text,) = call("Arguments", **attributes)
    return text[0].tobytes().decode()


@pytest.mark.parametrize(
    "dtype", ["u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8", "?"]
)
def test_every_element_type_passes_through(dtype):
    x = (np.arange(24).reshape(4, 2, 3) % 5).astype(dtype)
    assert_close(call("Echo", x), [x], 0, 0)


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize("shape", [(5,), (1000, 3), (0, 3, 2), (3, 0)])
def test_scalar_samples_and_empty_batches(shape, free_dims):
    x = random(*shape)
    assert_close(call("Echo", x, free_dims=free_dims), [x], 0, 0)


def test_a_free_batch_passes_the_operator():
    text = compiled_text(custom_model("g (float[n,t] x) => (y) { y = test.Echo(x) }"))
    assert "f32[n,t]" in text and "?" not in text, text


def test_the_compiler_learns_types_and_shapes_from_the_operator():
    model, _ = node_model("Blend", [random(2, 3)], domain="test", dtype=5)
    (port,) = load(model).outputs
    assert (port.dtype, port.shape) == (np.int16, (2, 3))


def test_one_model_takes_batches_of_any_size():
    text = "g (float[N,M] x) => (y) { a = Neg(x) b = test.Blend<weights = 2.0>(a) y = Neg(b) }"
    model = load(custom_model(text), threads=2)
    for shape in [(3, 4), (7, 2), (0, 2), (3, 4), (3, 9)]:
        x = random(*shape)
        assert_close(model.run([x]), [2 * x], 0, 0)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_range_of_inputs_on_the_thread_pool(count):
    inputs = [random(5, 7, seed=i) for i in range(count)]
    weights = [0.5, -2.0, 3.0][:count]
    expected = sum(weight * x for weight, x in zip(weights, inputs, strict=True))
    assert_close(call("Blend", *inputs, weights=weights), [expected])


@pytest.mark.parametrize(
    ("dtype", "expected"),
    [
        (2, np.array([[0, 0, 1, 3, 255, 255, 0]], np.uint8)),
        (5, np.array([[-32768, -2, 1, 3, 300, 32767, 0]], np.int16)),
        (7, np.array([[-(2**63), -2, 1, 3, 300, 2**63 - 1, 0]], np.int64)),
        (10, np.array([[-np.inf, -1.5, 0.5, 2.5, 300, np.inf, np.nan]], np.float16)),
    ],
)
def test_a_type_argument_and_saturation(dtype, expected):
    x = floats(-1e30, -1.5, 0.5, 2.5, 300, 1e30, np.nan)[None]
    assert_close(call("Blend", x, dtype=dtype), [expected], 0, 0)


def test_outputs_that_are_sized_while_running():
    text = """g (float[N,M] x) => (y, n) {
        kept, count = test.Positives(x)  y = test.Echo(kept)  n = Neg(count) }"""
    model = load(custom_model(text), threads=2)
    for rows, kept in [
        ([[1, -2, 3], [-4, 5, 6]], [[1, 3], [5, 6]]),
        ([[-1, -2, 7], [8, 0, 0]], [[7], [8]]),
        ([[1, 2, 3]], [[1, 2, 3]]),
        ([[0, 0]], [[]]),
    ]:
        counts = np.array([-len(row) for row in kept], np.int32)
        assert_close(model.run([floats(*rows)]), [floats(*kept), counts], 0, 0)


def test_a_shape_that_setup_reads_from_the_data():
    model = load(node_model("CountTo", [np.int32([0, 0])], domain="test")[0])
    for size in (3, 1, 4):
        assert model.run([np.int32([size, size])])[0].tolist() == [list(range(size))] * 2


@pytest.mark.parametrize(
    ("op", "x", "outputs"),
    [("Positives", floats([1, 2], [3, 4], [5, -6]), 2), ("CountTo", np.int32([2, 2, 1]), 1)],
)
def test_samples_of_unequal_shapes_are_refused(op, x, outputs):
    with refused("output 0 has the shape [2] in sample 0 and [1] in sample 2", code=FAULT):
        call(op, x, outputs=outputs)


def test_any_number_of_inputs_and_outputs():
    inputs = [random(2, i + 1) for i in range(11)]
    model, feeds = node_model("Fan", inputs, domain="test", outputs=22, copies=2)
    check(model, feeds, inputs * 2, rtol=0, atol=0)
    with refused("the node has 3 outputs, and Fan gives 2", code=FAULT):
        call("Fan", inputs[0], outputs=3, copies=2)


def test_arguments_and_their_defaults():
    assert arguments(count=3) == "count=3 label=none flag=1 limit=0,-1 exact=1 sizes="
    assert (
        arguments(count=-1, label="none", flag=0, limit=2, sizes=[4, 5], tenth=0.2)
        == "count=-1 label=none(given) flag=0 limit=1,2 exact=0 sizes=4,5,"
    )
    assert call("Arguments", count=1, batch_size=3)[0].shape[0] == 3


def test_samples_run_in_parallel():
    (seen,) = call("Meet", random(6), threads=2)
    assert set(seen[:, 0]) == {0, 1}
    assert seen[:, 1:].tolist() == [[2, 6]] * 6


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "phrase"),
    [
        ("Echo", [np.float32(1)], {}, "input 0 is a scalar, but its first axis is the batch"),
        ("Echo", [np.complex64([1])], {}, "where Echo takes"),
        ("Blend", [random(2, 3), random(3, 3)], {}, "input 1 has 3 samples where an earlier"),
        ("Blend", [random(2, 3), random(2, 4)], {}, "input 1 differs; expected ws.InputRef"),
        ("Blend", [random(2)] * 4, {}, "4 inputs"),
        ("Blend", [random(2)], {"weights": [1.0, 2.0]}, '"weights" has 2 values'),
        ("Blend", [random(2)], {"dtype": 16}, "it has uint8, uint16"),
        ("Blend", [random(2)], {"weight": 1.0}, "weights"),
        ("Arguments", [], {}, 'required attribute "count"'),
    ],
)
def test_a_node_that_does_not_fit_fails_to_compile(op, inputs, attributes, phrase, tmp_path):
    model, _ = node_model(op, inputs, domain="test", **attributes)
    with pytest.raises(openatc.Error) as caught:
        openatc.compile(model, tmp_path / "model")
    assert phrase in str(caught.value)


def test_an_argument_that_overflows_is_refused():
    with refused(f'"count" is {2**40}, which does not fit', code=FAULT):
        arguments(count=2**40)


def test_an_operators_mistakes_are_named_and_leave_the_model_usable():
    model = load(node_model("Blunder", [random(2, 1)], domain="test")[0], threads=2)
    phrases = [
        ": no good",
        "a tensor of float was read as int32",
        "came out as int32, where the model was compiled for float; give its type in the schema",
        "output 0 was given no type",
        "the shape [1] has no axis 1",
        "the node has no input 1",
        'Blunder has no argument "size"; it has seed',
        "no tensor can have the shape [2,-1]",
        "input 0 is on the operator's own backend",
    ]
    for mistake, phrase in enumerate(phrases, 1):
        with refused(phrase, code=FAULT):
            model.run([floats([0], [mistake])])
        assert model.run([floats([0], [-1])])[0].tolist() == [[0], [-1]]


def test_an_output_that_is_only_resized_shows_no_earlier_run():
    model = load(node_model("Blunder", [random(2, 1)], domain="test")[0])
    assert model.run([floats([-7], [-8])])[0].tolist() == [[-7], [-8]]
    assert model.run([floats([10], [10])])[0].tolist() == [[0], [0]]


@pytest.mark.parametrize(("options", "count"), [({}, 4), ({"seed": 5}, 1)])
def test_forked_workers_get_seeds_of_their_own(options, count):
    model = load(node_model("Seed", [], domain="test", **options)[0])
    seed = model.run([])[0].tobytes()
    assert len({seed, *first_outputs_in_forks(model, [])}) == count
    assert model.run([])[0].tobytes() == seed


def test_gpu_operators_on_a_mock_of_cuda(toolchain, tmp_path):
    shutil.copy(toolchain.build("mock_cuda.cc"), tmp_path / "libcuda.so.1")
    library = toolchain.build(
        "dali_on_mock/reverse.cc",
        f"-I{SOURCES}/dali_on_mock",
        libraries=[f"-L{tmp_path}", "-l:libcuda.so.1"],
    )
    environment = {
        "packages": [make_package(tmp_path / "package", {OPERATORS: library})],
        "LD_LIBRARY_PATH": str(tmp_path),
        "CUDA_VISIBLE_DEVICES": "0",
    }
    text = "g (int16[N,2,3] x) => (a, b) { a = test.ReverseInferred(x) b = test.ReverseResized(x) }"
    (tmp_path / "model.onnx").write_bytes(custom_model(text).SerializeToString())
    flags = [f"--model={tmp_path}/model.onnx", f"--output={tmp_path}/model", "--device=cuda"]
    succeeded(command("atc", *flags, **environment))
    x = np.arange(30, dtype=np.int16).reshape(5, 2, 3)
    succeeded(omtool_run(tmp_path, x, **environment))
    assert_close([output(tmp_path, 0), output(tmp_path, 1)], [x[::-1]] * 2)
