"""The --singleop flag."""

import json

import numpy as np
import pytest

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, random


def tensor(*shape, dtype="float", **more):
    return {"format": "ND", "shape": shape, "type": dtype, **more}


def operator(name, inputs, outputs, **attributes):
    attr = [{"name": key, "type": kind, "value": v} for key, (kind, v) in attributes.items()]
    return {"op": name, "input_desc": inputs, "output_desc": outputs, "attr": attr}


@pytest.fixture
def build(tmp_path):
    def call(*operators):
        (tmp_path / "ops.json").write_text(json.dumps(operators), "utf-8-sig")
        openatc.compile(None, tmp_path / "out", singleop=tmp_path / "ops.json")
        return {file.name: openatc.Model(file) for file in sorted((tmp_path / "out").iterdir())}

    return call


def test_names_and_values(build):
    ints = tensor(2, 3, dtype="int32")
    absent = {"format": "RESERVED", "shape": [], "type": "UNDEFINED"}
    models = build(
        operator("Add", [ints, ints], [ints]),
        operator(
            "MatMul", [tensor(2, 3)] * 2 + [absent], [tensor(2, 2)], transpose_x2=("bool", True)
        ),
        operator("ConcatD", [tensor(2, 3)] * 2, [tensor(4, 3)], concat_dim=("int", 0)),
        operator("TransposeD", [tensor(2, 3)], [tensor(3, 2)], perm=("list_int", [1, 0])),
        operator("Muls", [tensor(2, 3)], [tensor(2, 3)], value=("float", 0.5)),
    )
    assert next(iter(models)) == "0_Add_3_2_2_3_3_2_2_3_3_2_2_3.om"
    add, matmul, concat, transpose, scale = models.values()
    a, b, whole = random(2, 3), random(2, 3, seed=1), np.arange(6, dtype=np.int32).reshape(2, 3)
    assert_close(add.run([whole, whole]), [whole * 2])
    assert_close(matmul.run([a, b]), [a @ b.T])
    assert_close(concat.run([a, b]), [np.concatenate([a, b])])
    assert_close(transpose.run([a]), [a.T])
    assert_close(scale.run([a]), [a / 2])


def test_shape_range(build):
    free = tensor(2, -1, shape_range=[[1, 4]])
    (model,) = build(operator("Abs", [free], [free])).values()
    assert_close(model.run([random(2, 4)]), [abs(random(2, 4))])
    with refused("1~4"):
        model.run([random(2, 5)])


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ({"input_desc": []}, "'op' not found"),
        (operator("Abs", [tensor(2)], [tensor(3)]), "described as f32[3]"),
        (operator("Abs", [tensor(2)] * 2, [tensor(2)]), "2 are described"),
        (operator("Abs", [tensor(2.5)], [tensor(2)]), "2.5 is not an integer"),
        (operator("Abs", [tensor(2, dtype="real")], [tensor(2)]), '"real"'),
        (operator("Add", [tensor(2)], [tensor(2)]), "x2"),
        (operator("Abs", [tensor(2, fromat="NHWC")], [tensor(2)]), "did you mean format?"),
        (operator("Abs", [tensor(2)], [tensor(2)], fast=("bool", True)), 'no attribute "fast"'),
        (operator("Muls", [tensor(2)], [tensor(2)], value=("float", [])), "[] is no float"),
    ],
)
def test_a_mistake_writes_nothing(build, tmp_path, entry, phrase):
    with refused("ops.json", "operator 1", phrase):
        build(operator("Abs", [tensor(2)], [tensor(2)]), entry)
    assert not (tmp_path / "out").exists()


def test_what_would_move_or_convert_data_is_not_ignored(build, tmp_path):
    plain = tensor(1, 2, 3, 4, origin_shape=[1, 2, 3, 4], origin_format="NCHW")
    assert build(operator("Abs", [plain], [plain]))
    with refused("--singleop", "no effect"):
        openatc.compile(None, tmp_path / "out", singleop=tmp_path / "ops.json", output_type="FP16")
    with refused("--singleop", "only compiles"):
        openatc.compile(None, tmp_path / "out", singleop=tmp_path / "ops.json", mode=3)
    for change in ({"format": "NHWC"}, {"origin_shape": [1, 4, 2, 3]}):
        with refused("origin_format or origin_shape", code="UNSUPPORTED"):
            build(operator("Abs", [plain | change], [plain]))


def test_an_unknown_operator(build):
    with refused("E10501", "Mystery", code="NOT_FOUND"):
        build(operator("Mystery", [], [tensor(2)]))
