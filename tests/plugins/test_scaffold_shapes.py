"""opptool new: shape rules from formulas, test sizes, lists of outputs, claims and Caffe."""

import re

import numpy as np
import pytest
from plugin_helpers import command, custom_model, failed, output, succeeded
from scaffold_helpers import STYLES, Scaffold, opptool_new

from caffe_helpers import inputs, layer, write
from onnx_helpers import random


def generated(folder, text, name, *flags):
    succeeded(opptool_new(custom_model(text), folder, *flags))
    return (folder / "ops" / name).read_text()


# The formulas are as PyTorch 2.10 and ONNX Runtime's symbolic shape inference print them.
@pytest.mark.parametrize(
    ("attributes", "dim", "rule"),
    [
        ("window = 4, stride = 2", "((w//2)) - 1", "(x[3] - self.window) // self.stride + 1"),
        ("stride = 2, kernel = 2", "(w//2)", "(x[3] - self.kernel) // self.stride + 1"),
        (
            "kernel_shape = [3, 5], strides = [2, 3], pads = [0, 1, 0, 2]",
            "floor(w/3 - 2/3) + 1",
            "(x[3] + (self.pads[1] + self.pads[3]) - self.kernel_shape[1]) // self.strides[1] + 1",
        ),
        ("k = 3, dilation = 2", "w - 4", "x[3] - (self.dilation * (self.k - 1) + 1) + 1"),
        ("kernel_h = 3, kernel_w = 3", "w - 2", "x[3] - self.kernel_w + 1"),
        ("factor = 4", "-(((-w)//4))", "(x[3] + self.factor - 1) // self.factor"),
        ("factor = 4", "ceiling(w/4)", "(x[3] + self.factor - 1) // self.factor"),
        ("unused = 9", "w*((h//2))", "x[3] * x[2]"),
        ("unused = 9", "(h//6) + 1", "x[2] // 3 + 1"),
        ("unused = 9", "(Mod(w, 3)) + 1", "x[3] % 3 + 1"),
        ("unused = 9", "Min(7, (h//2))", "min(7, x[2])"),
        ("unused = 9", "((h//2))**2", "x[2] * x[2]"),
        ("unused = 9", "TruncToInt(1.5*ToFloat(w))", "3 * x[3] // 2"),
        ("unused = 9", "h + 1", "None"),
        ("unused = 9", "w//0", "None"),
        ("unused = 9", "w +* (", "None"),
        ("unused = 9", "(" * 200 + "w", "None"),
        ("unused = 9", "(" * 40 + "w" + "**4)" * 40, "None"),
    ],
    ids=lambda text: text[:24],
)
def test_a_formula_becomes_the_rule(attributes, dim, rule, tmp_path):
    text = f"""g (float[n,6,h,w] image) => (float[n,6,"(h//2)","{dim}"] y) {{
        x = MaxPool<kernel_shape = [2, 1], strides = [2, 1]>(image)
        y = test.Op<{attributes}>(x) }}"""
    assert f"y = [x[0], x[1], x[2], {rule}]" in generated(
        tmp_path, text, "operators.py", "--style=python"
    )


def test_a_formula_behind_another_custom_node(tmp_path):
    text = """g (float[n,t] x) => (float[n,"(t//6)"] y) <float[n,"(t//2)"] half> {
        half = test.Op<step = 2>(x)
        y = test.Op<step = 3>(half) }"""
    source = generated(tmp_path, text, "op_proto.cc")
    assert "OutputDim({x0[1]}, FloorDiv(x0[1], step))" in source and "f32[n,(t//2)]" in source


@pytest.mark.parametrize(
    ("signature", "attributes", "sizes"),
    [
        ("(float[n,t] x) => (float[n,t] y)", "gain = 9.0, axis = 1", "f32[3,3]"),
        ("(float[n,t] x) => (float[n,t] y)", "window = 400, hop = 160", "f32[3,800]"),
        ("(float[n,c,5] x) => (float[n,c,5] y)", "groups = 4, size = 3", "f32[3,12,5]"),
        ("(float[t,5] x) => (float[t,5] y)", "window = 4, axis = 0", "f32[8,5]"),
        ("(float[n,t] x) => (float[n,t] y)", "kernel = 3, dilation = 9", "f32[3,54]"),
        ('(float[n,t] x) => (float[n,"t - 20"] y)', "gain = 9.0", "f32[3,21]"),
        ("(float[n,h,w] x) => (float[n,h,w] y)", "limit = 50000, size = 2", "f32[3,4,4]"),
    ],
)
def test_the_sizes_suit_the_attributes(signature, attributes, sizes, tmp_path):
    text = f"g {signature} {{ y = test.Op<{attributes}>(x) }}"
    assert f"Op '{sizes}'" in generated(tmp_path, text, "test.sh")


def test_the_script_passes_flags_on(install_prefix, tmp_path, monkeypatch):
    model = custom_model("""g (float[2] x) => (float[2] y) {
        t = test.Op<gain = 2.0, shift = 1.0>(x) y = test.Other(t) }""")
    package = Scaffold(model, "python", tmp_path, install_prefix)
    package.fill_in("operators.py", "return 0 * x + self.gain + self.shift", "raise KeyError")
    (package.source / "op_reference.py").write_text("def reference(x, **_): return x")
    (tmp_path / "mine.py").write_text("def reference(x, gain): return 0 * x + gain + 1")
    monkeypatch.chdir(tmp_path)
    flags = ["--attr", "gain=5", "--reference=mine.py", "--output", "kept"]
    succeeded(package.test("--only=op", *flags))
    assert output(tmp_path / "kept").tolist() == [6, 6]
    succeeded(package.test("--only=op", *flags, "f32[3]"))
    assert output(tmp_path / "kept").tolist() == [6, 6, 6]
    assert "no operator nothing" in package.test("--only=nothing").stderr


PIECES = """g (float[n,t] x) => (float[n,"(t//2)"] a, float[n,"(t//2)"] b, float[n,"(t//3)"] c,
        float[n,"(t//3)"] d, float[n,"(t//3)"] e) {
    a, b = test.Deal<num_splits = 2>(x)
    c, d, e = test.Deal<num_splits = 3>(x) }"""
DEAL = """for (int64_t k = 0; k < ys_count; ++k) {{
    for (int64_t j = 0; j < static_cast<int64_t>(ys[k]->{}); ++j)
      ys_data[k][j] = x_data[j * ys_count + k];
  }}"""
SIZES = {"ge": "GetShapeSize()", "horizon": "Size()", "dali": "size()"}
EXPANDED_DEAL = """auto parts = ge::op::SplitD().set_input_x(x).set_attr_split_dim(1);
  parts.set_attr_num_split(num_splits).create_dynamic_output_y(ys.size());
  for (uint32_t k = 0; k < ys.size(); ++k) ys[k] = ge::op::Identity().set_input_x(parts, k);"""


@pytest.mark.parametrize("style", STYLES)
def test_any_number_of_outputs(style, install_prefix, tmp_path):
    package = Scaffold(custom_model(PIECES), style, tmp_path, install_prefix)
    if style in ("python", "horizon"):
        body = "return [x[:, k :: self.num_splits] for k in range(self.num_splits)]"
        package.fill_in("operators.py", body)
    if style != "python":
        body = DEAL.format(SIZES.get(style, "NumElements()"))
        package.fill_in("deal_*.cc", EXPANDED_DEAL if style == "expansion" else body)
    package.build()
    x = random(2, 12)
    assert "warning" not in succeeded(package.run(x))
    expected = [x[:, k::count] for count in (2, 3) for k in range(count)]
    if style == "expansion":
        expected = [*np.split(x, 2, 1), *np.split(x, 3, 1)]
    for index, values in enumerate(expected):
        np.testing.assert_array_equal(output(tmp_path, index), values, strict=True)
    result = package.test("--attr=num_splits=4", "--num_outputs=4")
    succeeded(result)
    assert "-> f32[3,1], f32[3,1], f32[3,1], f32[3,1]" in result.stdout


@pytest.mark.parametrize(
    ("outputs", "nodes", "expected"),
    [
        ("float[2] a, float[4] b", "a, b = test.Op<sections = [2, 4]>(x)", "{Item(sections, i)}"),
        ("float[3] a, float[3] b", "a, b = test.Op<stride = 2>(x)", ".OUTPUT(y1"),
        (
            "float[6] a, float[2] b, float[2] c, float[2] d",
            "a = test.Op(x) b, c, d = test.Op(x)",
            "FloorDiv(x0[0], ys_count)",
        ),
        (
            "float[6] a, float[6] b, float[1] c, float[1] d",
            "a = test.Op(x) b, c, d = test.Op(x)",
            ".OUTPUT(y2",
        ),
    ],
)
def test_which_outputs_are_a_list(outputs, nodes, expected, tmp_path):
    assert expected in generated(
        tmp_path, f"g (float[6] x) => ({outputs}) {{ {nodes} }}", "op_proto.cc"
    )


POOL = """g (float[n,8,6,w] image) => (float[n,8,6,"w - 2"] y) <float[n,8,6,"w - 2"] pooled> {
    x = Conv(image, weight)
    pooled = test.Pool<window = 3>(x)
    y = Conv(pooled, weight) }"""


def test_a_rule_for_both_layouts(install_prefix, tmp_path):
    weight, image = random(8, 8, 1, 1), random(2, 8, 6, 7)
    flags = ["--claim=pure", "--claim=Pool:channels-last"]
    package = Scaffold(
        custom_model(POOL, weight=weight), "python", tmp_path, install_prefix, *flags
    )
    package.fill_in(
        "operators.py",
        "return np.lib.stride_tricks.sliding_window_view("
        "x, self.window, 3 - self.channels_last).max(-1)",
    )
    result = package.test()
    succeeded(result)
    assert re.search(r"ok +pure", result.stdout) and re.search(r"ok +layout", result.stdout)
    succeeded(package.run(image))

    def mix(x):
        return np.einsum("oc,nchw->nohw", weight[:, :, 0, 0], x)

    pooled = np.max([mix(image)[..., k : k + 5] for k in range(3)], axis=0)
    np.testing.assert_allclose(output(tmp_path), mix(pooled), 1e-4, 1e-5)


@pytest.mark.parametrize(
    ("style", "claim", "message"),
    [
        ("ge", "pur", "did you mean pure?"),
        ("ge", "Pol:pure", "did you mean Pool?"),
        ("ge", "elementwise", "it is not elementwise"),
        ("ge", "in_place", "cannot work in place"),
        ("horizon", "channels_last", "declares no attributes"),
        ("expansion", "pure", "makes no claims"),
    ],
)
def test_a_claim_that_cannot_hold_is_refused(style, claim, message, tmp_path):
    model = custom_model(POOL, weight=random(8, 8, 1, 1))
    assert message in failed(opptool_new(model, tmp_path, f"--style={style}", f"--claim={claim}"))


def test_a_caffe_layer_with_blobs(install_prefix, tmp_path):
    fields = 'gain_param {{ negate: true {} weight_filler {{ type: "xavier" }} }}'
    text = inputs(x=[2, 4]) + layer("Gain", fields.format("term { value: 2 }"), tops="a")
    text += layer("Gain", fields.format("term { value: 1 value: 0.5 }"), "a", "b")
    x, first, second = random(2, 4), random(4), random(4) + 1
    files = write(tmp_path, text, {"a": [first], "b": [second]})
    flags = [f"--{flag}={path}" for flag, path in files.items()]
    assert f"opptool new {' '.join(flags)}" in failed(
        command("atc", *flags, f"--output={tmp_path}/n")
    )
    assert "needs a parser plugin" in failed(opptool_new(files, tmp_path, "--style=python"))

    package = Scaffold(files, "ge", tmp_path, install_prefix, "--claim=pure,elementwise,in_place")
    package.fill_in(
        "gain_*.cc",
        """float sum = 0;
        for (const float term : term_value) sum += negate ? -term : term;
        const int64_t period = x1->GetShapeSize();
        for (int64_t j = 0; j < y->GetShapeSize(); ++j)
          y_data[j] = x0_data[j] * x1_data[j % period] + sum;""",
    )
    package.build()
    assert "warning" not in succeeded(package.run(x))
    np.testing.assert_allclose(output(tmp_path), (x * first - 2) * second - 1.5, 1e-5, 1e-6)
    result = package.test()
    succeeded(result)
    assert re.search(r"ok +in.place", result.stdout)


def test_a_custom_layer_of_caffe(install_prefix, tmp_path):
    fields = """custom_param { kind: "Thin" shape { dim: -1 dim: 3 } params: "'step': 2" }"""
    files = write(tmp_path, inputs(x=[2, 6]) + layer("Custom", fields))
    assert "--style=horizon" in failed(opptool_new(files, tmp_path))
    package = Scaffold(files, "python", tmp_path, install_prefix)
    package.fill_in("operators.py", "return x[:, :: self.step]")
    x = random(2, 6)
    succeeded(package.run(x))
    np.testing.assert_array_equal(output(tmp_path), x[:, ::2])
