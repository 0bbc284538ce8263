"""ITEX operators: those of sources/itex_operators.cc, from ONNX models."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from plugin_helpers import (
    OPERATORS,
    atc,
    custom_model,
    floats,
    make_package,
    omtool_run,
    succeeded,
)

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random, run

STRICT = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
FAULT = "PLUGIN_FAILED"
SHORT_FLOATS = [(np.float16, TensorProto.FLOAT16), (ml_dtypes.bfloat16, TensorProto.BFLOAT16)]


@pytest.fixture(scope="module")
def itex_package(toolchain, tmp_path_factory):
    library = toolchain.build("itex_operators.cc", *STRICT, libraries=["-lOpenCL"])
    return make_package(tmp_path_factory.mktemp("itex"), {OPERATORS: library})


@pytest.fixture(autouse=True)
def with_itex_package(itex_package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(itex_package))


def call(op, *inputs, **options):
    return run(*node_model(op, inputs, domain="test", **options), threads=2)


def attributes(**given):
    (text,) = call("Attributes", **given)
    return dict(pair.split("=") for pair in text.tobytes().decode().split(";")[:-1])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.float16])
@pytest.mark.parametrize("shape", [(), (0, 2), (300, 400)])
def test_a_list_input_and_a_kernel_for_each_type(dtype, shape):
    terms = [np.round(9 * random(*shape, seed=i)).astype(dtype) for i in range(3)]
    assert_close(call("Total", *terms), [terms[0] + terms[1] + terms[2]], 0, 0)


def test_a_type_without_a_kernel_gets_the_list_of_kernels():
    kernels = ["cpu, T: f32", "cpu, T: i64", "cpu, T: f16"]
    with refused("no kernel for cpu, T: i32", *kernels, code="UNSUPPORTED"):
        call("Total", np.int32([1]), np.int32([2]))


@pytest.mark.parametrize(("dtype", "number"), SHORT_FLOATS)
def test_short_floats_convert_as_numpys_do(dtype, number):
    every = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    (wide,) = call("Convert", every)
    np.testing.assert_array_equal(wide, every.astype(np.float32))
    assert np.array_equal(np.signbit(wide), every.view(np.int16) < 0)

    # Each value, each tie between two, and the floats on both sides of each tie.
    finite = np.sort(wide[np.isfinite(wide)]).astype(np.float64)
    past_the_last = 2 * finite[-1] - finite[-2]
    ties = ((finite + np.append(finite[1:], past_the_last)) / 2).astype(np.float32)
    x = np.concatenate([wide, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
    x = np.append(x, floats(1e30, -1e30))
    with np.errstate(all="ignore"):
        expected = x.astype(dtype).astype(np.float32)
    np.testing.assert_array_equal(call("Convert", x, to=number)[0].astype(np.float32), expected)


@pytest.mark.parametrize("shape", [(2, 3), (2, 3, 4, 5)])
def test_a_shape_function_and_a_temporary_as_the_output(shape):
    x = random(*shape)
    assert_close(call("SwapAxes", x, free_dims=True), [x.swapaxes(-1, -2)], 0, 0)
    (port,) = load(node_model("SwapAxes", [x], domain="test")[0]).outputs
    assert port.shape == x.swapaxes(-1, -2).shape


def test_a_list_of_types_and_outputs_without_a_rank():
    text = """g (float[2,3] a, int32[1] b) => (y, n) {
        x, n = test.Pass(a, b)  y = test.SwapAxes(x) }"""
    a, b = random(2, 3), np.int32([7])
    assert_close(run(custom_model(text), [a, b]), [a.T, b], 0, 0)


def test_attributes_and_their_defaults():
    # Types are printed by TensorFlow's numbers, and given by ONNX's.
    assert attributes(depth=1) == {
        "depth": "1",
        "rate": "-0.15",
        "flag": "0",
        "padding": "SAME",
        "kind": "9",
        "shape": "[2,3]",
        "strides": "1,-2,",
        "gains": "",
        "words": "it's,a, b,",
        "mask": "1,0,",
        "kinds": "19,",
    }
    given = attributes(depth=4, flag=1, padding="VALID", kind=6, gains=[0.5], kinds=[1, 16])
    names = ["depth", "flag", "padding", "kind", "gains", "kinds"]
    assert [given[name] for name in names] == ["4", "1", "VALID", "3", "0.5,", "1,14,"]


@pytest.mark.parametrize(
    ("op", "inputs", "given", "phrase"),
    [
        ("Total", [random(2)], {}, "N is 1, and must be at least 2"),
        ("Total", [random(2), np.int64([1, 2])], {}, "to match its earlier inputs"),
        ("Total", [np.array([True])] * 2, {}, "where Total takes"),
        ("Convert", [random(2)], {"to": 6}, "its attribute to is i32"),
        ("SwapAxes", [random(2)], {}, "the shape [2] must have at least 2 axes"),
        ("Pass", [np.int8([1])], {}, "T is int8, and must be one of float, int32"),
        ("Pass", [random(1), random(1)], {}, "passed needs as many values as given"),
        ("Attributes", [], {}, 'required attribute "depth"'),
        ("Attributes", [], {"depth": 0}, "depth is 0, and must be at least 1"),
        ("Attributes", [], {"depth": 1, "padding": "FULL"}, 'must be one of "SAME", "VALID"'),
        ("Attributes", [], {"depth": 1, "strides": [1]}, "the length of strides is 1"),
        ("Attributes", [], {"depth": 1, "kind": 1}, "kind is float, and must be one of int32"),
    ],
)
def test_a_node_that_does_not_fit_fails_to_compile(op, inputs, given, phrase, tmp_path):
    model, _ = node_model(op, inputs, domain="test", **given)
    with pytest.raises(openatc.Error) as caught:
        openatc.compile(model, tmp_path / "model")
    assert phrase in str(caught.value)


def test_a_constructor_that_fails():
    with refused('the attribute "depth" does not fit', code=FAULT):
        attributes(depth=2**40)


def test_a_kernels_mistakes_are_named_and_leave_the_model_usable():
    model = load(node_model("Slip", [random(1)], domain="test")[0])
    phrases = [
        "] no good",
        "Check failed: mistake != 2 (2 vs. 2) again",
        "a tensor of float[1] was read as int32[1]",
        "with 2 axes",
        "Compute did not allocate output 0",
        "output 0 was set to int8[1], where the definition gives float",
        "[5]",
        "the node has no input 1",
    ]
    for mistake, phrase in enumerate(phrases, 1):
        with refused(phrase, code=FAULT):
            model.run([floats(mistake)])
        assert model.run([floats(-1)])[0].tolist() == [-1]


def test_a_gpu_kernel_with_inputs_on_the_host():
    text = "g (int32 size, float value) => (y) { z = test.FillOnGpu(size, value) y = Neg(z) }"
    model = load(custom_model(text), device="opencl")
    for size in (3, 1000, 2):
        assert model.run([np.int32(size), np.float32(size / 2)])[0].tolist() == [-size / 2] * size


def test_vlog_follows_the_verbose_level(itex_package, tmp_path):
    model = custom_model("g (float[2] x) => (y) { y = test.Total(x, x) }")
    succeeded(atc(model, tmp_path, packages=[itex_package]))
    for level, is_shown in (("1", False), ("2", True)):
        result = omtool_run(tmp_path, floats(1, 2), packages=[itex_package], ITEX_VERBOSE=level)
        assert ("] summing 2" in succeeded(result)) == is_shown


def test_a_malformed_spec_is_explained_and_spares_the_other_operators(itex_package, tmp_path):
    model = custom_model("g (float[2] x) => (y) { y = test.Total(x, x) }")
    log = succeeded(atc(model, tmp_path, packages=[itex_package], EXTRA_ATTR_SPEC="T: {flaot}"))
    assert 'Extra is refused: the attribute "T: {flaot}": "flaot" is no type; there are fl' in log
    assert "Extra is not defined" in log
