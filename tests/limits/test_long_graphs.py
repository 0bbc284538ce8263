"""No recursion follows a graph's length: these pass in a stack of under 100 bytes for each node."""

import numpy as np
import pytest
from capped import atc, capped, omtool_run, succeeds

from bench.large_graphs import GRAPHS, SHAPE
from caffe_helpers import inputs, layer, write
from onnx_helpers import assert_close, parse, random, run_onnxruntime

pytestmark = pytest.mark.unsanitized("its stack frames are larger")
# With less, the programs would move to a spare stack, which is larger.
CAPS = {"memory": None, "stack": 900 << 10}
LENGTH = 10_000


def outputs(folder, count=1):
    return [np.load(folder / f"output_{i}.npy") for i in range(count)]


@pytest.mark.parametrize("name", GRAPHS)
def test_the_benchmark_s_graphs(tmp_path, name):
    model, x = GRAPHS[name](LENGTH if name == "Chain" else 2000), random(*SHAPE)
    succeeds(atc(model, tmp_path, **CAPS))
    succeeds(omtool_run(tmp_path, x, **CAPS))
    expected = run_onnxruntime(model, {"x": x})
    assert_close(outputs(tmp_path, len(expected)), expected, atol=1e-4)
    succeeds(capped("omtool", "info", "--graph", tmp_path / "model.om", **CAPS))


def test_views_between_bytes_and_their_product(tmp_path):
    chain = " ".join(f"v{i + 1} = Flatten(v{i})" for i in range(LENGTH))
    w, x = np.int8([[1, -2], [3, 4]]), np.uint8([[5, 6]])
    model = parse(
        f"""g (uint8[1, 2] x) => (y) <float s = {{0.5}}> {{
            v0 = DequantizeLinear(x, s) {chain}
            m = DequantizeLinear(w, s) y = MatMul(v{LENGTH}, m) }}""",
        initializers={"w": w},
    )
    succeeds(atc(model, tmp_path, "--disable_passes=simplify-reshapes,drop-no-ops", **CAPS))
    succeeds(omtool_run(tmp_path, x, **CAPS))
    assert_close(outputs(tmp_path), [x.astype(np.float32) @ w / 4])


def test_transposes_between_weights_and_their_product(tmp_path):
    chain = " ".join(f"v{i + 1} = Transpose(v{i})" for i in range(LENGTH + 1))
    model = parse(f"g (float[2, 2] v0) => (y) {{ {chain} y = MatMul(v0, v{LENGTH + 1}) }}")
    x = random(2, 2)
    succeeds(atc(model, tmp_path, "--disable_passes=merge-transposes", **CAPS))
    succeeds(omtool_run(tmp_path, x, **CAPS))
    assert_close(outputs(tmp_path), [x @ x.T])


def test_caffe(tmp_path):
    negate = "power_param { scale: -1 }"
    chain = "".join(layer("Power", negate, f"v{i}", f"v{i + 1}") for i in range(LENGTH + 1))
    write(tmp_path, inputs(v0=[1, 2]) + chain)
    flags = [f"--model={tmp_path}/net.prototxt", "--framework=0", f"--output={tmp_path}/model"]
    succeeds(capped("atc", *flags, **CAPS))
    x = random(1, 2)
    succeeds(omtool_run(tmp_path, x, **CAPS))
    assert_close(outputs(tmp_path), [-x])
