"""omtool diff, omtool run --dump and --stop_at_nan, and the provenance that they rest on."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import openatc
from onnx_helpers import assert_close, parse, random, run_onnxruntime
from openatc.dump import dump
from quantized_graphs import Graph, levels
from tests.networks.test_resnet_shaped import Network, mobilenet, resnet
from tests.random_graphs.compare import averages_nothing, is_rightly_refused, with_outputs
from tests.random_graphs.generate import generate
from tests.random_graphs.oracle import expected_outputs

FEEDS = {"x": random(1, 3, 48, 40)}


def omtool(*arguments, status=0):
    result = subprocess.run(["omtool", *arguments, "--threads=1"], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def network(body):
    net = Network()
    model = net.classify(body(net), FEEDS["x"].shape)
    for node in model.graph.node:
        node.name = f"{node.op_type}_{node.output[0]}"
    return model


def read_dump(folder):
    index = json.loads(Path(folder, "index.json").read_text())
    return {entry["name"]: np.load(Path(folder, entry["file"])) for entry in index["tensors"]}


def dumped(model, feeds, **flags):
    openatc.compile(model, "net", **flags)
    for i, value in enumerate(feeds.values()):
        np.save(f"{i}.npy", value)
    omtool("run", "net.om", *(f"{name}={i}.npy" for i, name in enumerate(feeds)), "--dump=ours")
    return read_dump("ours")


def assert_all_near(tensors, expected, share, place=""):
    for (name, tensor), wanted in zip(tensors.items(), expected, strict=True):
        largest = np.abs(wanted[np.isfinite(wanted)].astype(float)).max(initial=0)
        assert_close(tensor, wanted, 0, share * largest + 1e-5, f"{place} {name}")


@pytest.mark.parametrize("body", [resnet, mobilenet])
@pytest.mark.parametrize("optimize", [True, False])
def test_dumped_tensors_of_a_network_are_onnx_runtimes(body, optimize):
    model = network(body)
    tensors = dumped(model, FEEDS, optimize=optimize)
    assert len(tensors) > 8 if optimize else len(tensors) == len(model.graph.node)
    assert_all_near(tensors, run_onnxruntime(with_outputs(model, tensors), FEEDS), 1e-4)


def test_dumped_tensors_of_random_graphs_are_onnx_runtimes():
    compared = 0
    for seed in range(80):
        case = generate(seed)
        feeds = {info.name: case.runs[0][info.name] for info in case.model.graph.input}
        names = [name for node in case.model.graph.node for name in node.output if name]
        values = expected_outputs(with_outputs(case.model, names), feeds)
        # The passes promise nothing about NaN.
        if values is None or any(np.isnan(value).any() for value in values):
            continue
        if is_rightly_refused(case, feeds) or averages_nothing(case.model, feeds):
            continue
        expected = dict(zip(names, values, strict=True))
        tensors = {name: x for name, x in dumped(case.model, feeds).items() if name in expected}
        share = 2e-2 if any(value.dtype == np.float16 for value in values) else 1e-3
        assert_all_near(tensors, [expected[name] for name in tensors], share, f"seed {seed}")
        compared += len(tensors)
    assert compared > 300


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("reference", ["dump", "good.om"])
def test_a_planted_fault_is_named(reference, optimize):
    model = network(resnet)
    dump(model, FEEDS, "dump")
    openatc.compile(model, "good")
    assert "tensors agree" in omtool("diff", "good.om", "dump")

    norms = [node for node in model.graph.node if node.op_type == "BatchNormalization"]
    faulty = norms[8]
    (scale,) = (tensor for tensor in model.graph.initializer if tensor.name == faulty.input[1])
    scale.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(scale) * 1.05, scale.name))
    openatc.compile(model, "bad", optimize=optimize)
    report = omtool("diff", "bad.om", reference, status=1)
    named = set(re.findall(r'"([A-Z]\w+_v\d+)"', report))
    if reference == "dump" and not optimize:
        assert named == {faulty.name}
    position = list(model.graph.node).index(faulty)
    assert faulty.name in named
    assert named <= {node.name for node in model.graph.node[position - 1 : position + 2]}
    assert "tensors agree" in omtool("diff", "bad.om", reference, "--rtol=0.5")
    assert "tensors agree" in omtool("diff", "bad.om", reference, "--atol=100")


def test_views_overwritten_tensors_and_planned_values_are_dumped():
    model = parse("""g (float[n,6] x) => (float[n,2,3] y) {
        flat = Flatten<axis=0>(x)  a = Sin(flat)  b = Cos(a)
        target = Constant<value=int64[3] {-1, 2, 3}>()  c = Reshape(b, target)
        sizes = Shape(x)  count = ReduceProd(sizes)  factor = Cast<to=1>(count)
        y = Mul(c, factor) }""")
    feeds = {"x": random(4, 6)}
    tensors = dumped(model, feeds, optimize=False)
    assert set(tensors) >= {"flat", "a", "b", "c", "factor", "y"}
    assert_all_near(tensors, run_onnxruntime(with_outputs(model, tensors), feeds), 1e-5)


def test_the_names_inside_a_function_are_not_the_models():
    model = parse("""<ir_version: 10, opset_import: ["": 22, "local": 1]>
        g (float[3] x) => (float[3] y) { t = Sin(x)  u = local.F(t)  y = Add(u, t) }
        <domain: "local", opset_import: ["": 22]> F (a) => (y) { t = Exp(a)  y = Neg(t) }""")
    t = np.sin(x := random(3))
    expected = {"t": t, "u": -np.exp(t), "u/t": np.exp(t), "y": t - np.exp(t)}
    assert_close(dumped(model, {"x": x}, optimize=False), expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_bytes_are_dumped_as_the_floats_that_they_stand_for(dtype):
    g = Graph()
    x = g.rounded(g.input(random(1, 8, 6, 5)), 0.03, dtype(100))
    rounded = []
    for seed in range(3):
        weights = g.dequantize(levels(np.int8, 8, 8, 3, 3, seed=seed), 0.001)
        rounded.append(x := g.rounded(g.op("Conv", x, weights, pads=[1] * 4), 0.04, dtype(90)))
    model = g.model(x)
    tensors = dumped(model, g.feeds)
    expected = run_onnxruntime(with_outputs(model, rounded), g.feeds)
    assert_close([tensors[name] for name in rounded], expected, 0, 0.041)
    dump(model, g.feeds, "reference")
    assert "tensors agree" in omtool("diff", "net.om", "reference")


def test_a_calibrated_model_is_compared_with_the_float_one():
    model = network(resnet)
    Path("samples").mkdir()
    np.save("samples/x.npy", FEEDS["x"])
    openatc.compile(model, "int8", precision="int8", calibration_data="samples")
    dump(model, FEEDS, "reference")
    omtool("run", "int8.om", "samples/x.npy", "--dump=ours")
    ours, theirs = read_dump("ours"), read_dump("reference")
    errors, excess = {}, {}
    for entry in json.loads(Path("ours/index.json").read_text())["tensors"]:
        if (name := entry["name"]) in theirs:
            gap, largest = np.abs(ours[name] - theirs[name]).max(), np.abs(theirs[name]).max()
            # A quantised tensor may be one level off.
            errors[name], excess[name] = gap / largest, (gap - entry.get("step", 0)) / largest
    assert len(errors) > 20 and 1e-3 < max(errors.values()) < 0.2

    middle = np.mean(sorted(set(excess.values()))[len(excess) // 2 :][:2])
    for rtol, status in [(0.2, 0), (middle, 1)]:
        flags = [f"--rtol={rtol}", "--atol=0", "--all"]
        report = omtool("diff", "int8.om", "reference", *flags, status=status)
        rows = re.findall(r'^ *(\S+)  (agrees|DIVERGES) +"(\w+)"', report, re.MULTILINE)
        # The report has three digits.
        assert {name: float(error) for error, _, name in rows} == pytest.approx(errors, rel=0.01)
        diverging = [name for _, verdict, name in rows if verdict == "DIVERGES"]
        assert set(diverging) == {name for name in excess if excess[name] > rtol}
    made = [node.output[0] for node in model.graph.node]
    assert f'"{min(diverging, key=made.index)}" is the first tensor to diverge' in report
    assert "first tensor to diverge" in omtool("diff", "int8.om", "reference", status=1)


@pytest.mark.parametrize(
    ("ours", "message"),
    [
        ("y = Sqrt(x)", "nan and should be"),
        ("y = ReduceMax(x)", "it is f32[1], and should be f32[3]"),
        ("y = Identity(x)", "at [1], is -2 and should be 2"),
    ],
)
def test_kinds_of_difference(ours, message):
    text = "g (float[3] x) => (float[n] y) { %s }"
    dump(parse(text % "y = Abs(x)"), {"x": np.float32([1, -2, 0])}, "reference")
    openatc.compile(parse(text % ours), "net")
    assert message in omtool("diff", "net.om", "reference", status=1)


def test_agreement_without_an_output_is_no_success():
    text = "g (float[3] x) => (float[3] %s) { a = Sin(x)  %s = %s(a) }"
    dump(parse(text % ("y", "y", "Exp")), {"x": random(3)}, "reference")
    openatc.compile(parse(text % ("z", "z", "Cos")), "net", optimize=False)
    assert "no output is among them" in omtool("diff", "net.om", "reference", status=1)


def test_names_do_not_become_paths(tmp_path):
    model = parse("g (float[3] x) => (float[3] y) { a = Sin(x)  b = Cos(a)  y = Exp(b) }")
    names = ["../escaped", "/\\ é\n" * 100]
    for i, name in enumerate(names):
        model.graph.node[i].output[0] = model.graph.node[i + 1].input[0] = name
    assert set(dumped(model, {"x": random(3)}, optimize=False)) == {*names, "y"}
    dump(model, {"x": random(3)}, "theirs")
    assert {path.name for path in tmp_path.iterdir()} == {"0.npy", "net.om", "ours", "theirs"}
    for folder in ("ours", "theirs"):
        assert "all 3 tensors agree" in omtool("diff", "net.om", folder)


def test_the_run_stops_at_the_first_nan():
    model = parse("g (float[3] x) => (float[3] y) { a = Neg(x)  b = Sqrt(a)  y = Softmax(b) }")
    model.graph.node[1].name = "root"
    openatc.compile(model, "net", optimize=False)
    for name, x in {"fine": [-1, -2, 0], "bad": [-1, 2, 3], "nan": [0, 0, np.nan]}.items():
        np.save(name, np.float32(x))
    omtool("run", "net.om", "fine.npy", "--stop_at_nan")
    report = omtool("run", "net.om", "bad.npy", "--stop_at_nan", "--dump=ours", status=1)
    assert 'node "root"' in report
    assert '2 of the 3 elements of "b" are NaN, the first at [1]' in report
    assert set(read_dump("ours")) == {"a", "b"}
    assert 'input "x"' in omtool("run", "net.om", "nan.npy", "--stop_at_nan", status=1)


def test_a_nan_inside_a_subgraph_is_named():
    model = parse("""g (bool c, float[3] x) => (float[3] y) {
        y = If(c) <then_branch = a () => (float[3] p) { r = Log(x)  p = Sin(r) },
                   else_branch = b () => (float[3] q) { q = Cos(x) }> }""")
    openatc.compile(model, "net", optimize=False)
    np.save("c.npy", True)
    np.save("x.npy", np.float32([1, -1, 2]))
    report = omtool("run", "net.om", "c.npy", "x.npy", "--stop_at_nan", status=1)
    assert 'then_branch: node "r"' in report


@pytest.mark.parametrize("length", [0, 2])
def test_a_dump_holds_an_input_that_is_a_sequence(length):
    model = parse("""g (seq(float[3]) s, float[3] x) => (float[n] y) {
        t = SequenceInsert(s, x)  y = ConcatFromSequence<axis = 0>(t) }""")
    onnx.save(model, "net.onnx")
    openatc.compile(model, "net")
    items = [random(3, seed=i + 1) for i in range(length)]
    Path("s.pb").write_bytes(numpy_helper.from_list(items).SerializeToString())
    np.save("x.npy", x := random(3))
    files = ["s.pb", "x.npy"]
    helper = [sys.executable, "-m", "openatc.dump", "net.onnx", *files, "--output=theirs"]
    subprocess.run(helper, check=True)
    omtool("run", "net.om", *files, "--dump=ours")
    for folder in ("ours", "theirs"):
        assert_close(read_dump(folder)["y"], np.concatenate([*items, x]))
        assert f"all {length + 3} tensors agree" in omtool("diff", "net.om", folder)


def test_the_helpers_command_with_external_weights():
    model = parse("g (float[3] a, float[3] b) => (float[3] y) { d = Sub(a, b)  y = Mul(d, w) }")
    model.graph.initializer.append(numpy_helper.from_array(w := random(3, seed=1), "w"))
    Path("in").mkdir()
    onnx.save(model, "in/net.onnx", save_as_external_data=True, size_threshold=0)
    np.save("a.npy", a := random(3))
    np.savez("rest.npz", b=a * 3)
    command = [sys.executable, "-m", "openatc.dump", "in/net.onnx", "--output=reference", "a.npy"]
    subprocess.run([*command, "rest.npz"], check=True)
    assert_close(read_dump("reference"), {"d": -2 * a, "y": -2 * a * w})
    assert (
        "one file for each input" in subprocess.run(command, capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (None, "openatc.dump"),
        ("[1,", "no index of a dump"),
        ('{"tensors": [{"name": "y", "file": "../x.npy"}]}', "not a file in this folder"),
        ('{"tensors": [{"name": "y", "file": "gone.npy"}]}', "gone.npy"),
        ('\ufeff{"tensors": []}\r\n', "none of its tensors"),
    ],
)
def test_a_bad_reference_is_refused(index, message):
    openatc.compile(parse("g (float[3] x) => (float[3] y) { y = Abs(x) }"), "net")
    np.save("x.npy", random(3))
    Path("reference").mkdir()
    if index:
        Path("reference/index.json").write_text(index)
    assert message in omtool("diff", "net.om", "reference", "x.npy", status=1)
