"""A published sentence encoder, compiled once and run at many shapes."""

import collections
import re
import subprocess

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

import openatc
from openatc.dump import dump


@pytest.fixture(scope="module")
def source():
    return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")


@pytest.fixture(scope="module")
def folder(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("minilm")
    openatc.compile(source, folder / "minilm.om", dump_passes=folder / "passes")
    return folder


def padded_batch(length, tokens):
    """One row for each count of tokens. A negative count pads on the left."""
    positions = np.arange(length)
    mask = np.stack([positions < n if n >= 0 else positions >= length + n for n in tokens])
    ids = np.random.default_rng(length).integers(1000, 30000, mask.shape)
    return {
        "input_ids": ids * mask,
        "attention_mask": mask.astype(np.int64),
        "token_type_ids": ids % 2,
    }


def test_agrees_with_onnx_runtime_at_any_shape(source, folder):
    reference = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    models = [openatc.Model(folder / "minilm.om", threads=threads) for threads in (1, 2)]
    for length, tokens in [(128, [128]), (1, [1]), (19, [19, 4, -7, 0]), (301, [270]), (2, [2, 1])]:
        feeds = padded_batch(length, tokens)
        (expected,) = reference.run(None, feeds)
        for model in models:
            (actual,) = model.run(feeds)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-4 * abs(expected).max())


def test_each_layer_is_seven_kernels(folder):
    final = max((folder / "passes").iterdir()).read_text()
    counts = collections.Counter(re.findall(r"= ([A-Z]\w+)\(", final))
    per_layer = {op: count // 6 for op, count in counts.items() if count >= 6 and op != "Reshape"}
    assert per_layer == {"Linear": 4, "FusedAttention": 1, "LayerNormalization": 2}


def test_each_tensor_that_keeps_its_name_is_onnx_runtimes(source, folder):
    dump(source, padded_batch(9, [9, 4]), folder / "reference")
    command = ["omtool", "diff", folder / "minilm.om", folder / "reference", "--rtol=1e-4"]
    report = subprocess.check_output(command, text=True)
    assert int(re.match(r"all (\d+) tensors agree", report)[1]) > 6 * 5
