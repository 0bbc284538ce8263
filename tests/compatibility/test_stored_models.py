"""The offline models that each release wrote still give the right answers."""

import re
import subprocess

import numpy as np
import pytest
import stored_runs
from frozen_interface import RELEASES

import openatc
from onnx_helpers import assert_close

MODELS = [path for release in RELEASES for path in sorted(release.glob("*.om"))]
FIRST = RELEASES[0]

ACTIVATIONS = "relu clip leaky_relu sigmoid tanh hard_sigmoid hard_swish silu gelu gelu_tanh"

# Patterns for the text form of each model.
CONTENTS = {
    "convolutions": [
        r'PackedConv\(.*algorithm="direct".*weight_shape=\[19, 6, 3, 3\]',
        r'PackedConv\(.*algorithm="direct".*weight_shape=\[19, 19, 1, 1\]',
        'algorithm="depthwise"',
        'algorithm="transposed"',
        "group=2",
    ],
    "winograd_2x2": ['"winograd_2x2"'],
    "winograd_4x4": ['"winograd_4x4"', r"f32\[axis_0,"],
    "winograd_1x4": ['"winograd_1x4"'],
    "convolution_block": [r"PackedConvBlock\(.*project_weight_shape"],
    "transformer": ['"panels16"', "FusedAttention", "AddLayerNormalization", "MatMulTransposed"],
    "activations": [f'activation="{name}"' for name in ACTIVATIONS.split()],
    "unpacked_weights": ['layout="kn"', 'layout="nk"'],
    "computed_shapes": ["RequireSize"],
    "attention_cache": ["AppendToCache", "FusedAttention"],
    "elementwise": ["FusedElementwise"],
    "bfloat16": ['"direct_bf16"', '"bf16_panels16"'],
    "dynamic_int8": ["IntLinear"],
    "dynamic_int8_full_range": ["IntLinear"],
    "integer_products": [r"PackedIntConv\(.*: i32"],
    "static_int8": [
        *(f'result="{kind}"' for kind in ("floats", "levels", "activated")),
        r"PackedIntConv\(.*group=35",
        *("QuantizeImage", "QuantizedAveragePool", "QuantizedAdd", "QuantizedMul"),
        *("MapBytes", "IntLinear"),
    ],
    "blocks_of_4_and_8_bits": [r"BlockLinear\(.*bits=4", r"BlockLinear\(.*bits=8"],
    "float16": [r"f16\["],
    "control_flow": [r"Loop\(", r"If\(", r"Scan\("],
    "sequences_and_strings": ["SequenceMap", "StringConcat", "FindKeys", "NgramCounts"],
    "scikit_learn": ["Forest", "CouplePairs"],
    "lowered_operators": ["DeformColumns", "MapItems", "Probit", "Require"],
    "aipp": [r"u8\[1,4,4,3\]"],
    "custom_operator": ["ge::Scaled"],
}


def stored_run(path):
    return stored_runs.loads(path.with_suffix(".json").read_text())


@pytest.mark.parametrize("path", MODELS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_stored_model_gives_the_right_answers(path, ge_package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(ge_package))
    inputs, expected, tolerance = stored_run(path)
    outputs = openatc.Model(path, threads=2).run(inputs)
    for i, (actual, right) in enumerate(zip(outputs, expected, strict=True)):
        is_float = isinstance(right, np.ndarray) and right.dtype.kind == "f"
        atol = tolerance * np.abs(right).max() if is_float else 0
        assert_close(actual, right, rtol=0, atol=atol, place=f"output {i}")


@pytest.mark.parametrize("name", CONTENTS)
def test_the_first_models_hold_each_stored_form(name):
    path = FIRST / f"{name}.om"
    assert path.read_bytes()[8:12] == (1).to_bytes(4, "little")
    text = subprocess.check_output(["omtool", "info", "--graph", path], text=True)
    assert [pattern for pattern in CONTENTS[name] if not re.search(pattern, text)] == []


@pytest.mark.parametrize(("name", "message"), [("gears", "gear"), ("ranges", "2.*5")])
def test_stored_gears_and_ranges_still_bind(release, name, message):
    with pytest.raises(openatc.InvalidError, match=message):
        openatc.Model(release / f"{name}.om").run([np.zeros((8, 3), np.float32)])


def test_a_newer_format_is_refused_by_number(release):
    file = bytearray((release / "gears.om").read_bytes())
    file[8:12] = (1000).to_bytes(4, "little")
    with pytest.raises(openatc.UnsupportedError, match="format version 1000"):
        openatc.Model(bytes(file))
