"""opptool list, doc, test and compare, on the operators of packages."""

import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from plugin_helpers import OPERATORS, command, custom_model, failed, floats, make_package, output

PYTHON = f"--python={sys.executable}"
LAYER = """
from horizon_nn.custom.op_registration import op_implement_register

@op_implement_register("HbSum")
class Sum:
    def __init__(self, offset=0):
        self.offset = offset

    def compute(self, x):
        y = x + self.offset
        if self.offset == 2:
            y[0, 1] = 7
        return y
"""
AFFINE = '''
import openatc

@openatc.operator
class Affine2D:
    """The Python twin, which forgets to negate."""

    def __init__(self, factor: float = 2.0, negate: bool = False):
        self.factor = factor

    def compute(self, x):
        return self.factor * x + 1
'''


def opptool(*words, **environment):
    return command("opptool", *map(str, words), **environment)


def passed(result):
    assert result.returncode == 0 and "FAIL" not in result.stdout, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def flawed(toolchain):
    def test(*words):
        return opptool("test", *words, f"--package={toolchain.build('flawed.cc')}")

    return test


def test_list_shows_files_shadows_and_failures(toolchain, tmp_path):
    flags = {"one": (), "two": ("-DANSWER=2",), "broken": ("-DMISSING_SYMBOL",)}
    packages = [
        make_package(tmp_path / name, {OPERATORS: toolchain.build("answer.cc", *flags[name])})
        for name in flags
    ]
    one, two, broken = (next(package.rglob("*.so")) for package in packages)
    listing = passed(opptool("list", "--loaded", packages=[*packages, tmp_path / "absent"]))
    assert " ".join(listing.split()).startswith(
        f"{one} ai.onnx::Neg parser plugin for version 13, to Answer shadows {two} "
        "shadows the built-in importer "
        f"test::Answer parser plugin for version 1, to Answer shadows {two} "
        f"Answer operator, on cpu shadows {two} folders searched:"
    )
    assert f"cannot load {broken}: undefined symbol" in listing
    assert "absent (no such folder)" in listing


def test_doc_shows_each_operator_of_a_name(toolchain):
    library = toolchain.build("schemas.cc")
    text = passed(opptool("doc", "Gelu", "--package", library))
    names = [line for line in text.splitlines() if "::" in line]
    assert names == ["openatc::Gelu", "ai.onnx::Gelu", "com.microsoft::Gelu"]
    assert "terms   ListFloat = [1]" in text and f"Source:  {library}" in text


def test_a_sound_operator_passes_on_made_up_inputs(flawed):
    report = passed(flawed("Flawed"))
    assert report.startswith("Flawed(f32[2,3,5,7]) -> f32[2,3,5,7]")
    assert report.count("  ok  ") == 3 and "with 4 serialised bytes" in report
    assert "skip  values" in report
    passed(flawed("Flawed", "f32[0,3]"))


@pytest.mark.parametrize(
    ("flaw", "phrase"),
    [
        ("past", "wrote byte 24 of output 0 (f32[2,3]), which has 24 bytes"),
        ("before", "wrote byte -4 of output 0"),
        ("far", "read or wrote byte 20024 of output 0"),
        ("workspace", "wrote byte 8 of a workspace"),
        ("input", "wrote to byte 4 of input 0"),
        ("read", "read or wrote byte 24 of input 0"),
        ("null", "crashed with signal 11"),
        ("short", "1 of the 6 elements of output 0 were not written, the first at [1,2]"),
        ("accumulate", "depend on memory that the kernel has not written"),
        ("rule", "asked for as f32[2,3], where the operator's rules gave f32[2,3,2]"),
        ("free", "for free dims the rule gives output 0 as f32[?,?,?]"),
        ("forget", "6 of 6 elements differ"),
    ],
)
def test_a_flaw_is_found(flawed, flaw, phrase):
    assert phrase in failed(flawed("Flawed", "f32[2,3]", "--attr", f"flaw={flaw}"))


def test_results_that_vary_are_not_held_against_the_round_trip(flawed):
    assert "skip  round trip" in passed(flawed("Flawed", "--attr=flaw=count"))


def test_expected_files(flawed, tmp_path):
    np.save(tmp_path / "x.npy", floats(1, 2, np.nan))
    floats(3, 6, np.nan).tofile(tmp_path / "y.bin")
    np.save(tmp_path / "near.npy", np.array([3, 6.01, np.nan]))
    call = ["Flawed", tmp_path / "x.npy", "--attr=alpha=3"]
    assert "ok    values" in passed(flawed(*call, f"--expect={tmp_path}/y.bin"))
    error = failed(flawed(*call, f"--expect={tmp_path}/near.npy"))
    assert "1 of 3 elements differ" in error and "[1]: found 6, expected 6.01" in error
    passed(flawed(*call, f"--expect={tmp_path}/near.npy", "--rtol=0.01"))
    assert "found f32[2], expected f64[3]" in failed(
        flawed("Flawed", "f32[2]", f"--expect={tmp_path}/near.npy")
    )


def test_a_python_reference(flawed, tmp_path):
    file = tmp_path / "judge.py"
    file.write_text(
        "def reference(x, alpha, flaw): return alpha * x\ndef wrong(x, **_): return x\n"
    )
    assert "ok    reference" in passed(flawed("Flawed", f"--reference={file}", PYTHON))
    assert "elements differ" in failed(flawed("Flawed", f"--reference={file}:wrong", PYTHON))


def test_a_node_of_a_model_gets_the_values_that_reach_it(package, tmp_path):
    text = """g (float[N] x) => (float[N] y) {
        a = Neg(x) [mine] b = test.Recompiled(a, w) y = test.Faulty<fault = "shape">(b) }"""
    onnx.save(custom_model(text, w=floats(3)), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", floats(1, 2))
    words = ["test", f"--model={tmp_path}/net.onnx", tmp_path / "x.npy", f"--output={tmp_path}"]
    passed(opptool(*words, "--node=mine", packages=[package]))
    assert output(tmp_path).tolist() == [-3, -6]
    assert "f32[99]" in failed(opptool(*words, "--node=Faulty", packages=[package]))
    assert "did you mean mine?" in failed(opptool(*words, "--node=mime", packages=[package]))


def test_compare_an_operator(toolchain, tmp_path):
    (tmp_path / "affine.py").write_text(AFFINE)
    python = [f"--op_register_files={tmp_path}/affine.py", PYTHON]
    cpp = f"--package={toolchain.build('schemas.cc')}"
    call = ["compare", "Affine2D", "f32[2]=0,4", "--attr=factor=3"]
    assert "equal" in passed(opptool(*call, *python, cpp))
    result = opptool(*call, "--attr=negate=true", *python, cpp)
    assert "forms differ" in failed(result) and "[1]: C++ -11, Python 13" in result.stdout
    assert "has no C++ form" in failed(opptool(*call, *python))
    assert "has no Python form" in failed(opptool(*call, cpp))
    assert f"shadows {tmp_path}/affine.py" in passed(opptool("list", "--loaded", *python, cpp))


def test_compare_the_layers_of_a_model(toolchain, tmp_path):
    def layer(source, name, offset):
        types = {"input_types": [TensorProto.FLOAT], "output_types": [TensorProto.FLOAT]}
        options = {"class_name": "HbSum", "output_shape": ["1, 3"], "offset": offset, **types}
        return helper.make_node("PyOp", [source], [name], name, domain="horizon.sum", **options)

    x, c = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 3]) for name in "xc")
    nodes = [layer("x", "a", 1.0), layer("a", "b", 2.0), layer("b", "c", 3.0)]
    onnx.save(helper.make_model(helper.make_graph(nodes, "g", [x], [c])), tmp_path / "net.onnx")
    (tmp_path / "sum.py").write_text(LAYER)
    (tmp_path / "convert.yaml").write_text(
        "model_parameters:\n  onnx_model: net.onnx\ncustom_op:\n  op_register_files: sum.py\n"
    )
    np.save(tmp_path / "x.npy", floats(10, 20, 30)[None])
    flags = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
    cpp = f"--package={toolchain.build('horizon_layers.cc', *flags)}"
    result = opptool(
        "compare", f"--config={tmp_path}/convert.yaml", tmp_path / "x.npy", cpp, PYTHON
    )
    assert 'node "b": HbSum' in failed(result)
    verdicts = [line.split()[0] for line in result.stdout.splitlines() if "node" in line]
    assert verdicts == ["ok", "FAIL", "ok"] and "[0,1]: C++ 23, Python 7" in result.stdout


def test_a_device_from_opptool_and_from_python(toolchain, tmp_path):
    library = toolchain.build("device_classes.cc", libraries=["-lOpenCL"])
    package = make_package(tmp_path, {OPERATORS: library})
    assert "Devices: cpu, opencl" in passed(opptool("doc", "Shift", packages=[package]))
    call = ["test", "Shift", "f32[5]", "--attr=delta=2"]
    assert "ok    device" in passed(opptool(*call, "--device=opencl", packages=[package]))
    assert "no kernel" in failed(opptool(*call, "--device=cuda", packages=[package]))
    script = "import openatc; print(openatc.ops.shift([1.0, 2.0], delta=2, device='opencl'))"
    result = command(sys.executable, "-c", script, packages=[package], OPENATC_VERBOSE="1")
    assert passed(result) == "[3. 4.]\n"
    assert "execute Shift on opencl" in result.stderr
