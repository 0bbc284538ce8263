"""The atc command, and --input_shape."""

import subprocess

import numpy as np
import onnx
import pytest

import openatc
from error_helpers import refused
from onnx_helpers import load, parse, random


def two_inputs():
    model = parse("g (float[batch, 3] a, float[batch, 1] b) => (y) { y = Add(a, b) }")
    model.graph.input[0].name = model.graph.node[0].input[0] = "in:0"
    return model


@pytest.fixture
def atc(tmp_path):
    onnx.save(two_inputs(), tmp_path / "net.onnx")

    def call(*arguments):
        return subprocess.run(["atc", *arguments], cwd=tmp_path, capture_output=True, text=True)

    return call


@pytest.mark.parametrize(
    "line",
    [
        "--model=net.onnx --framework=5 --output=out --input_shape=b:2,1 --soc_version=Ascend310B1",
        "--model net.onnx --framework 5 --output out.om --input_shape b:2,1 --precision f32",
        "-model=net.onnx --strict_math -output out --input-shape=b:2,1 --optimize false",
        "--optimize true --model=net.onnx --output=out --input_shape=b:2,1 --strict_math",
    ],
)
def test_spellings(atc, tmp_path, line):
    result = atc(*line.split())
    assert (result.returncode, result.stderr) == (0, "")
    lines = result.stdout.splitlines()
    assert lines[0] == "ATC start working now, please wait for a moment."
    assert lines[-1] == "ATC run success, welcome to the next use."
    assert "output y: f32[2,3]" in result.stdout
    a, b = random(2, 3), random(2, 1)
    np.testing.assert_array_equal(openatc.Model(tmp_path / "out.om").run([a, b])[0], a + b)


def test_the_outputs_folder_is_made(atc, tmp_path):
    assert atc("--model=net.onnx", "--output=models/om/net").returncode == 0
    assert openatc.Model(tmp_path / "models/om/net.om").outputs[0].name == "y"


def test_flags_that_are_cut_short_or_for_an_npu(atc, tmp_path):
    line = "--model=net.onnx --output=out --op_precision p.ini --device 0 --customize_dtypes=d.cfg"
    result = atc(*line.split(), "--output_t=FP16")
    assert result.returncode == 0, result.stderr
    assert "taking --output_t as --output_type" in result.stderr
    assert "ignoring --customize_dtypes, --device_id, --op_precision_mode:" in result.stderr
    assert openatc.Model(tmp_path / "out.om").outputs[0].dtype == np.float16


@pytest.mark.parametrize(
    ("extra", "phrase"),
    [
        ("--input_shap=b:1,1", "did you mean --input_shape?"),
        ("--flagfile=x", "atc --help lists the flags"),
        ("--v=2", "no flag --v"),
        ("--input_shape", "--input_shape has no value"),
        ("stray", '"stray" is not a flag'),
        ("--framework=3", "tf2onnx"),
        ("--framework=1", "MindSpore"),
        ("--framework=onnx", "--framework=5"),
        ("--precision=f8", '"f8" is not one of its values'),
        ("--strict_math=maybe", "true or false"),
        ("--disable_passes=nothing", "fold-constants"),
        ("--model=", "no model is given"),
        ("--output=", "no output file is given"),
        ("--model=absent.onnx", "absent.onnx"),
        ("--input_shape=b:2,2;in:0:2,3", 'net.onnx: node "y" (Add, opset 22)'),
    ],
)
def test_a_failure_is_reported_and_leaves_the_output(atc, tmp_path, extra, phrase):
    (tmp_path / "out.om").write_bytes(b"earlier")
    result = atc("--model=net.onnx", "--output=out", extra)
    assert result.returncode == 1
    assert result.stdout.splitlines()[-2].startswith("ATC run failed")
    assert phrase in result.stderr
    assert "cause:" in result.stderr and "fix:" in result.stderr
    assert (tmp_path / "out.om").read_bytes() == b"earlier"


@pytest.mark.parametrize(
    ("words", "is_on"),
    [
        ("", False),
        ("--save_original_model", True),
        ("--save_original_model false", False),
        ("--save_original_model 0 --save_original_model", True),
        ("--save_original_model=true --save-original-model False", False),
    ],
)
def test_the_last_word_on_a_switch_counts(atc, tmp_path, words, is_on):
    assert atc(*words.split(), "--model=net.onnx", "--output", "-out").returncode == 0
    assert (tmp_path / "-out_original.om").exists() == is_on


def test_a_switch_with_another_value_is_named(atc):
    assert 'E10001: --optimize: "maybe" is not a truth value' in atc("--optimize=maybe").stdout


def test_a_word_after_a_switch_has_to_be_a_truth_value(atc):
    result = atc("--strict_math", "net.onnx")
    assert result.returncode == 1 and '"net.onnx" is not a truth value' in result.stderr


@pytest.mark.parametrize("flag", ["--help", "-help", "-h"])
def test_help_shows_only_our_flags(atc, flag):
    result = atc(flag)
    assert result.returncode == 0
    assert "--input_shape=" in result.stdout
    assert "flagfile" not in result.stdout and "logtostderr" not in result.stdout


def test_equal_inputs_give_equal_files(atc, tmp_path):
    for name in "12":
        assert atc("--model=net.onnx", f"--output={name}").returncode == 0
    assert (tmp_path / "1.om").read_bytes() == (tmp_path / "2.om").read_bytes()


@pytest.mark.parametrize(
    ("text", "shapes"),
    [
        ("in:0:4,3", [(4, 3), (4, 1)]),
        (" in:0 : 4, 5 ; b:1,1;", [(4, 5), (1, 1)]),
        ("b:-1,-1", [("batch", 3), ("batch", "b_dim1")]),
        ("in:0:batch,width;b:batch,width", [("batch", "width")] * 2),
        ("b:1~8,1", [("batch", 3), ("batch", 1)]),
    ],
)
def test_input_shapes(text, shapes):
    assert [port.shape for port in load(two_inputs(), input_shape=text).inputs] == shapes


def test_a_range_is_enforced():
    model = load(two_inputs(), input_shape="b:2~4,1")
    for batch in [2, 4]:
        assert model.run([random(batch, 3), random(batch, 1)])[0].shape == (batch, 3)
    for batch in [1, 5]:
        with refused("batch"):
            model.run([random(batch, 3), random(batch, 1)])


def test_input_shape_gives_a_rank():
    model = parse("g (float[] x, float[] s) => (y) { y = Mul(x, s) }")
    assert load(model, input_shape="x:2,3;s:").outputs[0].shape == (2, 3)


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("x:1,3", 'no input "x"'),
        ("x:1,3", '"in:0" f32[batch,3]'),
        ("b", "no colon"),
        ("b:1", "give it 2 dims"),
        ("b:1.5,1", '"1.5" is not a size'),
        ("b:-2,1", '"-2" is not a size'),
        ("b:8~1,1", "at least 8 and at most 1"),
        ("b:1~2,1;in:0:3~4,3", "at least 3 and at most 2"),
        ("b:1,1;b:1,1", "given twice"),
    ],
)
def test_bad_input_shapes(text, phrase):
    with refused("--input_shape", phrase):
        load(two_inputs(), input_shape=text)


def test_two_sizes_for_a_name_that_a_third_input_has():
    model = parse("g (float[n] a, float[n] b, float[n] c) => (a, b, c) {}")
    with refused('"n" is set to both 2 and 3', '"c"'):
        load(model, input_shape="a:2;b:3")
