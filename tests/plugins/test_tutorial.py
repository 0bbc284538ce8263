"""Follows docs/plugins.md, with the commands and the code on the page."""

import os
import re
import sys
from pathlib import Path

import numpy as np
import onnx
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


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)


def export(folder):
    weights = {"linear.weight": random(8, 4), "linear.bias": random(8)}
    onnx.save(parse(EXPORTED, initializers=weights), folder / "net.onnx")
    x = random(2, 4)
    linear = x @ weights["linear.weight"].T + weights["linear.bias"]
    np.save(folder / "x.npy", x)
    np.save(folder / "y.npy", linear + np.sin(0.5 * linear) ** 2 / 0.5)


def test_the_tutorial(install_prefix, tmp_path):
    def shell(folder, script):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        script = f'cd "$0"; source "$1/set_env.sh"\n{script}'
        environment = build_environment(install_prefix)
        return command("bash", "-ec", script, folder, install_prefix, PATH=path, **environment)

    export(tmp_path)
    typed, *shown = blocks("console")[0].splitlines()
    error = failed(shell(tmp_path, typed.removeprefix("$ ")))
    assert {line for line in shown if line != "..."} <= set(error.splitlines())

    generate, *rest = blocks("sh")
    succeeded(shell(tmp_path, generate))
    kernel = tmp_path / "custom_ops/snake_kernel.cc"
    assert re.search(r"`(the arithmetic is missing.*?)`", PAGE)[1] in kernel.read_text()
    kernel.write_text("#include <cmath>\n" + PLACEHOLDER.sub(blocks("cpp")[0], kernel.read_text()))

    result = shell(kernel.parent, "".join(rest))
    succeeded(result)
    assert "ok    reference" in result.stdout
    np.testing.assert_allclose(output(tmp_path / "results"), np.load(tmp_path / "y.npy"), atol=1e-5)
