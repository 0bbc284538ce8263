import subprocess

import pytest

import openatc
from onnx_helpers import check, parse, random

MODEL = parse(
    "g (float[N,64,H,W] x) => (float[N,64,H,W] y) { y = Conv<pads=[1,1,1,1]>(x, w) }",
    initializers={"w": random(64, 64, 3, 3) / 24},
)


def algorithm(folder, **flags):
    path = openatc.compile(MODEL, folder / "net", **flags)
    text = subprocess.check_output(["omtool", "info", "--graph", path], text=True)
    return text.split('algorithm="')[1].split('"')[0]


def test_a_hint_chooses_as_a_fixed_shape_does(tmp_path):
    shapes = ["x:1,64,2,2", "x:1,64,56,56"]
    fixed = [algorithm(tmp_path, input_shape=shape) for shape in shapes]
    assert fixed[0] != fixed[1]
    assert [algorithm(tmp_path, shape_hint=shape) for shape in shapes] == fixed


def test_other_shapes_still_run():
    check(MODEL, {"x": random(2, 64, 5, 3)}, shape_hint="x:1,64,56,56", atol=1e-4)


def test_a_hint_must_fit():
    with pytest.raises(openatc.Error, match=r"(?s)--shape_hint.*does not fit"):
        check(MODEL, {}, shape_hint="x:1,3,56,56")
