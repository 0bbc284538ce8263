"""Models past a limit of docs/limits.md get a refusal that names it, and those just inside run."""

import os

import numpy as np
import pytest
from capped import MIB, atc, capped, omtool_run, refuses, succeeds
from onnx import TensorProto, helper, numpy_helper

from caffe_helpers import inputs, layer, write
from error_helpers import refused
from onnx_helpers import check, load, parse, random

pytestmark = pytest.mark.caps_memory


def nested_functions(levels, calls, leaf=None, name=""):
    """Each function calls the one below it so many times."""
    model = parse(f"""<ir_version: 10, opset_import: ["": 22, "my": 1]>
        g (float[2] x) => (y) {{ y = my.F{levels}(x) }}""")
    for level in range(levels + 1):
        nodes = [
            helper.make_node(f"F{level - 1}", [f"v{i}"], [f"v{i + 1}"], name, domain="my")
            for i in range(calls)
        ]
        nodes = nodes if level else leaf or [helper.make_node("Neg", ["v0"], ["v1"])]
        outputs = list(nodes[-1].output)
        model.functions.append(helper.make_function("my", f"F{level}", ["v0"], outputs, nodes, []))
    return model


def test_functions_that_expand_to_a_billion_nodes(tmp_path):
    refuses(atc(nested_functions(9, 10), tmp_path, memory=256 * MIB), "limit of 1000000 nodes")


def test_functions_that_multiply_long_names(tmp_path):
    model = nested_functions(17, 2, name="n" * 20_000)
    refuses(atc(model, tmp_path, memory=2048 * MIB), "limit on compile-time memory")


def test_calls_nest_to_the_limit_in_a_small_stack(tmp_path):
    succeeds(atc(nested_functions(99, 1), tmp_path, stack=MIB))
    refuses(atc(nested_functions(100, 1), tmp_path, stack=MIB), "limit of 100 deep")


def field(number, content):
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2]) + length + bytes([size]) + content


@pytest.mark.parametrize(("path", "cycle"), [([7], [1, 5, 6]), ([7, 11, 2], [4, 1])])
def test_subgraphs_and_types_that_nest_without_end(tmp_path, path, cycle):
    content = b""
    for number in reversed(path + cycle * 3000):
        content = field(number, content)
    refuses(atc(content, tmp_path, stack=MIB), "limit of 100 messages deep")


def test_thirty_subgraphs_within_each_other():
    body = "y0 = Neg(x)"
    for i in range(30):
        body = f"""y{i + 1} = If(c) <then_branch = a () => (y{i}) {{ {body} }},
                                     else_branch = b () => (z) {{ z = Abs(x) }}>"""
    x = random(2)
    check(parse(f"g (float[2] x, bool c) => (y30) {{ {body} }}"), [x, np.array(True)], [-x])


def test_the_highest_rank():
    x = random(*[1] * 62, 2, 3)
    model = parse(f"g (float{list(x.shape)} x) => (y) {{ t = Transpose(x) y = Add(t, t) }}")
    check(model, [x], [2 * x.T])


@pytest.mark.parametrize(
    "graph",
    [
        f"g (float{[1] * 65} x) => (x) {{}}",
        f"g () => (w) <float{[1] * 65} w = {{1}}> {{}}",
        # Each Gather nearly doubles the rank.
        "g (int64[1, 1] v0) => (v40) {"
        + " ".join(f"v{i + 1} = Gather(v{i}, v{i})" for i in range(40))
        + "}",
        *(
            "g (float x) => (y) <int64 a = {1}, int64 b = {2000000}> {"
            f"axes = Range(a, b, a) y = {op} }}"
            for op in ("Unsqueeze(x, axes)", "Reshape(x, axes)", "Expand(x, axes)")
        ),
    ],
    ids=["input", "weight", "doubling", "unsqueeze", "reshape", "expand"],
)
def test_a_higher_rank(tmp_path, graph):
    refuses(atc(parse(graph), tmp_path), "limit of 64 axes")


def test_a_higher_rank_in_caffe(tmp_path):
    write(tmp_path, inputs(x=[1] * 65) + layer("ReLU"))
    flags = [f"--model={tmp_path}/net.prototxt", "--framework=0", f"--output={tmp_path}/net"]
    refuses(capped("atc", *flags), "limit of 64 axes")


def test_a_higher_rank_that_only_the_run_knows():
    model = load(parse("g (float x, int64[n] shape) => (y) { y = Reshape(x, shape) }"))
    with refused("limit of 64 axes", code="UNSUPPORTED"):
        model.run([np.array(1, np.float32), np.ones(65, np.int64)])


@pytest.mark.parametrize(
    ("dims", "phrase"), [([2**20, 2**20], "compile-time memory"), ([2**30, 2**30], "128 TiB")]
)
def test_a_sparse_weight_of_terabytes(tmp_path, dims, phrase):
    model = parse("g () => (y) { y = ReduceSum(w) }")
    parts = [numpy_helper.from_array(np.ones(1, kind), "w") for kind in (np.float32, np.int64)]
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, dims))
    refuses(atc(model, tmp_path), 'initializer "w"', phrase)


TERABYTES = {
    "ConstantOfShape": "ConstantOfShape(square)",
    "Range": "Range(one, many, one)",
    "Expand": "Expand(x, square)",
    "Tile": "Tile(x, square)",
    "OneHot": "OneHot(one, many, pair)",
    "Pad": "Pad(x, pads)",
    "Resize": 'Resize(x, "", "", square)',
}


@pytest.mark.parametrize("op", TERABYTES)
def test_terabytes_compile_and_the_run_refuses_them(tmp_path, op):
    model = parse(
        f"g () => (y) {{ large = {TERABYTES[op]} y = ReduceMax(large) }}",
        initializers={
            "x": np.ones((1, 1), np.float32),
            "square": [2**22, 2**22],
            "one": 1,
            "many": 2**43,
            "pair": np.float32([0, 1]),
            "pads": [0, 0, 2**22, 2**22],
        },
    )
    succeeds(atc(model, tmp_path))
    refuses(omtool_run(tmp_path), f"({op}, opset", "that this machine or container has")


def test_tensors_that_fit_only_one_by_one_and_the_model_stays_usable():
    """The kernel would grant each of them, and kill the process as it filled them."""
    parts = " ".join(f"p{i} = Expand(c{i}, size)" for i in range(64))
    total = " ".join(f"s{i} = Add(s{i + 1}, p{i})" for i in reversed(range(63)))
    model = parse(
        f"""g (uint8[n] x) => (y) {{
            length = Shape(x) size = Mul(length, unit) {parts} s63 = Identity(p63) {total}
            y = ReduceMax(s0) }}""",
        initializers={
            "unit": [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 4],
            **{f"c{i}": np.uint8(i) for i in range(64)},
        },
    )
    loaded = load(model)
    with refused("that this machine or container has", code="OUT_OF_MEMORY"):
        loaded.run([np.zeros(1, np.uint8)])
    assert loaded.run([np.zeros(0, np.uint8)])[0].tolist() == [0]


def test_a_long_string_repeated_to_terabytes(tmp_path):
    model = parse("g () => (y) <int64[1] n = {1000000}> { y = Expand(text, n) }")
    text = helper.make_tensor("text", TensorProto.STRING, [1], [b"a" * 4_000_000])
    model.graph.initializer.append(text)
    succeeds(atc(model, tmp_path))
    refuses(omtool_run(tmp_path), "OUT_OF_MEMORY")
