import gc
import logging
import pickle
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import caffe_helpers
import openatc
from onnx_helpers import assert_close, load, parse, random, run_node

SUBTRACT = parse("g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }")
A, B = random(2, 3), random(3)


@pytest.fixture(scope="module")
def subtract():
    return load(SUBTRACT)


def passing_through(value_type):
    """A model whose output is its input."""
    info = helper.make_value_info("x", value_type)
    return load(helper.make_model(helper.make_graph([], "through", [info], [info])))


def tensor_type(element_type, shape=None):
    return helper.make_tensor_type_proto(element_type, shape)


def test_every_kind_of_source_gives_the_same_file(tmp_path):
    onnx.save(SUBTRACT, tmp_path / "net.onnx")
    sources = [tmp_path / "net.onnx", str(tmp_path / "net.onnx"), SUBTRACT.SerializeToString()]
    assert openatc.compile(SUBTRACT, tmp_path / "first.om") == f"{tmp_path}/first.om"
    for source in sources:
        assert openatc.compile(source, tmp_path / "net") == f"{tmp_path}/net.om"
        assert (tmp_path / "net.om").read_bytes() == (tmp_path / "first.om").read_bytes()


def test_lists_inputs_and_outputs(subtract):
    assert [(p.name, p.dtype, p.shape) for p in subtract.inputs] == [
        ("a", np.float32, ("N", 3)),
        ("b", np.float32, (3,)),
    ]
    assert [(p.name, p.kind, p.type) for p in subtract.outputs] == [("y", "tensor", "f32[N,3]")]


@pytest.mark.parametrize("input_shape", ["a:5,3", {"a": (5, 3)}])
def test_flags_are_those_of_atc(input_shape):
    assert load(SUBTRACT, input_shape=input_shape, strict_math=True).outputs[0].shape == (5, 3)


@pytest.mark.parametrize(
    "a",
    [
        A,
        np.asfortranarray(A),
        np.repeat(A, 2, axis=1)[:, ::2],
        A.astype(">f4"),
        np.frombuffer(b"x" + A.tobytes(), np.float32, offset=1).reshape(2, 3),
        A.tolist(),
    ],
    ids=["plain", "fortran", "strided", "big-endian", "unaligned-read-only", "lists"],
)
def test_any_layout_by_name_or_in_order(subtract, a):
    assert_close(subtract.run([a, B]), [A - B], 0, 0)
    assert_close(subtract.run({"b": B, "a": a}), [A - B], 0, 0)


def test_outputs_are_the_callers():
    model = passing_through(tensor_type(TensorProto.FLOAT))
    x = A.copy()
    (first,) = model.run([x])
    model.run([x + 1])
    del model
    first += 1
    assert_close([x, first], [A, A + 1], 0, 0)


def test_outputs_share_no_memory_with_weights_inputs_or_each_other():
    model = load(
        parse(
            """g (float[3] x, seq(float[3]) s)
            => (float[3] w, float[3] y, float[3] y, seq(float[3]) s) { y = Neg(x) }""",
            initializers={"w": B},
        )
    )
    item = B.copy()
    for _ in range(2):
        w, y, y_again, (item_out,) = model.run([B, [item]])
        for output in (w, y, item_out):
            output *= 2
        assert_close([w, y_again, item], [2 * B, -B, B], 0, 0)


@pytest.mark.parametrize("number", [n for n in range(1, 27) if n != TensorProto.STRING])
@pytest.mark.parametrize("shape", [(), (0, 2), (3,)])
def test_every_element_type_passes_through(number, shape):
    x = np.ones(shape).astype(helper.tensor_dtype_to_np_dtype(number))
    assert_close(passing_through(tensor_type(number)).run([x]), [x], 0, 0)


def test_negative_sub_byte_integers_keep_their_sign():
    x = np.array([-8, -1, 7]).astype(ml_dtypes.int4)
    assert run_node("Cast", [x], to=TensorProto.INT32)[0].tolist() == [-8, -1, 7]


@pytest.mark.parametrize("x", [["é", "", "a\0b"], np.array(["é", "b"]), np.array("one", object)])
def test_strings(x):
    (y,) = passing_through(tensor_type(TensorProto.STRING)).run([x])
    assert y.tolist() == np.array(x, object).tolist()


def test_sequences_maps_and_optionals():
    floats = tensor_type(TensorProto.FLOAT)
    sequence = helper.make_sequence_type_proto(floats)
    words = helper.make_map_type_proto(TensorProto.STRING, floats)
    for value_type, value in [
        (sequence, [A, B]),
        (sequence, []),
        (words, {"a": 0.5, "b": 2.0}),
        (words, {}),
        (helper.make_sequence_type_proto(words), [{"a": 1.0}]),
        (helper.make_optional_type_proto(floats), None),
        (helper.make_optional_type_proto(sequence), [A]),
    ]:
        assert_close(passing_through(value_type).run([value]), [value], 0, 0)


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"a": A, "c": B}, r'input "c".*"a": f32\[N,3\]'),
        ({"a": A}, 'input "b".*no value'),
        ([A, B, B], "3 were given"),
        (A, r"run\(\[x\]\)"),
        ([A.astype(np.float64), B], r"expected f32\[N,3\], got f64\[2,3\]"),
        ([A.T, B], r"got f32\[3,2\]"),
        ([[[1, 2, 3], [4]], B], "unequal"),
        ([np.array([None]), B], "NoneType"),
        ([np.zeros(3, "datetime64[s]"), B], "datetime64"),
    ],
)
def test_bad_inputs_are_explained(subtract, inputs, message):
    with pytest.raises(openatc.InvalidError, match=f"(?s){message}") as caught:
        subtract.run(inputs)
    assert caught.value.code == "PARAM_INVALID"
    assert caught.value.place and caught.value.cause and caught.value.fix


@pytest.mark.parametrize("value", [1.5, 300, 300.0, -1, float("nan"), float("inf")])
def test_python_numbers_are_not_cut_to_fit(value):
    model = passing_through(tensor_type(TensorProto.UINT8))
    assert_close(model.run([[2, 255]]), [np.array([2, 255], np.uint8)])
    with pytest.raises(openatc.InvalidError, match="cannot hold"):
        model.run([[value]])


@pytest.mark.parametrize(
    ("element_type", "values"),
    [(TensorProto.UINT64, [2**63 + 1, 1]), (TensorProto.INT64, [2**53 + 1, 1.0])],
)
def test_large_python_integers_are_not_rounded(element_type, values):
    assert passing_through(tensor_type(element_type)).run([values])[0].tolist() == values


def test_errors_have_types(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing.om") as caught:
        openatc.Model(tmp_path / "missing.om")
    assert pickle.loads(pickle.dumps(caught.value)).code == "NOT_FOUND"
    with pytest.raises(openatc.InvalidError, match="input_shape"):
        openatc.compile(SUBTRACT, tmp_path / "net", input_shap="a:1,3")
    with pytest.raises(TypeError, match="ModelProto"):
        openatc.compile(7, tmp_path / "net")
    openatc.compile(SUBTRACT, tmp_path / "net")
    with pytest.raises(openatc.CorruptFileError, match="cut short"):
        openatc.Model((tmp_path / "net.om").read_bytes()[:-1])
    with pytest.raises(openatc.InvalidError, match="threads"):
        openatc.Model(tmp_path / "net.om", threads=-1)


def test_warnings_and_notes_reach_python(caplog, capfd, tmp_path):
    text = "batch_norm_param { use_global_stats: false }"
    net = caffe_helpers.inputs(x=[2, 3]) + caffe_helpers.layer("BatchNorm", text)
    with pytest.warns(openatc.ModelWarning, match="own statistics"):
        caffe_helpers.load(tmp_path, net, {"y": [B, B, B[:1]]})
    with caplog.at_level(logging.INFO, "openatc"):
        load(parse("g (float[2] x) => (float[7] y) { y = Neg(x) }"))
    assert "f32[7]" in caplog.text
    assert capfd.readouterr().err == ""


def test_a_copied_model_does_not_need_its_file(tmp_path):
    model = parse("g (float[3] x) => (float[3] y) { y = Add(x, w) }", initializers={"w": B})
    path = openatc.compile(model, tmp_path / "net")
    loaded = openatc.Model(path, copy=True)
    (tmp_path / "net.om").write_bytes(b"overwritten")
    assert_close(loaded.run([B]), [B + B], 0, 0)


def test_threads_share_a_model(subtract):
    inputs = [random(1 + seed % 7, 3, seed=seed) for seed in range(200)]
    with ThreadPoolExecutor(4) as pool:
        outputs = list(pool.map(lambda a: subtract.run([a, B])[0], inputs))
    assert_close(outputs, [a - B for a in inputs], 0, 0)


def test_backend():
    assert openatc.backend.supports_device("CPU")
    assert not openatc.backend.supports_device("CUDA:0")
    assert_close(openatc.backend.prepare(SUBTRACT).run([A, B])["y"], A - B)
    assert_close(openatc.backend.run_model(SUBTRACT, {"a": A, "b": B}), [A - B])
    node = helper.make_node("Clip", ["x", "", "high"], ["y"])
    assert_close(openatc.backend.run_node(node, [A, np.float32(0)]), [np.minimum(A, 0)])


def test_only_the_backend_imports_onnx():
    code = "import sys, openatc; assert 'onnx' not in sys.modules; openatc.backend.prepare"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "actual",
    [[A + 0.01], [A.astype(np.float64)], [A[None]], [A, A], [np.full_like(A, np.nan)], [None]],
)
def test_the_comparison_that_tests_use_can_fail(actual):
    with pytest.raises(AssertionError):
        assert_close(actual, [A])


def test_an_error_does_not_keep_the_inputs_until_a_collection(subtract):
    wrong = random(2, 4)
    watch = weakref.ref(wrong)
    gc.disable()
    try:
        with suppress(openatc.InvalidError):
            subtract.run([wrong, B])
        del wrong
        assert watch() is None
    finally:
        gc.enable()
