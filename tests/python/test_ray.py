import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from local_cluster import run_isolated

import openatc
from onnx_helpers import assert_close, load, parse, random
from openatc import sysconfig
from openatc._batches import BatchModel
from openatc.ray import predictor

HERE = Path(__file__).parent
TWO_OUTPUTS = parse(
    "g (float[N,3] x) => (float[N,3] y, float[1,1] top) { y = Neg(x) top = ReduceMax(x) }"
)
PYTHON_OPERATOR = """
import openatc
from amounts import SHIFT

@openatc.operator
class {}:
    def infer_shape(self, x): return x
    def compute(self, x): return {}
"""


def build_scale(name, factor, library):
    library.parent.mkdir(parents=True, exist_ok=True)
    flags = [*sysconfig.get_compile_flags(), *sysconfig.get_link_flags()]
    defines = [f'-DNAME="{name}"', f"-DFACTOR={factor}"]
    source = HERE / "sources/scale.cc"
    subprocess.run(["g++", "-shared", "-fPIC", source, "-o", library, *defines, *flags], check=True)


def test_two_nodes_give_the_results_of_one_process_though_an_actor_is_killed(tmp_path):
    # One library is in a package and one is loaded by hand, under the same name.
    build_scale("Double", 2, tmp_path / "operators/package/op_proto/libscale.so")
    build_scale("Triple", 3, tmp_path / "operators/libscale.so")
    # The job loads one Python operator as a file, imports one, and defines Square itself.
    (tmp_path / "operators/amounts.py").write_text("SHIFT = 7")
    for name, result in [("Shift", "x + SHIFT"), ("Halve", "x / 2")]:
        (tmp_path / f"operators/{name.lower()}.py").write_text(PYTHON_OPERATOR.format(name, result))
    model = parse(
        """<ir_version: 10, opset_import: ["": 22, "test": 1]>
        g (float[N,3] x) => (float[N,3] y) {
          a = test.Double(x) b = Relu(a) c = test.Triple(b)
          d = test.Shift(c) e = test.Halve(d) y = test.Square(e)
        }"""
    )
    onnx.save(model, tmp_path / "net.onnx")
    x = random(100, 3)
    np.save(tmp_path / "x.npy", x)

    job = run_isolated(HERE / "ray_job.py", tmp_path)
    assert job.returncode == 0, job.stdout + job.stderr
    results = np.load(tmp_path / "results.npz")
    assert_close(results["alone"], ((6 * np.maximum(x, 0) + 7) / 2) ** 2)
    assert sorted(results["id"]) == list(range(len(x)))
    assert_close(results["score"], results["alone"][results["id"]], 0, 0)
    assert (tmp_path / "killed").exists()
    assert len(set(results["node"])) == 2 and set(results["addresses"]) == {"127.0.0.1"}
    assert set(results["threads"]) == {2}
    assert results["batch"].max() > 2, "an actor keeps its model"


@pytest.mark.parametrize("rows", [1, 4, 11])
@pytest.mark.parametrize("size", [None, 1, 4])
def test_any_number_of_rows_suits_a_fixed_batch_size(rows, size):
    model = load(TWO_OUTPUTS, input_shape={"x": (size, 3)})
    batch = {"x": random(rows, 3), "id": np.arange(rows)}
    results = BatchModel(model, outputs={"y": "y"}).run(batch)
    assert_close(results, {"id": batch["id"], "y": -batch["x"]}, 0, 0)


def test_a_sequence_has_an_item_for_each_row():
    text = "g (float[N,3] x) => (seq(float[3]) y) { y = SplitToSequence<keepdims=0>(x) }"
    x = random(4, 3)
    results = BatchModel(load(parse(text)), keep=["x"]).run({"x": x, "id": np.arange(4)})
    assert list(results) == ["x", "y"]
    assert_close(list(results["y"]), list(x), 0, 0)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"inputs": {"z": "x"}}, 'input "z".*these: "x"'),
        ({"outputs": {"z": "x"}}, 'output "z".*these: "y", "top"'),
        ({"inputs": {"x": "image"}}, 'column "image".*`inputs`.*"x", "id"'),
        ({"keep": ["label"]}, 'column "label".*`keep`'),
        ({"outputs": {"y": "id"}}, 'column "id".*overwrite'),
        ({}, r'output "top".*\[1, 1\] for 2 rows'),
    ],
)
def test_columns_that_do_not_fit_are_explained(columns, message):
    with pytest.raises(openatc.InvalidError, match=f"(?s){message}"):
        BatchModel(load(TWO_OUTPUTS), **columns).run({"x": random(2, 3), "id": np.arange(2)})


def test_a_missing_file_is_refused_before_a_cluster_is_needed(tmp_path, monkeypatch):
    monkeypatch.delattr("ray.put")  # It would start one.
    with pytest.raises(openatc.NotFoundError, match="nothing.om"):
        predictor(tmp_path / "nothing.om")
    with pytest.raises(openatc.NotFoundError, match="nowhere"):
        predictor(b"", packages=[tmp_path / "nowhere"])
    with pytest.raises(TypeError, match="num_cpus"):
        predictor(b"", threads=2)
