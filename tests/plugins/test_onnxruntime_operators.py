"""Custom operator libraries of ONNX Runtime, which also judges the results."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from plugin_helpers import (
    OPERATORS,
    SOURCES,
    atc,
    command,
    custom_model,
    failed,
    floats,
    make_package,
    output,
    succeeded,
)

from error_helpers import refused
from onnx_helpers import assert_close, load, parse, run

SOURCE = "onnxruntime_operators.cc"
X = floats(1, 2, 3)
AFFINE = custom_model("g (float[3] x) => (float[3] y) { y = test.OrtAffine <factor = 3.0> (x) }")


@pytest.fixture(scope="module")
def library(toolchain):
    return toolchain.build(SOURCE, "-std=c++17")


@pytest.fixture(scope="module")
def root(library, tmp_path_factory):
    return make_package(tmp_path_factory.mktemp("onnxruntime"), {OPERATORS: library})


@pytest.fixture
def on_path(root, monkeypatch):
    """The very file that OpenATC loads, for ONNX Runtime to load too."""
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(root))
    return root / OPERATORS / "libop_graph.so"


def agree(model, library, *all_feeds):
    options = onnxruntime.SessionOptions()
    options.register_custom_ops_library(str(library))
    options.log_severity_level = 4
    judge = onnxruntime.InferenceSession(model.SerializeToString(), options)
    ours = load(model, threads=2)
    for feeds in all_feeds:
        assert_close(ours.run(feeds), judge.run(None, feeds))


@pytest.mark.parametrize(
    "graph",
    [
        "(float[N] y) { y = test.OrtAffine (x) }",
        "(float[N] y, float s) { y, s = test.OrtAffine <factor = 0.5> (x, k) }",
        '(float[N] y) { y = test.OrtAffine <unheard_of = "a"> (x, "") }',
        "(float[N] y) { t = test.OrtShaped (x) \n y = Relu (t) }",
        "(float[N] y, int64[N] z) { y = test.OrtTyped (x) \n"
        " i = Cast <to = 7> (x) \n z = test.OrtTyped (i) }",
        "(float[] a, float[] b, float[] c) { a, b, c = test.OrtPick <order = [1, 2, 0]> (x, k) }",
        "(float a, float b) { a = test.OrtPeek (x) \n b = test.OrtPeek (k) }",
    ],
)
def test_ports_attributes_and_overloads(graph, on_path):
    model = custom_model(f"g (float[N] x) => {graph}", k=floats(5))
    agree(model, on_path, {"x": X}, {"x": floats()}, {"x": floats(*range(100))})


@pytest.mark.parametrize("version", [2, 3])
def test_the_opset_chooses(version, on_path):
    model = custom_model("g (float[3] x) => (float[3] y) { y = test.OrtVersioned (x) }", version)
    assert_close(run(model, [X]), [X + (1 if version == 2 else 3)])


def test_a_rank_that_only_the_run_knows(on_path):
    model = custom_model("g (int64[N] s) => (float[] y) { z = test.OrtZeros (s) \n y = Exp (z) }")
    agree(model, on_path, *({"s": np.array(s, np.int64)} for s in ([2, 3], [], [4, 0, 1], [3, 2])))


def test_an_alias_changes_no_other_reader(on_path):
    graph = "g (float[3] x) => (float[3] y, float[3] z) { y = test.OrtPoke (x) \n z = Neg (x) }"
    assert_close(run(custom_model(graph), [X]), [floats(9, 2, 3), -X])


def test_an_output_that_nothing_reads_need_not_be_made(on_path):
    graph = (
        'g (float[3] x) => (float[3] y) { u = test.OrtFail <how = "forget"> (x) \n y = Neg (x) }'
    )
    assert_close(run(custom_model(graph), [X]), [-X])


def test_strings(on_path):
    model = custom_model("""g (string[N, M] x) => (string[N, M] y) {
        t = test.OrtSuffix <suffix = "é"> (x)
        y = test.OrtSuffix <suffix = ""> (t) }""")
    texts = [[["a", ""], ["long " * 20, "中"]], [["b", "c"], ["d", "e"]], [[]]]
    agree(model, on_path, *({"x": np.array(x, object)} for x in texts))


def test_a_shape_function_tells_the_compiler(on_path):
    model = custom_model("g (float[3] x) => (float[] y) { y = test.OrtShaped (x) }")
    assert tuple(load(model).outputs[0].shape) == (3,)


@pytest.mark.parametrize(
    "node, phrase",
    [
        ('OrtFail <how = "throw"> (x)', "thrown on purpose"),
        ('OrtStatus <how = ""> (x)', "returned on purpose"),
        ('OrtFail <how = "lacking"> (x)', "does not implement OrtApi::CreateEnv"),
        ('OrtFail <how = "overlooked"> (x)', "does not implement OrtApi::CreateEnv"),
        ('OrtFail <how = "null"> (x)', "GetTensorMutableData: an argument is null"),
        ('OrtFail <how = "negative"> (x)', "-3"),
        ('OrtFail <how = "forget"> (x)', "did not make output 0"),
        ("OrtFail (x)", "the node has no attribute how"),
        ("OrtFail <how = 1> (x)", "the attribute how has another type"),
        ("OrtSuffix (x)", "its input 0 has ONNX's element type 8, not 1"),
        ("OrtPick <order = [0]> (x)", "it needs 2 inputs, not 1"),
    ],
)
def test_a_failure_has_its_reason(node, phrase, on_path):
    with refused(phrase, code="PLUGIN_FAILED"):
        run(custom_model(f"g (float[3] x) => (float[] y) {{ y = test.{node} }}"), [X])
    assert_close(run(AFFINE, [X]), [3 * X])


def test_another_domain_is_refused(on_path):
    with refused('it is for the domain "test", not "ge"', code="PLUGIN_FAILED"):
        load(custom_model("g (float[3] x) => (float[3] y) { y = ge.OrtAffine (x) }"))


def test_from_cpp(toolchain, root, tmp_path):
    succeeded(atc(AFFINE, tmp_path, packages=[root]))
    program = toolchain.build("run_floats.cc", shared=False)
    assert command(program, tmp_path / "model.om", packages=[root]).stdout == "3 6 9 "


def test_a_library_that_refuses(toolchain, tmp_path):
    refusing = toolchain.build(SOURCE, "-std=c++17", "-DREFUSES")
    package = make_package(tmp_path / "package", {OPERATORS: refusing})
    assert "RegisterCustomOps failed: no licence" in failed(
        atc(AFFINE, tmp_path, packages=[package])
    )


@pytest.mark.parametrize("is_present", [False, True])
def test_a_library_that_links_onnxruntime(is_present, toolchain, tmp_path):
    other = tmp_path / "libonnxruntime.so.1"
    (tmp_path / "map").write_text("VERS_1.8.1 { global: OrtGetApiBase; };")
    link = f"-Wl,-soname,{other.name},--version-script,{tmp_path}/map"
    source = SOURCES / "other_onnxruntime.c"
    subprocess.run(["gcc", "-shared", "-fPIC", link, source, "-o", other], check=True)
    linked = toolchain.build(SOURCE, "-std=c++17", "-DLINKED", libraries=[str(other)])
    package = make_package(tmp_path / "package", {OPERATORS: linked})
    succeeded(atc(AFFINE, tmp_path, packages=[package]))
    # The other one must neither be called, nor be displaced.
    script = f"""if True:
        import ctypes, numpy, openatc
        other = {is_present} and ctypes.CDLL({str(other)!r}, ctypes.RTLD_GLOBAL)
        model = openatc.Model({str(tmp_path / "model.om")!r})
        assert model.run([numpy.ones(3, "f")])[0].tolist() == [3, 3, 3]
        assert hasattr(ctypes.CDLL(None), "OrtGetApiBase") == {is_present}"""
    succeeded(command(sys.executable, "-c", script, packages=[package]))


def test_embedded_in_a_model(root, tmp_path):
    package = shutil.copytree(root, tmp_path / "package")
    succeeded(atc(AFFINE, tmp_path, packages=[package]))
    flags = [f"--model={tmp_path}/model.onnx", "--framework=5", f"--output={tmp_path}/model"]
    succeeded(command("atc", *flags, "--embed_opp", packages=[package]))
    np.save(tmp_path / "x.npy", X)
    files = [tmp_path / "model.om", tmp_path / "x.npy", f"--output={tmp_path}"]
    succeeded(command("omtool", "run", *files, "--trust_embedded_code"))
    assert_close(output(tmp_path), 3 * X)


@pytest.mark.unsanitized
def test_onnxruntime_extensions(tmp_path, monkeypatch):
    folder = Path(importlib.util.find_spec("onnxruntime_extensions").origin).parent
    (binary,) = folder.glob("_extensions_pydll*.so")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(make_package(tmp_path, {OPERATORS: binary})))
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "hello", "world", "##s", ","]
    model = parse(
        """<ir_version: 10, opset_import: ["": 22, "ai.onnx.contrib": 1]>
        g (string[1] text) => (int64[] ids, float[] neg, float[] pos, string[1] upper) {
            ids, types, mask = ai.onnx.contrib.BertTokenizer <vocab_file = ""> (text)
            rows = Gather (table, ids)
            neg, pos = ai.onnx.contrib.NegPos (rows)
            upper = ai.onnx.contrib.StringUpper (text)
        }""",
        initializers={"table": np.arange(-9, 9, dtype=np.float32).reshape(9, 2)},
    )
    model.graph.node[0].attribute[0].s = "\n".join(words).encode()
    texts = ["Hello, worlds", "", "an unknown world"]
    agree(model, binary, *({"text": np.array([text], object)} for text in texts))
    ids = run(model, [np.array(texts[:1], object)])[0]
    assert [words[i] for i in ids] == ["[CLS]", "hello", ",", "world", "##s", "[SEP]"]
