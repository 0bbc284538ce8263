"""Custom passes and the build API, with the examples built against an install."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from plugin_helpers import (
    OPERATORS,
    atc,
    command,
    failed,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

import openatc
from error_helpers import refused
from example_builds import build_example
from onnx_helpers import assert_close, parse, random, run_onnxruntime

EXAMPLES = Path(__file__).parents[2] / "examples"
OLD_ABI = ("-std=c++11", "-D_GLIBCXX_USE_CXX11_ABI=0")


@pytest.fixture(scope="module")
def fuser(toolchain, tmp_path_factory):
    libraries = {
        OPERATORS: toolchain.build(EXAMPLES / "fuse_pass/add_relu_op.cc"),
        "custom_fusion_passes": toolchain.build(EXAMPLES / "fuse_pass/add_relu_pass.cc", *OLD_ABI),
    }
    return make_package(tmp_path_factory.mktemp("fuser"), libraries)


@pytest.fixture(scope="module")
def lister(toolchain, tmp_path_factory):
    libraries = {"custom_fusion_passes": toolchain.build("passes.cc")}
    return make_package(tmp_path_factory.mktemp("lister"), libraries)


@pytest.fixture(scope="module")
def builder(toolchain):
    source = EXAMPLES / "graph_builder/graph_builder.cc"
    return toolchain.build(source, *OLD_ABI, shared=False, libraries=["-lopenatc_compiler"])


def residuals():
    """The pattern at an output, in a branch, and with a sum that has a second reader."""
    return parse(
        """g (float[2, 3] x) => (float[2, 3] y, float[2, 3] z) {
            m = Mul(x, w)
            s = Add(m, x)
            y = Relu(s)
            shared = Add(y, x)
            kept = Relu(shared)
            total = ReduceSum<keepdims=0>(x)
            c = Greater(total, w)
            z = If(c) <
                then_branch = a () => (float[2, 3] r) { u = Add(kept, shared) r = Relu(u) },
                else_branch = b () => (float[2, 3] r) { r = Div(kept, w) }>
        }""",
        initializers={"w": np.array(-2.5, np.float32)},
    )


def test_a_pass_fuses_a_pattern(fuser, lister, tmp_path):
    seen = succeeded(atc(residuals(), tmp_path, packages=[lister, fuser]))
    assert [seen.count(f"[{name}]") for name in ["AddRelu", "Add", "Relu"]] == [2, 1, 1]
    assert "[Mul]by -2.5" in seen and "[RealDiv]" in seen and "[onnx::If]" in seen
    assert seen.rindex("[NetOutput]") < seen.index("[last]")
    info = command("atc", "--mode=6", f"--om={tmp_path}/model.om").stdout
    assert "output y:" in info and "output z:" in info
    for x in [random(2, 3) + 5, random(2, 3) - 5]:
        succeeded(omtool_run(tmp_path, x, packages=[fuser]))
        expected = run_onnxruntime(residuals(), {"x": x})
        assert_close([output(tmp_path, 0), output(tmp_path, 1)], expected)


def test_the_compiler_s_checks_outlast_a_pass(lister, tmp_path):
    model = parse("""g (float[b, s, 4] x) => (sizes) {
        rows = Flatten<axis = 2>(x) target = Shape(x)
        y = Reshape(rows, target) sizes = Shape(y) }""")
    succeeded(atc(model, tmp_path, packages=[lister]))
    assert "entry s is 0" in failed(omtool_run(tmp_path, random(0, 0, 4)))


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [("status", "failed with status"), ("Mul", "not connected"), ("onnx::If", "NetOutput")],
)
def test_a_bad_pass_fails_the_build_by_name(lister, tmp_path, fault, phrase):
    error = failed(atc(residuals(), tmp_path, packages=[lister], PASS_FAULT=fault))
    assert 'custom pass "ALast"' in error and phrase in error


def test_a_single_operator_from_a_package(fuser, tmp_path):
    port = {"format": "ND", "shape": [2], "type": "float"}
    entry = {"op": "AddRelu", "input_desc": [port, port], "output_desc": [port]}
    (tmp_path / "ops.json").write_text(json.dumps([entry]))
    flags = [f"--singleop={tmp_path}/ops.json", f"--output={tmp_path}"]
    succeeded(command("atc", *flags, packages=[fuser]))
    np.save(x := tmp_path / "x.npy", floats(1, -2))
    model = tmp_path / "0_AddRelu_0_2_2_0_2_2_0_2_2.om"
    succeeded(command("omtool", "run", model, x, x, f"--output={tmp_path}", packages=[fuser]))
    assert_close(output(tmp_path), floats(2, 0))


def test_a_graph_built_by_hand(builder, tmp_path):
    options = ["input_shape=x:-1,3", "dynamic_batch_size=2,4", "out_nodes=y:0;product:0"]
    succeeded(command(builder, tmp_path / "dense", *options, "output_type=y:0:FP32"))
    model = openatc.Model(tmp_path / "dense.om")
    product = random(4, 3) @ floats(1, -2, 3, -4, 5, -6).reshape(3, 2)
    assert_close(model.run([random(4, 3)]), [np.maximum(product, 0), product])
    with refused("gears"):
        model.run([random(3, 3)])


def with_everything():
    return parse(
        """g (float[batch, 4] x, float[batch, 4] b)
            => (float[] flat, float[] last, string[] words) {
            size = Size(x)
            shape = Unsqueeze(size, axes)
            flat = Reshape(b, shape)
            items = SplitToSequence<axis=1>(x)
            count = SequenceLength(items)
            trips = Cast<to=7>(count)
            last = Loop(trips, , b) <body = l (int64 i, bool go, float[batch, 4] s)
                => (bool on, float[batch, 4] t) {
                on = Identity(go)
                item = SequenceAt(items, i)
                t = Add(s, item)
            }>
            words = Identity(text)
        }""",
        initializers={"axes": np.array([0]), "text": np.array(["a", "b"], object)},
    )


def test_a_parsed_model_loses_nothing(builder, tmp_path):
    onnx.save(with_everything(), tmp_path / "net.onnx")
    succeeded(command(builder, tmp_path / "net", tmp_path / "net.onnx"))
    model = openatc.Model(tmp_path / "net.om")
    assert [port.name for port in model.outputs] == ["flat", "last", "words"]
    assert [port.shape for port in model.inputs] == [("batch", 4)] * 2
    x, b = random(3, 4), random(3, 4, seed=1)
    expected = [b.ravel(), b + x.sum(axis=1, keepdims=True), np.array(["a", "b"], object)]
    assert_close(model.run([x, b]), expected)


def test_a_build_can_only_narrow_parsed_shapes(builder, tmp_path):
    onnx.save(with_everything(), tmp_path / "net.onnx")

    def build(*options):
        return command(builder, tmp_path / "net", tmp_path / "net.onnx", *options)

    succeeded(build("input_shape=x:2,4", "ge.INPUT_NODES_SET_FP16=b", "parse:out_nodes=flat"))
    b = random(2, 4, dtype=np.float16)
    result = openatc.Model(tmp_path / "net.om").run([random(2, 4), b])
    assert_close(result, [b.astype(np.float32).ravel()])
    assert "was parsed as f32[batch,4]" in failed(build("input_shape=x:2,5"))
    assert "was parsed as f32[batch,4]" in failed(build("input_shape=x:2,4;b:1,4"))
    assert "no flag" in failed(build("nothing=1"))


def test_parsing_from_memory_and_other_frameworks(toolchain, tmp_path):
    program = toolchain.build("parse_calls.cc", shared=False, libraries=["-lopenatc_compiler"])
    w = random(300)
    model = parse("g (float[300] x) => (float[300] y) { y = Mul(x, w) }", initializers={"w": w})
    onnx.save(model, tmp_path / "net.onnx")
    errors = succeeded(command(program, tmp_path / "net.onnx", tmp_path / "net"))
    assert "net.prototxt" in errors and "tf2onnx" in errors
    assert_close(openatc.Model(tmp_path / "net.om").run([w]), [w * w])


def test_the_examples_build_with_their_cmake_files(install_prefix, tmp_path):
    package = build_example("fuse_pass", install_prefix, tmp_path) / "package"
    succeeded(atc(residuals(), tmp_path, packages=[package]))
    assert "AddRelu" in command("omtool", "info", tmp_path / "model.om").stdout
    builder = build_example("graph_builder", install_prefix, tmp_path) / "graph_builder"
    succeeded(command(builder, tmp_path / "dense"))
    assert [port.name for port in openatc.Model(tmp_path / "dense.om").inputs] == ["x"]
