"""Networks shaped like the well-known ones, against OpenCV and against their ONNX twins."""

import json
import subprocess

import numpy as np
import pytest

import openatc
from bench.caffe.twins import ARCHITECTURES, Twins
from caffe_helpers import run_opencv
from onnx_helpers import assert_close, random


def preactivation(t):
    """Its BatchNorm and Scale have no convolution to fold into."""
    x = t.conv(t.input, 64, 3, 2)
    x = t.add(x, t.conv(t.relu(t.norm(x, in_place=False)), 64, 3))
    return t.dense(t.global_pool(t.relu(t.norm(x))), 80)


NETWORKS = {name: build for name, (build, _) in ARCHITECTURES.items()}
NETWORKS["pre-activation"] = preactivation
SIDE = 100


def operators(path):
    """In order, with the types of their results."""
    dump = path.with_suffix(".json")
    subprocess.run(
        ["atc", "--mode=1", f"--om={path}", f"--json={dump}"], check=True, capture_output=True
    )
    ops = json.loads(dump.read_text())["graph"][0]["op"]
    return [(op["type"], op.get("output_desc")) for op in ops if op["type"] != "Const"]


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_agrees_with_opencv_and_compiles_as_its_twin(name, tmp_path):
    twins = Twins(SIDE, thinning=8)
    twins.save(NETWORKS[name](twins), tmp_path)
    caffe = {"model": tmp_path / "net.prototxt", "weight": tmp_path / "net.caffemodel"}
    images = random(2, 3, SIDE, SIDE)
    expected = np.concatenate([run_opencv(tmp_path, {"data": x[None]})[0] for x in images])
    assert 1.5 * expected.min() < expected.max() < 0.999  # neither flat nor saturated

    for batch, flags in ((1, {}), (2, {"input_shape": f"data:-1,3,{SIDE},{SIDE}"})):
        for model, files in (("caffe", caffe), ("onnx", {"model": tmp_path / "net.onnx"})):
            path = openatc.compile(output=tmp_path / model, **files, **flags)
            result = openatc.Model(path, threads=1).run([images[:batch]])
            assert_close(result, [expected[:batch]], rtol=1e-3, atol=1e-6)
        assert operators(tmp_path / "caffe.om") == operators(tmp_path / "onnx.om")
