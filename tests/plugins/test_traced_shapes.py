"""Sampling a plugin's shape rule does no harm, and what it concludes is right or is checked."""

import re
import threading

import numpy as np
import pytest
from plugin_helpers import OPERATORS, atc, custom_model, make_package, succeeded

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, compiled_text, load, random


@pytest.fixture(scope="module")
def root(toolchain, tmp_path_factory):
    libraries = {OPERATORS: toolchain.build("shape_rules.cc")}
    return make_package(tmp_path_factory.mktemp("shape_rules"), libraries)


@pytest.fixture(autouse=True)
def on_path(root, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(root))


def sized(rule, dims="n"):
    return custom_model(f'g (float[{dims}] x) => (y) {{ y = test.Sized<rule = "{rule}">(x) }}')


def traced_dims(model):
    (dims,) = re.findall(r"ge::\w*Sized.* : f32\[(.*)\]", compiled_text(model))
    return dims


def assert_sizes(model, sizes):
    loaded = load(model)
    assert {n: loaded.run([np.zeros(n, np.float32)])[0].size for n in sizes} == sizes


@pytest.mark.parametrize(
    "rule, is_traced, sizes",
    [
        ("divides", False, {4: 2, 16: 4, 103: 5}),
        ("asserts", True, {4: 1, 9: 3}),
        ("asserts a limit", False, {9: 9, 5000: 4096}),
        ("exits", True, {4: 4}),
        ("allocates", True, {0: 0, 7: 7}),
    ],
)
def test_a_rule_that_samples_would_kill(rule, is_traced, sizes, root, tmp_path):
    assert succeeded(atc(sized(rule), tmp_path, packages=[root])) == ""
    assert (traced_dims(sized(rule)) != "?") == is_traced
    assert_sizes(sized(rule), sizes)


def test_a_rule_that_hangs_on_a_sample(root, tmp_path):
    assert "could not be tried on sample" in succeeded(
        atc(sized("hangs"), tmp_path, packages=[root])
    )
    assert openatc.Model(tmp_path / "model.om").run([random(12)])[0].shape == (3,)


def test_equal_nodes_are_sampled_once(tmp_path, monkeypatch):
    monkeypatch.setenv("RULE_LOG", str(tmp_path / "log"))
    rules = ["valid", "zero is free"] * 20
    nodes = [f'v{i + 1} = test.Sized<rule = "{rule}">(v{i})' for i, rule in enumerate(rules)]
    text = compiled_text(custom_model(f"g (float[n] v0) => (v40) {{ {' '.join(nodes)} }}"))
    assert "f32[n-40]" in text
    # This process, and a child for each of the two rules.
    assert len(set((tmp_path / "log").read_text().split())) == 3


def test_another_thread_may_run_models_meanwhile():
    model, done = load(sized("valid")), threading.Event()
    sizes = []

    def keep_running():
        while not done.is_set():
            sizes.append(model.run([random(9)])[0].size)

    thread = threading.Thread(target=keep_running)
    thread.start()
    try:
        assert_sizes(sized("asserts"), {9: 3})
    finally:
        done.set()
        thread.join()
    assert set(sizes) == {5}


@pytest.mark.parametrize(
    "rule, sizes",
    [
        ("limit", {100: 100, 5000: 4096, 32768: 4096}),
        ("near limit", {32767: 32767, 32768: 32767}),
        ("near least", {80: 100, 101: 101}),
        ("far limit", {9: 9, 120001: 120000}),
        ("chunks", {0: 0, 480000: 1, 480001: 2}),
        ("differences", {0: 0, 1: 0, 5: 4}),
        ("at least one", {0: 1, 5: 5}),
        ("overlap", {0: 0, 1: 8, 5: 16}),
    ],
)
def test_a_limit_gets_no_wrong_formula(rule, sizes):
    assert_sizes(sized(rule), sizes)


@pytest.mark.parametrize("dims", ["n", "b,n"])
@pytest.mark.parametrize(
    "rule, sizes",
    [
        ("bounded", {1: 0, 32768: 16384}),
        ("window", {4: 1, 5: 1, 8: 2}),
        ("valid", {4: 0, 9: 5}),
        ("refuses", {5: 1, 8: 2}),
        ("zero is free", {1: 3}),
        ("in an int", {0: 0, 5: 15}),
        ("in a float", {0: 0, 5: 10}),
    ],
)
def test_common_rules_are_traced(rule, sizes, dims):
    assert "?" not in traced_dims(sized(rule, dims))
    model = load(sized(rule, dims))
    for n, size in sizes.items():
        x = np.zeros((2, n) if "," in dims else n, np.float32)
        assert model.run([x])[0].shape[-1] == size


@pytest.mark.parametrize(
    "size_of", [lambda n: min(n, 120000), lambda n: max(n, 1), lambda n: len(list(range(n)))]
)
def test_a_python_rule_with_a_limit_or_a_loop(size_of):
    @openatc.operator
    class Limited:
        def infer_shape(self, x):
            return (size_of(int(x[0])),)

        def compute(self, x):
            return np.zeros(size_of(len(x)), x.dtype)

    model = custom_model("g (float[n] x) => (y) { y = test.Limited(x) }")
    assert_sizes(model, {n: size_of(n) for n in (0, 7, 120001)})


BRANCH = '() => (b{0}) {{ b{0} = test.{1}<rule = "trap">(x) }}'


def choice(op, condition="c"):
    branches = f"then_branch = t {BRANCH.format(1, op)}, else_branch = e {BRANCH.format(2, op)}"
    return f"a = If<{branches}>({condition})"


def shape_only(node, outputs="s"):
    text = f"g (float[n] x, bool c) => ({outputs}) {{ {node} s = Shape(a) }}"
    return custom_model(text, yes=np.array(True))


@pytest.mark.parametrize("op", ["Sized", "PureSized"])
@pytest.mark.parametrize("place", ["branch", "inner branch", "fixed branch", "unwanted output"])
def test_a_formula_in_a_subgraph_is_checked(op, place):
    inner = f"() => (a) {{ {choice(op)} }}".replace("(a)", "(i)").replace("a =", "i =")
    node = {
        "inner branch": f"a = If<then_branch = u {inner}, else_branch = v {inner}>(c)",
        "fixed branch": f"k = Identity(yes) {choice(op, 'k')}",
    }.get(place, choice(op))
    model = load(shape_only(node, "s, a" if place == "unwanted output" else "s"))
    assert_close(model.run([random(9), np.array(True)], outputs=["s"]), [np.array([4])])
    with refused("[5]", "relies on [38]", code="PLUGIN_FAILED"):
        model.run([random(77), np.array(True)], outputs=["s"])


@pytest.mark.parametrize("op", ["Sized", "PureSized"])
@pytest.mark.parametrize("outputs, runs", [("s", 0), ("s, a", 2)])
def test_a_step_does_not_run_for_its_shape_alone(op, outputs, runs, tmp_path, monkeypatch):
    log = tmp_path / "log"
    log.touch()
    monkeypatch.setenv("RUN_LOG", str(log))
    model = load(shape_only(f'a = test.{op}<rule = "trap">(x)', outputs))
    for _ in range(2):
        assert_close(model.run([random(9), np.array(True)])[:1], [np.array([4])])
    assert log.read_text() == "ran\n" * runs


def test_an_error_with_the_channels_last_has_the_models_axes():
    text = """g (float[n,8,h,w] x) => (y) {
        a = Conv(x, k) b = test.PureSized<rule = "trap">(a) y = Conv(b, k) }"""
    model = custom_model(text, k=random(8, 8, 1, 1))
    assert traced_dims(model) == "n,div(h,2),w,8"
    with refused("the shape [1,8,5,6]", "relies on [1,8,38,6]", code="PLUGIN_FAILED"):
        load(model).run([random(1, 8, 77, 6)])


def test_an_error_in_a_python_rules_formulas_has_the_models_axes():
    @openatc.operator(channels_last=True)
    class DropRows:
        def __init__(self, channels_last: bool = False):
            self.axis = 1 if channels_last else 2

        def infer_shape(self, x):
            return tuple(size - 4 if i == self.axis else size for i, size in enumerate(x))

        def compute(self, x):
            return np.delete(x, range(4), self.axis)

    text = "g (float[n,8,h,w] x) => (y) { a = Conv(x, k) b = test.DropRows(a) y = Conv(b, k) }"
    model = custom_model(text, k=random(8, 8, 1, 1))
    assert "f32[n,h-4,w,8]" in compiled_text(model)
    with refused("the shape [1,8,-2,6]"):
        load(model).run([random(1, 8, 2, 6)])
