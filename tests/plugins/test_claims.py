"""What openatc/claims.h lets the compiler do, and how opptool test checks it."""

import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
from plugin_helpers import OPERATORS, command, custom_model, floats, make_package, succeeded

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, compiled_text, load, random, run, run_onnxruntime

pytestmark = pytest.mark.filterwarnings("ignore:LacksLayout claims")


@pytest.fixture(scope="module")
def library(toolchain):
    return toolchain.build("claims.cc")


@pytest.fixture(scope="module")
def root(library, tmp_path_factory):
    return make_package(tmp_path_factory.mktemp("claims"), {OPERATORS: library})


@pytest.fixture(autouse=True)
def on_path(root, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(root))


def between_convolutions(middle, domain_free=False):
    model = custom_model(
        f"""g (float[n,8,h,w] x) => (float[n,8,h,w] y) {{
        a = Conv<pads = [1,1,1,1]>(x, k)
        {middle}
        y = Conv<pads = [1,1,1,1]>(b, k) }}""",
        k=random(8, 8, 3, 3, seed=1) / 8,
        slope=random(8, 1, 1, seed=2),
        row=random(6, seed=3),
        half=floats(0.5),
        order=np.arange(8)[::-1],
    )
    del model.opset_import[1 if domain_free else 3 :]
    return model


def changes_of_layout(text):
    """A convolution may have taken one over."""
    return len(re.findall(r"Transpose\(|planar_[xy]=", text))


@openatc.operator(elementwise=True)
class PythonSquare:
    def infer_shape(self, x):
        return x

    def compute(self, x):
        return x * x + np.float32(0.5)


@openatc.operator(channels_last=True)
class PythonFlip:
    def __init__(self, channels_last: bool = False):
        self.axis = -1 if channels_last else 1

    def infer_shape(self, x):
        return x

    def compute(self, x):
        return np.flip(x, self.axis)


@pytest.mark.parametrize(
    "custom, plain",
    [
        ("b = test.Square(a)", "s = Mul(a, a) b = Add(s, half)"),
        ("b = test.PythonSquare(a)", "s = Mul(a, a) b = Add(s, half)"),
        ("b = test.AddTwice(a, slope)", "b = Sum(a, slope, slope)"),
        ("b = test.AddTwice(half, a)", "b = Sum(half, a, a)"),
        ("b = test.AddTwice(a, a)", "b = Sum(a, a, a)"),
        ("s = test.Square(a) b = Add(s, a)", "s = Mul(a, a) b = Sum(s, half, a)"),
        ("b, sum = test.FlipChannels(a)", "b = Gather<axis = 1>(a, order)"),
        ("b = test.PythonFlip(a)", "b = Gather<axis = 1>(a, order)"),
    ],
)
def test_no_transposes_surround_it(custom, plain):
    model = between_convolutions(custom)
    text = compiled_text(model)
    assert changes_of_layout(text) == 2 and "?" not in re.sub('".*"', "", text), text
    feeds = {"x": random(2, 8, 5, 6)}
    expected = run_onnxruntime(between_convolutions(plain, domain_free=True), feeds)
    assert_close(run(model, feeds), expected, atol=1e-4)


@pytest.mark.parametrize(
    "activation, is_direct", [("Relu", True), ("test.Square", True), ("Tanh", False)]
)
def test_the_next_convolution_is_chosen_as_after_a_relu(activation, is_direct):
    model = custom_model(
        f"""g (float[1,512,7,7] x) => (float[1,512,7,7] y) {{
        a = {activation}(x)
        y = Conv<pads = [1,1,1,1]>(a, k) }}""",
        k=random(512, 512, 3, 3),
    )
    assert ("winograd" not in compiled_text(model)) == is_direct


def test_an_operator_without_claims_sees_the_models_order():
    @openatc.operator
    class PlainFlip:
        def infer_shape(self, x):
            return x

        def compute(self, x):
            return x[:, ::-1]

    assert changes_of_layout(compiled_text(between_convolutions("b = test.PlainFlip(a)"))) == 4


def test_a_model_is_refused_once_the_claim_that_it_relies_on_is_gone(tmp_path):
    class Fickle(PythonSquare):
        pass

    openatc.operator(elementwise=True)(Fickle)
    path = openatc.compile(between_convolutions("b = test.Fickle(a)"), tmp_path / "model")
    openatc.operator(Fickle)
    with refused('relies on the claim "elementwise"', code="PLUGIN_FAILED"):
        openatc.Model(path)


def test_a_pure_operator_is_folded_and_merged():
    text = """g (float[n] x) => (float[n] y) {
        a = test.Square(x) b = test.Square(x) c = test.Square(k) y = Sum(a, b, c) }"""
    model = custom_model(text, k=floats(3))
    assert compiled_text(model).count("ge::Square(") == 1
    assert_close(run(model, [floats(1, 2)]), [floats(12.5, 18.5)])
    impure = custom_model(text.replace("Square(x)", "AddTwice(x, x)"), k=floats(3))
    assert compiled_text(impure).count("ge::AddTwice(") == 2


@pytest.mark.parametrize("last, is_shared", [("Neg(b)", True), ("Sub(b, a)", False)])
def test_it_overwrites_only_an_input_that_dies(last, is_shared):
    model = custom_model(f"""g (float[n] x) => (float[n] y) {{
        a = Abs(x) b = test.Square<flaw = "tells">(a) y = {last} }}""")
    (y,) = run(model, [floats(0, -2)])
    assert_close(y, floats(-1, -4.5) if is_shared else floats(0, 2.5))


def test_claims_that_the_declaration_contradicts():
    with refused("Grows claims to be elementwise", "[4]", "[3]", code="PLUGIN_FAILED"):
        load(custom_model("g (float[3] x) => (float[m] y) { y = test.Grows(x) }"))
    with refused("no bool attribute channels_last", code="PLUGIN_FAILED"):
        load(custom_model("g (float[3] x) => (float[3] y) { y = test.LacksLayout(x) }"))
    with pytest.raises(TypeError, match="channels_last: bool"):
        openatc.operator(channels_last=True)(PythonSquare)


@pytest.mark.parametrize(
    "call, passed, failed",
    [
        ("Square", ["pure", "elementwise", "in place"], []),
        ("AddTwice f32[2,3,4,5] f32[3,1,1]", ["elementwise", "in place"], []),
        ("FlipChannels", ["layout"], []),
        ("Square --attr=flaw=counts", [], ["pure"]),
        ("Square --attr=flaw=caches", [], ["pure"]),
        ("AddTwice f32[2,3,4] f32[2,3,4]", ["elementwise"], []),
        ("AddTwice f32[2,3,4] f32[2,3,4] --attr=flaw=refuses", ["elementwise"], []),
        ("AddTwice f32[2,3,4] f32[2,3,4] --attr=flaw=reads_on", [], ["elementwise"]),
        ("Transposed f32[3,5]", [], ["in place"]),
        ("Square --attr=flaw=largest", ["pure"], ["elementwise"]),
        ("Square --attr=flaw=mirrors", ["pure"], ["elementwise", "in place"]),
        ("Square --attr=flaw=overwrites", ["pure", "elementwise"], ["in place"]),
        ("FlipChannels --attr=ignores_layout=1", [], ["layout"]),
    ],
)
def test_opptool_checks_each_claim(root, call, passed, failed):
    result = command("opptool", "test", *call.split(), packages=[root])
    assert result.returncode == bool(failed), result.stdout + result.stderr
    for verdict, claims in (("ok    ", passed), ("FAIL  ", failed)):
        assert all(verdict + claim in result.stdout for claim in claims), result.stdout


def test_opptool_shows_the_claims(root):
    text = command("opptool", "doc", "Square", packages=[root]).stdout
    assert "Claims:  pure, elementwise, in place\n" in text


def siblings(toolchain, root, device_claims):
    """A package whose kernels of Hand, for the CPU and for OpenCL, have a library each."""
    host = toolchain.build("sibling_kernel.cc", "-DCLAIMS=OPENATC_PURE|OPENATC_ELEMENTWISE")
    device = toolchain.build("sibling_kernel.cc", "-DON_DEVICE", f"-DCLAIMS={device_claims}")
    shutil.copy(device, make_package(root, {OPERATORS: host}) / OPERATORS / "libsibling.so")
    return root


def test_a_claim_needs_the_library_of_every_kernel(toolchain, tmp_path, monkeypatch):
    package = siblings(toolchain, tmp_path, "OPENATC_PURE")
    assert "Claims:  pure\n" in command("opptool", "doc", "Hand", packages=[package]).stdout
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
    text = "g (float[1,8,3,5] x) => (y) { a = Conv(x, k) b = test.Hand(a) y = Conv(b, k) }"
    model = custom_model(text, k=2 * np.eye(8, dtype=np.float32).reshape(8, 8, 1, 1))
    x = random(1, 8, 3, 5)
    assert_close(run(model, [x], device="opencl"), [4 * np.roll(x, -1)])


def test_opptool_tries_the_claims_on_the_device(toolchain, tmp_path):
    package = siblings(toolchain, tmp_path, "OPENATC_PURE|OPENATC_ELEMENTWISE")
    result = command("opptool", "test", "Hand", "f32[2,3]", "--device=opencl", packages=[package])
    lines = ["ok    elementwise each", "ok    pure on opencl", "FAIL  elementwise on opencl"]
    assert result.returncode == 1 and all(line in result.stdout for line in lines), result.stdout


def shaped(rule, rest="y = Identity(a)"):
    return custom_model(f"""g (float[n,m] x) => (y) {{
        [mine] a = test.Shaped<rule = "{rule}">(x) {rest} }}""")


@pytest.mark.parametrize(
    "rule, dims, shape_of",
    [
        ("same", "n,m", lambda n, m: (n, m)),
        ("swap", "m,7,n", lambda n, m: (m, 7, n)),
        ("grow", "n+2,3*m-1", lambda n, m: (n + 2, 3 * m - 1)),
        ("flat", "2*m*n", lambda n, m: (2 * n * m,)),
        ("join", "m+n", lambda n, m: (n + m,)),
        ("halve", "n,div(m,2)", lambda n, m: (n, m // 2)),
        ("ceil", "n,div(m+159,160)", lambda n, m: (n, -(-m // 160))),
        ("window", "n,", lambda n, m: (n, max(0, int((m - 4) / 2) + 1))),
        ("clamp", "n,?", lambda n, m: (n, min(m, 512))),
        ("round", "n,?", lambda n, m: (n, -(-m // 8) * 8)),
    ],
)
def test_free_dims_pass_a_rule(rule, dims, shape_of):
    text = compiled_text(shaped(rule))
    (found,) = re.findall(r"ge::Shaped.* : f32\[(.*)\]", text)
    assert found.startswith(dims) and found.count("?") == dims.count("?"), text
    model = load(shaped(rule))
    for n, m in [(1, 1), (2, 3), (3, 6), (2, 161), (1, 777)]:
        assert model.run([random(n, m)])[0].shape == shape_of(n, m)


@pytest.mark.parametrize(
    "rest", ["y = Neg(a)", "s = Shape(a) y = ConstantOfShape(s)"], ids=["values", "only shape"]
)
def test_a_wrong_formula_is_an_error_whose_remedy_works(rest):
    model = load(shaped("trap", rest))
    assert model.run([random(2, 76)])[0].shape == (2, 76)
    remedy = "--disable_passes=trace-plugin-shapes"
    with refused("mine", "[2,5]", "relies on [2,77]", remedy, code="PLUGIN_FAILED"):
        model.run([random(2, 77)])
    (y,) = run(shaped("trap", rest), [random(2, 77)], disable_passes="trace-plugin-shapes")
    assert y.shape == (2, 5)


def test_a_formula_does_not_stand_in_for_a_dim_that_the_rule_leaves_open():
    model = load(shaped("open trap", "y = Size(a)"))
    assert model.run([random(2, 76)])[0] == 152
    with refused("[2,?]", "relies on [2,77]", "trace-plugin-shapes", code="PLUGIN_FAILED"):
        model.run([random(2, 77)])


@pytest.mark.parametrize("others", [0, 1])
def test_a_python_rule_that_leaves_a_dim_open_is_held_against_its_formula(others):
    @openatc.operator
    class Trim:
        def infer_shape(self, x, _):
            return (None if x[0] == 77 else int(x[0]),)

        def compute(self, x, _):
            return x[x > 0] if len(x) == 77 else x

    model = custom_model("g (float[n] x, float[m] b) => (s) { a = test.Trim(x, b) s = Size(a) }")
    with refused("relies on [77]", code="PLUGIN_FAILED"):
        run(model, [random(77), random(others)])


def test_a_dim_left_open_on_an_empty_input_is_checked_by_the_kernel():
    @openatc.operator
    class Padded:
        def infer_shape(self, x):
            return (int(x[0]) + 2 if x[0] else None,)

        def compute(self, x):
            return np.zeros(len(x) + 2 if len(x) else 5, x.dtype)

    model = load(custom_model("g (float[n] x) => (s) { a = test.Padded(x) s = Size(a) }"))
    assert model.run([random(3)])[0] == 5
    with refused("[5]", "[2]", code="PLUGIN_FAILED"):
        model.run([random(0)])


def test_a_call_for_some_outputs_checks_the_formula_too():
    model = load(
        custom_model("""g (float[n,m] x) => (a, s) {
            a = test.Shaped<rule = "trap">(x) s = Shape(a) }""")
    )
    assert_close(model.run([random(2, 9)], outputs=["s"]), [np.array([2, 9])])
    with refused("relies on [2,77]", code="PLUGIN_FAILED"):
        model.run([random(2, 77)], outputs=["s"])


def test_a_python_rule_that_needs_numbers_is_sampled_and_checked():
    @openatc.operator
    class Needy:
        def infer_shape(self, x):
            return (5 if x[0] == 77 else 2 * int(x[0]),)

        def compute(self, x):
            return np.zeros(self.infer_shape(x.shape), x.dtype)

    model = custom_model("g (float[n] x) => (s) { a = test.Needy(x) s = Shape(a) }")
    assert ": f32[2*n]" in compiled_text(model)
    assert_close(run(model, [random(4)]), [np.array([8])])
    with refused("[5]", "relies on [154]", code="PLUGIN_FAILED"):
        run(model, [random(77)])


def test_opptool_checks_a_python_operators_claims(tmp_path):
    (tmp_path / "ops.py").write_text("""
import openatc
@openatc.operator(pure=True, elementwise=True, channels_last=True)
class Centre:
    def __init__(self, channels_last: bool = False): pass
    def infer_shape(self, x): return x
    def compute(self, x): return x - x.mean()
""")
    flags = [f"--op_register_files={tmp_path}/ops.py", f"--python={sys.executable}"]
    text = command("opptool", "test", "Centre", *flags).stdout
    assert "ok    pure" in text and "FAIL  elementwise" in text and "ok    layout" in text, text


def test_a_library_that_is_not_linked_to_ours_loads_from_python(library, tmp_path):
    unlinked = tmp_path / "libunlinked.so"
    subprocess.run(["g++", "-shared", f"{library}.o", "-o", unlinked], check=True)
    script = f"""
import ctypes, numpy, openatc
from openatc import plugin_manager
plugin_manager.load_library({str(unlinked)!r})
assert openatc.ops.Square(numpy.float32([3])) == 9.5
assert not hasattr(ctypes.CDLL(None), "openatc_register_kernel")
"""
    succeeded(command(sys.executable, "-c", script))
