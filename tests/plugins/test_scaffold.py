"""opptool new: from a model with unknown operators to the right numbers, in every style."""

import re

import numpy as np
import onnx
import pytest
from onnx import helper
from plugin_helpers import command, custom_model, failed, output, succeeded
from scaffold_helpers import STYLES, Scaffold, opptool_new

from onnx_helpers import random
from scripts.lint import CLANG_FORMAT
from scripts.sources import ROOT

# Affine has an optional input, two element types, and an attribute that one node lacks and one that
# is an INT in one node. Head has any number of inputs, and a shape that follows an attribute.
NETWORK = """
    g (float[N,4] x, double[N,4] d) => (float[N,4] a, double[N,4] e, float[N,2] h, float[N,2] k)
    <float[N,4] t> {
        t = test.Affine<gain = 1.5>(x)
        a = test.Affine<gain = 2, use_abs = 1>(t, x)
        e = test.Affine<gain = 0.5>(d)
        h = test.Head<width = 2>(x)
        k = test.Head<width = 2>(x, t, a)
    }"""

AFFINE = """
    for (int64_t i = 0; i < static_cast<int64_t>(x0->{size}); ++i) {{
      const T value = use_abs{_} && x0_data[i] < 0 ? -x0_data[i] : x0_data[i];
      y_data[i] = gain{_} * value + (x1_data ? x1_data[i] : 0);
    }}"""
HEAD = """
    for (int64_t i = 0; i < static_cast<int64_t>(y->{size}); ++i) {{
      y_data[i] = 0;
      for (const float* x : xs_data) y_data[i] += x[i / width{_} * 4 + i % width{_}];
    }}"""
SPELLINGS = {
    "ge": {"size": "GetShapeSize()", "_": ""},
    "aicpu": {"size": "NumElements()", "_": ""},
    "horizon": {"size": "Size()", "_": "_"},
    "dali": {"size": "size()", "_": "_"},
    "itex": {"size": "NumElements()", "_": "_"},
}
PYTHON = [
    "return self.gain * (abs(x0) if self.use_abs else x0) + (0 if x1 is None else x1)",
    "return sum(xs)[:, : self.width]",
]
EXPANDED_AFFINE = """
    y = x0;
    if (use_abs) y = ge::op::Abs().set_input_x(y);
    y = ge::op::Muls().set_input_x(y).set_attr_value(gain);
    if (!x1.IsEmpty()) y = ge::op::Add().set_input_x1(y).set_input_x2(x1);"""
EXPANDED_HEAD = """
    y = xs[0];
    for (size_t i = 1; i < xs.size(); ++i) y = ge::op::Add().set_input_x1(y).set_input_x2(xs[i]);
    auto parts = ge::op::SplitD().set_input_x(y).set_attr_split_dim(1);
    parts.set_attr_num_split(4 / width).create_dynamic_output_y(4 / width);
    y = ge::op::Identity().set_input_x(parts, 0U);"""


def fill_in(package):
    if package.style in SPELLINGS:
        package.fill_in("affine_*.cc", AFFINE.format(**SPELLINGS[package.style]))
        package.fill_in("head_*.cc", HEAD.format(**SPELLINGS[package.style]))
    if package.style in ("python", "horizon"):
        package.fill_in("operators.py", *PYTHON)
    if package.style == "expansion":
        package.fill_in("affine_*.cc", EXPANDED_AFFINE)
        package.fill_in("head_*.cc", EXPANDED_HEAD)


def check_names_its_place(result, source):
    """The run has failed, and its error names a function that is in the file that it names."""
    assert result.returncode > 0
    found = re.search(r"the arithmetic is missing: write (\S+) in (\w+\.\w+)", result.stderr)
    assert found, result.stderr
    assert f" {re.split('::|[.]', found[1])[-1]}(" in (source / found[2]).read_text()


@pytest.mark.parametrize("style", STYLES)
def test_from_unknown_operators_to_the_right_numbers(style, install_prefix, tmp_path):
    package = Scaffold(custom_model(NETWORK), style, tmp_path, install_prefix)
    x, d = random(3, 4), random(3, 4).astype(np.float64) - 0.25
    package.build()
    check_names_its_place(package.run(x, d), package.source)
    check_names_its_place(package.test(), package.source)

    fill_in(package)
    package.build()
    assert "warning" not in succeeded(package.run(x, d))
    a = 2 * abs(1.5 * x) + x
    for index, expected in enumerate([a, 0.5 * d, x[:, :2], (2.5 * x + a)[:, :2]]):
        np.testing.assert_allclose(output(tmp_path, index), expected, 1e-5, 1e-6, strict=True)

    reference = package.source / "affine_reference.py"
    reference.write_text("def reference(x, gain, **others): return gain * x")
    succeeded(package.test())
    reference.write_text("def reference(x, **others): return x")
    assert "FAIL  reference" in package.test().stdout


@pytest.mark.parametrize("style", STYLES)
def test_the_files_are_in_the_project_s_format(style, tmp_path):
    succeeded(opptool_new(custom_model(NETWORK), tmp_path, f"--style={style}"))
    for file in (tmp_path / "ops").iterdir():
        if file.suffix in (".cc", ".h"):
            result = command(CLANG_FORMAT, f"--style=file:{ROOT}/.clang-format", file)
            assert result.stdout == file.read_text()
        if file.suffix == ".py":
            succeeded(command("ruff", "format", "--diff", f"--config={ROOT}/pyproject.toml", file))


def test_the_parser_refuses_what_it_cannot_convert(install_prefix, tmp_path):
    package = Scaffold(custom_model(NETWORK), "ge", tmp_path, install_prefix)
    package.build()
    for old, new, message in [
        ("gain = 1.5", 'gain = "big"', '"gain" must be a FLOAT or an INT'),
        ("gain = 1.5", "gain = [1.5]", '"gain" must be a FLOAT or an INT'),
        ("use_abs = 1", "use_abs = 2", '"use_abs" must be the INT 0 or 1'),
        ("width = 2", "width = 2.0", '"width" must be an INT'),
        ("<gain = 1.5>", "", '"gain" is missing'),
        ("gain = 1.5", "gain = 1.5, shift = 1", '"shift" is not known'),
        ("double[N,4] d", "int64[N,4] d", "input x0 is i64, which its REG_OP does not list"),
        ("(x, t, a)", "(x, t, d)", "input xs is f64, which its REG_OP does not list"),
        ("(t, x)", "(t, d)", "input 1 must have the type of input 0"),
    ]:
        onnx.save(custom_model(NETWORK.replace(old, new)), tmp_path / "net.onnx")
        assert message in failed(package.compile())


@pytest.mark.parametrize("style", ["ge", "aicpu"])
def test_tensor_attributes_gaps_and_open_dims(style, install_prefix, tmp_path):
    model = custom_model("""
        g (float[N] x) => (float[count] kept, int64 total, float[other] rest) {
            kept, total = test.Keep<table = float[2] {10, 20}, steps = [1, 2]>(x, "", x)
            rest = test.Keep<steps = [3]>(x, x)
        }""")
    package = Scaffold(model, style, tmp_path, install_prefix)
    kernel = package.source / "keep_kernel.cc"
    kernel.write_text(kernel.read_text().replace("y0_shape[0] = 0;", "y0_shape[0] = 2;"))
    table = {"ge": "table->GetData<float>()", "aicpu": "static_cast<float*>(table->GetData())"}
    package.fill_in(
        "keep_*.cc",
        f"""y0_data[0] = (x1 ? x1_data[0] : x2_data[1]) + (table ? {table[style]}[1] : 0);
            y0_data[1] = *steps.begin();
            y1_data[0] = 7;""",
    )
    package.build()
    succeeded(package.run(np.array([1, 2, 3], np.float32)))
    assert [output(tmp_path, i).tolist() for i in range(3)] == [[22, 1], 7, [1, 3]]
    succeeded(package.test())


def prototype(model, folder, name="op"):
    succeeded(opptool_new(model, folder))
    return (folder / "ops" / f"{name}_proto.cc").read_text()


@pytest.mark.parametrize(
    ("declared", "rule"),
    [
        ("float[N,4,6]", "*context->GetRequiredInputShape(0)"),
        ("float[7]", "*context->GetRequiredInputShape(1)"),
        ("float[N,6,4]", "{x0[0], x0[2], x0[1]}"),
        ("float[N,7,5,9,found]", "{x0[0], x1[0], bins, 9, -1}"),
        ("float[Opy_dim_0,4,6]", "*context->GetRequiredInputShape(0)"),
        ("float[found,4,6]", "{-1, x0[1], x0[2]}"),
        ("float", "{}"),
    ],
)
def test_the_shape_rule_is_guessed(declared, rule, tmp_path):
    text = f"g (float[N,4,6] x, float[7] w) => ({declared} y) {{ y = test.Op<bins = 5>(x, w) }}"
    source = prototype(custom_model(text), tmp_path)
    assert f"*context->GetOutputShape(0) = {rule};" in source
    assert "is a guess from the model's value_info" in source


def test_nodes_in_subgraphs_and_functions(tmp_path):
    model = custom_model("""
        g (float[2] x, bool c) => (float[2] y, float[2] z) {
            first = test.First(x)
            whole = Cast<to = 6>(first)
            y = If(c) <then_branch = a () => (float[2] p) { p = test.Op<mode = "a">(whole) },
                       else_branch = b () => (float[2] q) { q = Identity(x) }>
            z = test.Wrapper<level = 0.5>(x)
            never = Constant<value = bool {0}>()
            w = If(never) <then_branch = a () => (float[2] r) { r = test.Unreached<n = 1>(x) },
                           else_branch = b () => (float[2] s) { s = Identity(x) }>
        }
        <domain: "test", opset_import: ["": 22, "test": 2]>
        Wrapper<level>(v) => (u) {
            wide = Cast<to = 7>(v)
            u = test.Op<mode = "b", limit: float = @level>(wide)
        }""")
    source = prototype(model, tmp_path)
    assert ".INPUT(x, TensorType({DT_INT32, DT_INT64}))" in source
    assert ".ATTR(limit, Float, 0)" in source and ".REQUIRED_ATTR(mode, String)" in source
    assert '"test::1::Op", "test::2::Op"' in (tmp_path / "ops/op_parser.cc").read_text()
    assert ".REQUIRED_ATTR(n, Int)" in (tmp_path / "ops/unreached_proto.cc").read_text()
    assert "mere guess" in (tmp_path / "ops/first_proto.cc").read_text()
    assert not list((tmp_path / "ops").glob("wrapper*"))


ODD = '*/ "\'\'\'""" ${X};$(touch planted)`touch planted` @NAME@ ??/\n#error é\\'


def odd_model(style):
    """Its two types, and several attributes, are alike once they are cleaned."""
    types = ["../../class" + ODD, "../../Class" + ODD]
    names = ["class", "self", "x", "errno", "a b", "a-b", "a_b", "9", "seed", "lambda", "std", ODD]
    attributes = dict.fromkeys(names, 1.5) | {"text": ODD, "texts": [ODD]}
    nodes = [
        helper.make_node(types[0], [ODD], ["t"], ODD, domain=ODD, **attributes),
        helper.make_node(types[0], ["t"], ["u"], domain=ODD),
        helper.make_node(types[1], ["u"], ["y"], domain=ODD),
    ]
    x, y = (helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [ODD, 2]) for n in (ODD, "y"))
    opsets = [helper.make_opsetid("", 22), helper.make_opsetid(ODD, 1)]
    model = helper.make_model(helper.make_graph(nodes, ODD, [x], [y]), opset_imports=opsets)
    if style in ("python", "horizon"):
        return model
    return onnx.load_from_string(model.SerializeToString().replace("é".encode(), b"\xff\xfe"))


@pytest.mark.parametrize("style", STYLES)
def test_names_from_the_model_stay_text(style, install_prefix, tmp_path):
    folder = tmp_path / "a/b"
    folder.mkdir(parents=True)
    package = Scaffold(odd_model(style), style, folder, install_prefix)
    written = {path for path in tmp_path.rglob("*") if path.is_file()} - {folder / "net.onnx"}
    assert {path.parent for path in written} == {package.source}
    assert all(re.fullmatch(r"\w+\.\w+", path.name, re.ASCII) for path in written)
    package.build()
    # To get this far, each name must have matched the model's.
    check_names_its_place(package.run(random(3, 2)), package.source)
    assert package.test().stderr.count("the arithmetic is missing") >= 2
    assert not list(tmp_path.rglob("planted"))


def test_the_test_script_passes_lists_as_the_model_has_them(install_prefix, tmp_path):
    attributes = {"labels": ["traffic light", "a,b]", "", 'x"\\\n', "7"], "gains": [1.0, 2.0]}
    model = custom_model("g (float[2] x) => (float[2] y) { y = test.Op(x) }")
    model.graph.node[0].attribute.extend(helper.make_attribute(*a) for a in attributes.items())
    package = Scaffold(model, "python", tmp_path, install_prefix)
    package.fill_in("operators.py", "return x")
    (package.source / "op_reference.py").write_text(
        "def reference(x, labels, gains):\n"
        f"    assert repr(dict(labels=labels, gains=gains)) == {repr(attributes)!r}\n"
        "    return x\n"
    )
    result = package.test()
    succeeded(result)
    assert "ok    reference" in result.stdout


def test_attributes_that_dali_has_too(install_prefix, tmp_path):
    model = custom_model("g () => (float[1,2] y) { y = test.Draw<seed = 5, batch_size = 7>() }")
    package = Scaffold(model, "dali", tmp_path, install_prefix)
    package.fill_in("draw_op.cc", "y_data[0] = seed_value_; y_data[1] = batch_size_value_;")
    package.build()
    succeeded(package.run())
    assert output(tmp_path).tolist() == [[5, 7]]


def test_types_that_are_macros_or_taken(install_prefix, tmp_path):
    model = custom_model("""g (float[2] x) => (float[2] y) {
        a = test.EOF(x)
        b = test.Add(a)
        c = test.Self(b)
        y = ge.Self(c)
    }""")
    package = Scaffold(model, "ge", tmp_path, install_prefix)
    package.build()
    assert "warning" not in succeeded(package.compile())


@pytest.mark.parametrize("name", ["net.onnx", "it's $(a) net.onnx", "two\nlines\\.onnx"])
def test_the_error_of_atc_has_the_command(name, tmp_path):
    onnx.save(custom_model(NETWORK), tmp_path / name)
    flags = [f"--model={tmp_path / name}", "--framework=5", f"--output={tmp_path}/net"]
    line = failed(command("atc", *flags)).splitlines()[-1]
    assert line.lstrip().startswith("opptool new --model=")
    succeeded(command("bash", "-c", f'cd "$0" && {line}', tmp_path))
    assert (tmp_path / "custom_ops/affine_kernel.cc").exists()


def test_no_file_is_overwritten(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/head_kernel.cc").write_text("mine")
    (tmp_path / "ops/README.md").symlink_to(tmp_path / "nowhere")
    assert "head_kernel.cc, README.md already" in failed(
        opptool_new(custom_model(NETWORK), tmp_path)
    )
    assert (tmp_path / "ops/head_kernel.cc").read_text() == "mine"
    assert len(list((tmp_path / "ops").iterdir())) == 2 and not (tmp_path / "nowhere").exists()


@pytest.mark.parametrize(
    ("style", "nodes", "message"),
    [
        ("ge", "y = Relu(x)", "it lacks no operator"),
        ("dalli", "y = test.Op(x)", "there is no style"),
        ("ge", 't = test.Op<a = 1>(x) y = test.Op<a = "b">(t)', "of different kinds"),
        ("ge", "y = test.Op<body = b () => (float[2] r) { r = Neg(x) }>(x)", "has a graph"),
        ("ge", "t = Cast<to = 8>(x) y = test.Op(t)", "string[2], which no plugin"),
        ("dali", "t = ReduceSum<keepdims = 0>(x) y = test.Op(x, t)", "the batch"),
        ("dali", "t = Cast<to = 16>(x) y = test.Op(t)", "no tensors of bf16"),
        ("itex", 'y = test.Op(x, "", x)', "leaves out an input"),
        ("horizon", "y = test.Op<table = float[1] {1}>(x)", "tensor attribute"),
        ("python", "t = test.Op(x) y = ge.Op(t)", "another domain"),
    ],
)
def test_what_cannot_be_served_is_refused(style, nodes, message, tmp_path):
    model = custom_model(f"g (float[2] x) => (float[2] y) {{ {nodes} }}")
    assert message in failed(opptool_new(model, tmp_path, f"--style={style}"))
    assert not (tmp_path / "ops").exists()
