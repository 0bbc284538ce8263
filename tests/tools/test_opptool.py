import subprocess
from pathlib import Path

import numpy as np
import pytest


def opptool(*words):
    return subprocess.run(["opptool", *words], capture_output=True, text=True, check=False)


def test_the_operator_page_is_current():
    page = Path(__file__).parents[2] / "docs" / "operators.md"
    assert page.read_text() == opptool("list", "--markdown").stdout


def test_an_unknown_command_is_refused():
    result = opptool("lsit")
    assert result.returncode == 1
    assert "did you mean list?" in result.stderr


@pytest.mark.parametrize(
    ("command", "own", "foreign"),
    [
        ("list", "--markdown", "--attr"),
        ("doc", "--package", "--loaded"),
        ("test", "--expect", "--markdown"),
        ("compare", "--rtol", "--expect"),
    ],
)
def test_each_command_has_its_own_help_and_flags(command, own, foreign):
    assert f"opptool {command} " in opptool("--help").stdout
    text = opptool(command, "--help").stdout
    assert own in text and foreign not in text and f"examples:\n  opptool {command} " in text
    assert f"there is no flag {foreign}" in opptool(command, foreign).stderr


def test_doc():
    text = opptool("doc", "ai.onnx::ReduceL1").stdout
    assert "sum of magnitudes" in text and "Int = 1" in text and "Source:  expansion" in text
    assert "only the compiler makes" in opptool("doc", "PackedConv").stdout
    assert "did you mean Softmax?" in opptool("doc", "sofmax").stderr


def test_inputs_and_attributes_of_a_built_in_operator(tmp_path):
    np.float32([3, 4, 6, 8]).tofile(tmp_path / "x.bin")
    x, save = f"f32[2,2]={tmp_path}/x.bin", f"--output={tmp_path}"
    for words, expected in [
        (["ReduceL2", x, "i64[1]=-1", "--attr=keepdims=false"], np.float32([5, 10])),
        (["Clip", x, "none", "f32[]=5"], np.float32([[3, 4], [5, 5]])),
        (["Transpose", x, "--attr", "perm=1,0"], np.float32([[3, 6], [4, 8]])),
        (["Cast", "f32[2]=1.5", "--attr", "to=i8"], np.int8([1, 1])),
    ]:
        result = opptool("test", *words, save)
        assert result.returncode == 0, result.stderr
        np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), expected, strict=True)


@pytest.mark.parametrize("element_type", ["bool", "u8", "i64"])
def test_made_up_whole_numbers_are_both_0_and_1(element_type, tmp_path):
    result = opptool("test", "Transpose", f"{element_type}[8,8]", f"--output={tmp_path}")
    assert result.returncode == 0, result.stderr
    assert set(np.load(tmp_path / "output_0.npy").ravel().tolist()) == {0, 1}


def test_a_large_unsigned_difference_is_shown_as_it_is(tmp_path):
    np.save(tmp_path / "y.npy", np.uint64([2**64 - 1]))
    result = opptool("test", "Abs", "u64[1]=5", f"--expect={tmp_path}/y.npy")
    assert result.returncode == 1 and f"found 5, expected {2**64 - 1}" in result.stderr


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ([], "no operator is named"),
        (["Relu", "f33[2]"], '"f33" is no type'),
        (["Relu", "f32[n]"], '"n" is no size'),
        (["Relu", "f32[2]=1,2,3"], "3 values for 2 elements"),
        (["Relu", "i8[1]=300"], '"300" is no value of i8'),
        (["Relu", "absent.npy"], "absent.npy"),
        (["Relu", "--attr=alpha"], "NAME=VALUE"),
        (["Relu", '--attr=names=["a","b'], "not closed"),
        (["Elu", "--attr=alhpa=1"], "did you mean alpha?"),
        (["Relu", "--rtol=-1"], "not a value for --rtol"),
        (["Relu", "--seed"], "--seed has no value"),
        (["Relu", "--node=x"], "without a model"),
    ],
)
def test_a_bad_call_is_refused(words, phrase):
    result = opptool("test", *words)
    assert result.returncode == 1 and phrase in result.stderr and "fix:" in result.stderr


def test_the_listed_caffe_layers_are_the_documented_ones():
    rows = [line.split() for line in opptool("list").stdout.splitlines()]
    page = (Path(__file__).parents[2] / "docs" / "caffe.md").read_text()
    table = page.split("## Layers")[1].split("\n\n")[1]
    cells = [line.split("|")[1] for line in table.splitlines()[2:]]
    documented = {name.strip(" `") for cell in cells for name in cell.split(",")}
    documented |= {"Input", "ConvolutionDepthwise", "DepthwiseConvolution"}
    assert {row[1] for row in rows if row[:1] == ["caffe"]} == documented
