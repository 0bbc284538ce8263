"""PyOp nodes and Custom layers, with their Python and C++ forms."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator
from plugin_helpers import OPERATORS, command, failed, make_package, omtool_run, output, succeeded

import openatc
from caffe_helpers import inputs, layer, write
from error_helpers import refused
from example_builds import build_example
from onnx_helpers import node_model, random

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
OLD_STYLE = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
PYTHON_FORM = """
import numpy as np
from horizon_nn.custom.op_registration import op_implement_register, op_shape_infer_register

@op_implement_register("HbSum")
class Sum:
    def __init__(self, offset=0):
        self.offset = offset

    def compute(self, x):
        return {result}
"""
DOUBLING_RULE = """
@op_shape_infer_register("HbSum")
def doubled(shapes):
    shapes[0][0] *= 2
    return shapes
"""


@pytest.fixture(scope="module")
def layers(toolchain, tmp_path_factory):
    library = toolchain.build("horizon_layers.cc", *OLD_STYLE)
    return make_package(tmp_path_factory.mktemp("layers"), {OPERATORS: library})


def py_op_model(shape=(1, 3), declared=None, dtype=TensorProto.FLOAT, **attributes):
    attributes = {
        "class_name": "HbSum",
        "module": "custom_op.forms",
        "input_types": [dtype],
        "output_types": [dtype],
        "output_shape": ["1, 3"],
        **attributes,
    }
    outputs = [f"y{i}" for i in range(len(attributes["output_types"]))]
    node = helper.make_node("PyOp", ["x"], outputs, "layer", domain="horizon.sum", **attributes)
    graph = helper.make_graph(
        [node],
        "g",
        [helper.make_tensor_value_info("x", dtype, shape)],
        [helper.make_tensor_value_info(name, dtype, declared) for name in outputs],
    )
    return helper.make_model(graph)


@pytest.fixture
def convert(tmp_path):
    """Compiles to model.om. `result` is what the Python form returns; without it, there is none."""

    def compile_model(model, result=None, rule="", **flags):
        if result is not None:
            file = flags["op_register_files"] = tmp_path / "custom_op/forms.py"
            file.parent.mkdir(exist_ok=True)
            file.write_text(PYTHON_FORM.format(result=result) + rule)
        return openatc.compile(model, tmp_path / "model", **flags)

    return compile_model


@pytest.fixture
def run(tmp_path, layers):
    """Runs model.om with the C++ form, in a process without Python."""

    def run_model(x):
        assert "warning" not in succeeded(omtool_run(tmp_path, x, packages=[layers]))
        return output(tmp_path)

    return run_model


def test_a_model_alone_runs_no_python_and_needs_its_layer_at_load(tmp_path, convert, run):
    (tmp_path / "trap.py").write_text("open('imported', 'w')")
    onnx.save(py_op_model(module="trap", offset=0.5, more_offsets=[1, 2]), tmp_path / "m.onnx")
    flags = ["--model=m.onnx", "--framework=5", "--output=model", "--python=/absent"]
    subprocess.run(["atc", *flags], cwd=tmp_path, check=True)
    x = random(1, 3)
    error = failed(omtool_run(tmp_path, x))
    assert 'node "layer"' in error and '"HbSum" is registered' in error
    np.testing.assert_array_equal(run(x), x + 3.5)
    assert not (tmp_path / "imported").exists()


@pytest.mark.parametrize(
    ("options", "result"),
    [
        ({"output_shape": ["-1, 3"]}, None),
        ({"output_shape": "[N, 3]"}, None),
        ({"output_shape": None, "declared": ["N", 3]}, None),
        ({"output_shape": None, "declared": ["unk__1", 3]}, "x"),
    ],
)
def test_a_free_batch(convert, run, options, result):
    convert(py_op_model(["N", 3], **options), result)
    for x in (random(1, 3), random(4, 3)):
        np.testing.assert_array_equal(run(x), x)


def test_the_python_rule_serves_the_cpp_layer(convert, run):
    convert(py_op_model(["N", 3]), "np.tile(x, (2, 1))", DOUBLING_RULE)
    x = random(5, 3)
    np.testing.assert_array_equal(run(x), np.tile(x, (2, 1)))


def test_python_shows_a_shape_that_the_model_leaves_out(convert, run):
    convert(py_op_model(output_shape=None), "np.tile(x, (2, 1))")
    assert run(random(1, 3)).shape == (2, 3)


def test_python_confirms_an_output_that_does_not_follow_the_batch(convert, run):
    convert(py_op_model(["N", 3]), "x[:1]")
    assert run(random(4, 3)).shape == (1, 3)


def test_a_batch_that_looks_forgotten_is_refused(convert):
    with refused("declared [1,3], but the input is [4,3]", "-1"):
        convert(py_op_model(), input_shape="x:4,3")


@pytest.mark.parametrize(
    ("options", "result", "code", "phrases"),
    [
        ({"class_name": "HbSun"}, "x", "NOT_FOUND", ['"HbSun"', "HbSum (", "forms.py:5"]),
        ({"module": "custom.forms"}, "x", "PARAM_INVALID", ['"custom.forms"', "forms.py:5"]),
        ({"module": "orms"}, "x", "PARAM_INVALID", ['"orms"']),
        ({"compute": "forward"}, "x", "PLUGIN_FAILED", ["no method 'forward'", "forms.py:5"]),
        ({"ofset": 1}, "x", "PLUGIN_FAILED", ["constructor", "'ofset'"]),
        ({}, "x.T", "PLUGIN_FAILED", ["forms.py:5", "returned f32[3,1]", "declared f32[1,3]"]),
        ({}, "x.astype(int)", "PLUGIN_FAILED", ["forms.py:5", "returned i64[1,3]"]),
        ({}, "x[9]", "PLUGIN_FAILED", ['forms.py", line 11', "IndexError", "made-up"]),
        ({"shape": ["N", 3]}, "x", "PLUGIN_FAILED", ["returned f32[2,3]", "free batch"]),
        ({"shape": ["N", 3], "output_shape": ["2,3"]}, "x", "PLUGIN_FAILED", ["returned f32[3,3]"]),
        ({"shape": ["N", 3]}, None, "PARAM_INVALID", ["declared [1,3]", "[N,3]", "free dim 0"]),
        ({"output_shape": ["1, M"]}, None, "PARAM_INVALID", ["no input has its dim 1"]),
        ({"output_shape": None}, None, "PARAM_INVALID", ["nothing gives the shape"]),
        ({"output_shape": ["1, 3.5"]}, None, "PARAM_INVALID", ['"3.5"']),
        ({"output_shape": ["1,3,-1"]}, None, "PARAM_INVALID", ["first input is [1,3]"]),
        ({"output_shape": ["1", "3"]}, None, "PARAM_INVALID", ["lists 2 shapes"]),
        ({"input_types": [TensorProto.INT32]}, None, "PARAM_INVALID", ["input_types says i32"]),
        ({"output_types": [99]}, None, "PARAM_INVALID", ["output_types"]),
        ({"class_name": None}, None, "PARAM_INVALID", ['"class_name" is missing']),
    ],
)
def test_mistakes_in_a_conversion(convert, options, result, code, phrases):
    with refused('node "layer"', *phrases, code=code):
        convert(py_op_model(**options), result)


def test_a_rule_that_contradicts_the_model(convert):
    with refused("declared [1,4]", "gives [2,3]", "forms.py:5"):
        convert(py_op_model(output_shape=["1,4"]), "x", DOUBLING_RULE)


def test_the_trial_can_be_skipped(convert, run):
    convert(py_op_model(), "x[9]", try_python_layers=False)
    assert run(random(1, 3)).shape == (1, 3)


def test_several_files_and_their_neighbours(tmp_path, convert):
    files = [tmp_path / folder / "forms.py" for folder in ("first", "custom_op")]
    for file in files:
        file.parent.mkdir()
    (tmp_path / "custom_op/near.py").write_text("from .far import same")
    (tmp_path / "custom_op/far.py").write_text("same = lambda x: x")
    imports = "import far, custom_op.far; from . import near"
    files[1].write_text(imports + PYTHON_FORM.format(result="near.same(far.same(x))"))
    files[0].write_text(PYTHON_FORM.format(result="x").replace("HbSum", "Other"))
    convert(py_op_model(), op_register_files=f"{files[0]}; {files[1]};{files[0]}")
    files[0].write_text(PYTHON_FORM.format(result="x"))
    with refused(f"both {files[0]} and {files[1]} register", code="PLUGIN_FAILED"):
        convert(py_op_model(), op_register_files=files)


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ({"fails_in": "Init"}, "Init returned -3"),
        ({"fails_in": "Forward"}, "Forward returned -4"),
        ({"results": 2}, "GetOutputCount returned 2, and the node has 1"),
        ({"results": 1.5}, "the parameter results does not fit"),
        ({"more_offsets": [40000]}, "the parameter more_offsets does not fit"),
        ({"offset": "text"}, "the parameter offset does not fit"),
        ({"dtype": TensorProto.INT32}, "Dptr was called with another type"),
    ],
)
def test_a_layers_failure_names_its_node(tmp_path, convert, layers, options, phrase):
    convert(py_op_model(**options))
    x = np.ones((1, 3), np.int32 if "dtype" in options else np.float32)
    error = failed(omtool_run(tmp_path, x, packages=[layers]))
    assert 'node "layer"' in error and phrase in error


@pytest.mark.filterwarnings("ignore:.*BareMarker, but no library declares it")
@pytest.mark.parametrize("name", ["DeclaredMarker", "BareMarker"])
def test_a_cpp_kernel_takes_over_from_python(tmp_path, monkeypatch, layers, run, name):
    @openatc.operator(name)
    class Marker:
        def __init__(self, mark=7.0):
            self.mark = mark

        def infer_shape(self, x):
            return [x[0] * 2]

        def compute(self, x):
            return np.full(2 * len(x), -self.mark, np.float32)

    model, feeds = node_model(name, [random(2)], domain="my", free_dims=True)
    path = openatc.compile(model, tmp_path / "model")
    assert openatc.Model(path).run(feeds)[0].tolist() == [-7] * 4
    assert run(random(3)).tolist() == [7] * 6
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(layers))
    assert openatc.Model(path).run(feeds)[0].tolist() == [7] * 4
    assert openatc.Model(openatc.compile(model, path)).run(feeds)[0].tolist() == [7] * 4


def test_a_layer_survives_a_custom_pass(tmp_path, toolchain, run):
    package = make_package(
        tmp_path / "passes", {"custom_fusion_passes": toolchain.build("passes.cc")}
    )
    onnx.save(py_op_model(["N", 3], output_shape=["-1,3"], offset=2), tmp_path / "m.onnx")
    flags = [f"--model={tmp_path}/m.onnx", "--framework=5", f"--output={tmp_path}/model"]
    succeeded(command("atc", *flags, packages=[package]))
    x = random(2, 3)
    np.testing.assert_array_equal(run(x), x + 2)


def test_the_shim_for_export_scripts_is_opt_in(tmp_path):
    script = tmp_path / "export.py"
    script.write_text(
        "import sys\n"
        "from horizon_nn.horizon_onnx.onnx_pb import TensorProto\n"
        "print(TensorProto.INT64, __name__, sys.argv[1:])"
    )
    path = str(Path(openatc.__file__).parent.parent)
    result = command(sys.executable, "-m", "openatc.horizon", script, "-x", PYTHONPATH=path)
    assert result.stdout == "7 __main__ ['-x']\n", result.stderr
    with pytest.raises(ModuleNotFoundError):
        __import__("horizon_nn")


def convert_example(name, script, folder):
    source = shutil.copytree(EXAMPLES / name, folder / "source")
    subprocess.run([sys.executable, script], cwd=source, check=True)
    succeeded(command("atc", f"--config={source}/convert.yaml", f"--python={sys.executable}"))
    return source, source / "model_output/network.om"


def run_program(program, model, *inputs, packages=""):
    """Nothing but the program itself could be started."""
    numbers = " ".join(str(value) for array in inputs for value in array.ravel())
    env = {"PATH": os.devnull, "ASCEND_CUSTOM_OPP_PATH": str(packages)}
    return subprocess.run([program, model], input=numbers, env=env, capture_output=True, text=True)


def test_the_onnx_example(install_prefix, tmp_path):
    source, model = convert_example("horizon_onnx", "make_model.py", tmp_path)
    program = build_example("horizon_onnx", install_prefix, tmp_path) / "run_network"
    assert "python" not in subprocess.check_output(["ldd", program], text=True)
    a, b = random(1, 3, 8, 8), random(1, 3, 8, 8, seed=1)
    result = run_program(program, model, a, b)
    succeeded(result)

    mixed = 0.75 * a + 0.25 * b
    graph = onnx.load(source / "network.onnx").graph
    feeds = {
        "positive": np.maximum(mixed, 0),
        "w": onnx.numpy_helper.to_array(graph.initializer[0]),
    }
    expected = [*ReferenceEvaluator(graph.node[-1]).run(None, feeds), np.maximum(-mixed, 0)]
    for line, wanted in zip(result.stdout.splitlines(), expected, strict=True):
        np.testing.assert_allclose(np.float32(line.split()), wanted.ravel(), atol=1e-5)

    openatc.load_operators(source / "custom_op/signal_ops.py")
    for got, wanted in zip(openatc.Model(model).run([a, b]), expected, strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-5)


def test_the_caffe_example(install_prefix, tmp_path):
    _, model = convert_example("horizon_caffe", "make_weights.py", tmp_path)
    build = build_example("horizon_caffe", install_prefix, tmp_path)
    image = random(3, 16)
    assert '"Shrink" is registered' in failed(run_program(build / "classify", model, image))
    result = run_program(build / "classify", model, image, packages=build / "package")
    succeeded(result)

    mixed = np.linspace(-1, 1, 15).reshape(5, 3) @ image
    scores = np.exp((2 * np.sign(mixed) * np.maximum(abs(mixed) - 0.5, 0)).mean(axis=1))
    np.testing.assert_allclose(np.float32(result.stdout.split()), scores / scores.sum(), rtol=1e-5)


def test_the_model_functions_check_their_arguments(toolchain, tmp_path):
    model, _ = node_model("Neg", [random(1, 3)])
    path = openatc.compile(model, tmp_path / "negate", input_shape="x0:-1,3")
    program = toolchain.build("horizon_calls.c", "-std=c99", compiler="gcc", shared=False)
    image, _ = node_model("Neg", [random(1, 3, 3, 3)])
    layouts = ["NHWC", "NCHW"]
    images = [openatc.compile(image, tmp_path / name, input_format=name) for name in layouts]
    result = command(program, path, *images)
    assert "smaller than its validShape needs" in succeeded(result)
    assert "without padding" in result.stderr
    assert result.stdout.split() == layouts


def test_a_layer_gets_nested_params_flat_and_its_default_for_none(tmp_path, convert, run, layers):
    def compile_with(params):
        text = f'custom_param {{ kind: "HbSum" shape {{ dim: [1, 3] }} params: "{params}" }}'
        convert(write(tmp_path, inputs(x=[1, 3]) + layer("Custom", text))["model"])

    x = random(1, 3)
    compile_with("'offset': None, 'more_offsets': [[1, 2], [True]]")
    np.testing.assert_array_equal(run(x), x + 4)
    compile_with("'more_offsets': [1, None]")
    assert "more_offsets does not fit" in failed(omtool_run(tmp_path, x, packages=[layers]))
