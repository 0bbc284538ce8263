"""Follows docs/plugins.md, with the commands and the code on the page."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from plugin_helpers import command, failed, output, succeeded
from scaffold_helpers import PLACEHOLDER, build_environment

from onnx_helpers import parse, random
from scripts.sources import ROOT

PAGE = (ROOT / "docs/plugins.md").read_text()

# What the page's export.py writes, but for the values of the weights.
EXPORTED = """<ir_version: 10, opset_import: ["": 20, "com.example": 1]>
    main_graph (float[batch,4] x) => (float[batch,8] _symbolic) <float[batch,8] linear> {
        [node_linear] linear = Gemm<beta = 1.0, transB = 1, alpha = 1.0, transA = 0>(
            x, "linear.weight", "linear.bias")
        [node__symbolic] _symbolic = com.example.Snake<alpha = 0.5>(linear)
    }"""
EXPORTED_WINDOW = """<ir_version: 10, opset_import: ["": 20, "com.example": 1]>
    main_graph (float[batch,2,time] x)
        => (float[batch,5,"((time//2)) - 1"] getitem, float[batch,5,"((time//2)) - 1"] getitem_1)
        <float[batch,5,time] conv1d> {
        conv1d = Conv<kernel_shape = [1]>(x, "conv.weight")
        getitem, getitem_1 = com.example.WindowStats<window = 4, stride = 2>(conv1d)
    }"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def export(folder):
    weights = {"linear.weight": random(8, 4), "linear.bias": random(8)}
    onnx.save(parse(EXPORTED, initializers=weights), folder / "net.onnx")
    x = random(2, 4)
    linear = x @ weights["linear.weight"].T + weights["linear.bias"]
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", linear + np.sin(0.5 * linear) ** 2 / 0.5)


@pytest.fixture
def shell(install_prefix):
    def run(folder, script):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = f'cd "$0"; source "$1/set_env.sh"\n{script}'
        environment = build_environment(install_prefix)
        return command("bash", "-ec", script, folder, install_prefix, PATH=path, **environment)

    return run


def test_the_tutorial(shell, tmp_path):
    export(tmp_path)
    typed, *shown = blocks("console")[0].splitlines()
    error = failed(shell(tmp_path, typed.removeprefix("$ ")))
    assert {line for line in shown if line != "..."} <= set(error.splitlines())

    generate, *rest = blocks("sh")[:3]
    succeeded(shell(tmp_path, generate))
    kernel = tmp_path / "custom_ops/snake_kernel.cc"
    assert re.search(r"`(the arithmetic is missing.*?)`", PAGE)[1] in kernel.read_text()
    kernel.write_text("#include <cmath>\n" + PLACEHOLDER.sub(blocks("cpp")[0], kernel.read_text()))

    result = shell(kernel.parent, "".join(rest))
    succeeded(result)
    assert "ok    reference" in result.stdout
    np.testing.assert_allclose(output(tmp_path / "results"), np.load(tmp_path / "y.npy"), atol=1e-5)


def test_the_operator_with_a_window(shell, tmp_path):
    weight, x = random(5, 2, 1), random(2, 2, 17)
    onnx.save(parse(EXPORTED_WINDOW, initializers={"conv.weight": weight}), tmp_path / "net.onnx")
    mixed = weight[:, :, 0] @ x
    windows = np.stack([mixed[:, :, start : start + 4] for start in range(0, 14, 2)], axis=2)
    np.save(tmp_path / "x.npy", x)
    np.save(tmp_path / "y.npy", [windows.mean(-1), windows.max(-1)])

    generate, rest = blocks("sh")[3:]
    succeeded(shell(tmp_path, generate))
    kernel = tmp_path / "custom_ops/window_stats_kernel.cc"
    rule = re.search(r"has `(FloorDiv.*?)`", PAGE)[1]
    assert rule in kernel.with_name("window_stats_proto.cc").read_text()
    body = PLACEHOLDER.sub(blocks("cpp")[1], kernel.read_text())
    kernel.write_text("#include <algorithm>\n" + body)

    result = shell(kernel.parent, rest)
    assert "warning" not in succeeded(result)
    assert result.stdout.count("ok    reference") == 2
    assert "(f32[3,5,8]) -> f32[3,5,3]" in result.stdout and "-> f32[3,5,2]" in result.stdout
    assert "too small" in failed(shell(kernel.parent, "./test.sh --attr window=40"))
