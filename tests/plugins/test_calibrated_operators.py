"""Calibration through a custom operator, in its Python form or its C++ one."""

import numpy as np
import onnx
import pytest
from plugin_helpers import OPERATORS, command, failed, make_package, omtool_run, output, succeeded

from onnx_helpers import parse, random, run_onnxruntime

PYTHON_FORM = """
from horizon_nn.custom.op_registration import op_implement_register

@op_implement_register("HbSum")
class Sum:
    def __init__(self, offset):
        self.offset = offset

    def compute(self, x):
        return x + self.offset
"""
# The offset takes the second convolution's input far from the first one's range.
LAYER = """horizon.sum.PyOp<class_name="HbSum", module="forms", input_types=[1], output_types=[1],
                        output_shape=["1, 8, 6, 6"], offset=-9.0>(b)"""
WEIGHTS = {"k1": random(8, 3, 3, 3) / 5, "k2": random(4, 8, 1, 1), "offset": np.float32(-9)}


def network(middle):
    text = f"""<ir_version: 10, opset_import: ["": 22, "horizon.sum": 1]>
        g (float[1, 3, 8, 8] x) => (y) {{
            a = Conv(x, k1)
            b = Relu(a)
            [middle] c = {middle}
            y = Conv(c, k2)
        }}"""
    return parse(text, initializers=WEIGHTS)


@pytest.fixture
def layers(toolchain, tmp_path):
    flags = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
    library = toolchain.build("horizon_layers.cc", *flags)
    return make_package(tmp_path / "layers", {OPERATORS: library})


@pytest.fixture
def calibrate(tmp_path):
    onnx.save(network(LAYER), tmp_path / "net.onnx")
    np.save(tmp_path / "samples.npy", random(30, 3, 8, 8))
    (tmp_path / "forms.py").write_text(PYTHON_FORM)
    flags = [f"--model={tmp_path}/net.onnx", f"--output={tmp_path}/model", "--precision=int8"]
    flags.append(f"--calibration_data={tmp_path}/samples.npy")
    return lambda *more, **environment: command("atc", *flags, *more, **environment)


@pytest.mark.parametrize("form", ["Python", "C++"])
def test_the_calibrated_network_runs_with_the_cpp_form(calibrate, layers, tmp_path, form):
    if form == "Python":
        report = succeeded(calibrate(f"--op_register_files={tmp_path}/forms.py"))
    else:
        report = succeeded(calibrate(packages=[layers]))
    assert "int8 against float32, on 30 samples" in report

    x = random(1, 3, 8, 8, seed=1)
    assert "HbSum" in failed(omtool_run(tmp_path, x))
    succeeded(omtool_run(tmp_path, x, packages=[layers]))
    (expected,) = run_onnxruntime(network("Add(b, offset)"), {"x": x})
    # Against what varies over the image, which the offset would hide.
    error = np.std(output(tmp_path) - expected) / expected.std(axis=(2, 3)).mean()
    assert 1e-4 < error < 0.04
    graph = command("omtool", "info", "--graph", tmp_path / "model.om").stdout
    assert graph.count("PackedIntConv(") == 2
    assert ": f32[1,8,6,6]" in next(line for line in graph.splitlines() if "HbSum(" in line)


def test_without_either_form_the_operator_is_named(calibrate):
    error = failed(calibrate())
    assert "--calibration_data" in error and '"middle"' in error and "HbSum" in error
