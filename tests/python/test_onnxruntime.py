"""openatc.onnxruntime does what ONNX Runtime does."""

import dataclasses
import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import openatc.onnxruntime as ours

X = np.arange(6, dtype=np.float32).reshape(2, 3)
WITH_DEFAULT = """(float[n,?] x, float[1] w = {2}) => (float[a,b] y, float[] z, float[n,?] u) {
    y = Add(x, w)  z = Neg(w)  u = Neg(x) }"""
NEGATE = "(float[n,3] x) => (float[n,3] y) { y = Neg(x) }"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def parse(graph, ir_version=8):
    header = f'<ir_version: {ir_version}, opset_import: ["": 18, "ai.onnx.ml": 3]>'
    return onnx.parser.parse_model(f"{header} g {graph}")


def session(ort, graph, options=None):
    model = parse(graph) if isinstance(graph, str) else graph
    return ort.InferenceSession(model.SerializeToString(), options)


def plain(value):
    if isinstance(value, np.ndarray):
        return str(value.dtype), value.shape, value.tolist()
    return list(map(plain, value)) if isinstance(value, list | tuple) else value


def agree(action, fails=False):
    """Both give the same values, or both raise an exception of the same name."""
    outcomes = []
    for ort in (onnxruntime, ours):
        if fails:
            with pytest.raises(Exception) as raised:  # noqa: B017
                action(ort)
            outcomes.append(raised.type.__name__)
        else:
            outcomes.append(plain(action(ort)))
    assert outcomes[1] == outcomes[0]


def ports(made):
    groups = made.get_inputs(), made.get_overridable_initializers(), made.get_outputs()
    return [[(port.name, port.type, port.shape, str(port)) for port in group] for group in groups]


CASES = {
    "default": (WITH_DEFAULT, {"x": X}, {"x": X, "w": X[0, 1:2]}, {"x": X, "w": None}, {"x": X}),
    "lists": (WITH_DEFAULT, {"x": [[1, 2]]}, {"x": [np.ones(2), np.zeros(2)]}),
    "inferred dims": (
        "(float[n,?,1] x) => (float[?,?,?] y, float[a,b,c] z) { y = Neg(x)  z = Abs(x) }",
        {"x": X[..., None]},
    ),
    "truncated list": ("(int32[n] x) => (int32[n] y) { y = Neg(x) }", {"x": [1.5, -2]}),
    "strided": (NEGATE, {"x": np.tile(X, 2)[:, ::2]}, {"x": X[:0]}),
    "shape as a default": (
        "(float[2,3] x, int64[2] s = {3, 2}) => (float[?,?] y) { y = Reshape(x, s) }",
        {"x": X, "s": np.array([1, 6])},
    ),
    "strings": (
        "(string[n] x) => (string[m] y) { y = Concat<axis = 0>(x, x) }",
        {"x": np.array(["né", ""])},
        {"x": np.array(["a"], object)},
        {"x": ["one", "two"]},
    ),
    "sequence": (
        "(seq(float[3]) s, float[3] x) => (seq(float[3]) y) { y = SequenceInsert(s, x) }",
        {"s": [X[0]], "x": X[1]},
    ),
    "maps": (
        """(map(string, float) m) => (float[1,2] v, seq(map(int64, float)) z) {
        v = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(m)
        z = ai.onnx.ml.ZipMap<classlabels_int64s = [4, 5]>(v) }""",
        {"m": {"b": 1.5}},
    ),
    "optional": (
        "(optional(float[3]) p) => (bool y) { y = OptionalHasElement(p) }",
        {"p": X[0]},
        {"p": None},
    ),
    "no rank": ("(float[] x) => (float[] y) { y = Neg(x) }", {"x": X}, {"x": X[0]}),
    "scalar given a rank": (
        "(float s, float[3] x) => (float[3] y) { y = Mul(s, x) }",
        {"s": np.array(2, np.float32), "x": X[0]},
        {"s": X[1, :1], "x": X[0]},
    ),
    "dims that share only a name": (
        """(float[n,k] a, float[n,k] b, float[n,k] c) => (float[?,k] y, int64[2] s) {
        y = Concat<axis = 0>(a, b, c)  s = Shape(b) }""",
        {"a": X, "b": X, "c": X},
        {"a": X, "b": X[:1], "c": X},
        {"a": X, "b": X, "c": X[:0]},
        {"a": X, "b": X, "c": X},
    ),
    "one name twice": ("(float[n,n] x) => (float[n,n] y) { y = Transpose(x) }", {"x": X}),
}


@pytest.mark.parametrize("name", CASES)
def test_ports_and_results(name):
    graph, *feeds = CASES[name]

    def action(ort):
        made = session(ort, graph)
        return ports(made), [made.run(None, feed) for feed in feeds]

    agree(action)
    agree(action)  # from the cache


@pytest.mark.parametrize("names", [[], ["u"], ["u", "y"], ["z", "y", "z"], ("y", "z", "u")])
def test_chosen_outputs(names):
    agree(lambda ort: session(ort, WITH_DEFAULT).run(names, {"x": X}))


@pytest.mark.parametrize(
    ("names", "feed"),
    [
        (None, {}),
        (None, {"x": X, "other": X}),
        (None, {"x": X.astype(np.float64)}),
        (None, {"x": X[0]}),
        (None, {"x": X, "w": X[0]}),
        (None, {"x": [[1], [1, 2]]}),
        (["other"], {"x": X}),
        ("y", {"x": X}),
    ],
)
def test_bad_runs(names, feed):
    agree(lambda ort: session(ort, WITH_DEFAULT).run(names, feed), fails=True)


def test_dims_of_one_name_that_an_operator_needs_equal():
    graph = "(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }"
    agree(lambda ort: session(ort, graph).run(None, {"a": X[0], "b": X[1, :1]}))
    agree(lambda ort: session(ort, graph).run(None, {"a": X[0], "b": X[1, :2]}), fails=True)


@pytest.mark.parametrize("model", ["no such file.onnx", b"junk", 3])
def test_bad_models(model):
    agree(lambda ort: ort.InferenceSession(model), fails=True)


def test_an_old_models_weights_are_no_inputs():
    old = parse(WITH_DEFAULT, ir_version=3)
    agree(lambda ort: ports(session(ort, old)))
    agree(lambda ort: session(ort, old).run(None, {"x": X, "w": X[0, :1]}), fails=True)


def test_outputs_are_the_callers_own():
    graph = """(float[2,3] x) => (float[2,3] y, float[2,3] z, float[1] c) {
        y = Identity(x)  z = Identity(y)  c = Constant<value_floats = [5.0]>() }"""

    def action(ort):
        made, x = session(ort, graph), X.copy()
        y, z, c = made.run(None, {"x": x})
        y += 1
        c += 1
        return x, z, made.run(None, {"x": x})

    agree(action)


@pytest.mark.parametrize("is_described", [False, True])
def test_metadata(is_described):
    model = parse(NEGATE)
    if is_described:
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 0
        model.doc_string, model.graph.doc_string = "outer", "inner"
        onnx.helper.set_model_props(model, {"character": "的\n一"})
    names = [field.name for field in dataclasses.fields(ours.ModelMetadata)]
    agree(lambda ort: [getattr(session(ort, model).get_modelmeta(), name) for name in names])


def test_free_dimension_overrides():
    model = parse("(float[n,?] x) => (float[n,?] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"

    def fixed(ort):
        options = ort.SessionOptions()
        options.add_free_dimension_override_by_name("n", 2)
        options.add_free_dimension_override_by_denotation("data_channel", 3)
        return session(ort, model, options)

    agree(lambda ort: ports(session(ort, model)))
    agree(lambda ort: (ports(fixed(ort)), fixed(ort).run(None, {"x": X})))
    agree(lambda ort: fixed(ort).run(None, {"x": X[:1]}), fails=True)


def test_options_and_errors_have_the_same_names_and_defaults():
    for kind in ("SessionOptions", "RunOptions"):
        theirs, mine = getattr(onnxruntime, kind)(), getattr(ours, kind)()
        for name in dir(theirs):
            if not name.startswith("_") and not callable(value := getattr(theirs, name)):
                assert getattr(mine, name) == getattr(value, "value", value), name
        with pytest.raises(AttributeError):
            mine.misspelt = 1
    for name, value in vars(onnxruntime.capi.onnxruntime_pybind11_state).items():
        if isinstance(value, type) and issubclass(value, Exception):
            assert issubclass(getattr(ours.capi.onnxruntime_pybind11_state, name), Exception)


def test_options_that_are_not_honoured_raise():
    refused = ours.capi.onnxruntime_pybind11_state.NotImplemented
    options = ours.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "1")
    options.add_session_config_entry("session.set_denormal_as_zero", "0")
    with pytest.raises(refused, match="set_denormal_as_zero"):
        options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(refused, match="add_initializer"):
        options.add_initializer("w", ours.OrtValue.ortvalue_from_numpy(X))
    options.optimized_model_filepath = "optimized.onnx"
    with pytest.raises(refused, match="optimized_model_filepath"):
        session(ours, NEGATE, options)


def test_another_provider_gives_the_cpu_with_a_warning():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        made = ours.InferenceSession(
            parse(NEGATE).SerializeToString(), providers=[("CUDAExecutionProvider", {})]
        )
    assert made.get_providers() == ["CPUExecutionProvider"]


def test_terminate():
    graph = """(int64 n, float[1] x) => (float[1] y) { y = Loop(n, , x) <body =
        b (int64 i, bool c, float[1] v) => (bool c, float[1] w) { w = Sin(v) }> }"""
    made, options = session(ours, graph), ours.RunOptions()
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    for count in (2**62, 1):
        with pytest.raises(ours.capi.onnxruntime_pybind11_state.Fail, match="terminate flag"):
            made.run(None, {"n": np.array(count), "x": X[1, :1]}, options)
    options.terminate = False
    assert made.run(None, {"n": np.array(0), "x": X[1, :1]}, options) == [3]


def test_run_async():
    made, calls = session(ours, NEGATE), queue.Queue()
    made.run_async(["y"], {"x": X}, lambda *given: calls.put(given), "first")
    assert plain(calls.get(timeout=60)) == plain(([-X], "first", ""))
    made.run_async(["y"], {"x": X[0]}, lambda *given: calls.put(given), "second")
    results, data, error = calls.get(timeout=60)
    assert (results, data) == ([], "second") and 'input "x"' in error


def test_io_binding_uses_the_callers_buffers():
    def action(ort, rows=2):
        made, x, y = session(ort, WITH_DEFAULT), X.copy(), np.zeros((rows, 3), np.float32)
        z = ort.OrtValue.ortvalue_from_shape_and_type([1], np.float32)
        binding = made.io_binding()
        binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
        binding.bind_output("u")
        binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
        binding.bind_ortvalue_output("z", z)
        made.run_with_iobinding(binding)
        first = binding.copy_outputs_to_cpu()
        x *= 2
        binding.bind_output("u")
        made.run_with_iobinding(binding)
        return first, y, z.numpy(), [output.numpy() for output in binding.get_outputs()]

    agree(action)
    agree(lambda ort: action(ort, rows=3), fails=True)


def test_ort_values():
    def action(ort):
        x = X.copy()
        value = ort.OrtValue.ortvalue_from_numpy(x)
        value.update_inplace(X + 1)
        (y,) = session(ort, NEGATE).run_with_ort_values(["y"], {"x": value})
        facts = y.shape(), y.data_type(), y.element_type(), y.device_name(), y.is_tensor()
        return x, y.numpy(), np.from_dlpack(y), facts, value.data_ptr() == x.ctypes.data

    agree(action)
    agree(lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "cuda"), fails=True)


MAGIKA = """
import json, sys
if sys.argv[1] == "switch":
    import openatc
    openatc.onnxruntime.install()
from magika import Magika
from onnxruntime.capi.onnxruntime_pybind11_state import InferenceSession
from onnxruntime.datasets import get_example
magika = Magika()
found = [magika.identify_bytes(text.encode()).prediction for text in sys.argv[2:]]
assert "ml_dtypes" not in sys.modules, "it would take most of the start"
print(json.dumps([InferenceSession.__module__, [(each.dl.label, each.score) for each in found]]))
"""


def test_magika_needs_only_install(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(ours.__file__).parents[2]))
    samples = {
        "python": "import os\n\ndef size(path):\n    return os.stat(path).st_size\n",
        "c": '#include <stdio.h>\n\nint main(void) {\n  printf("%d", 1);\n  return 0;\n}\n',
        "html": "<!DOCTYPE html>\n<html><body><p>Some text</p></body></html>\n",
    }

    def run(mode):
        command = [sys.executable, "-c", MAGIKA, mode, *samples.values()]
        return json.loads(subprocess.check_output(command))

    (their_module, expected), (our_module, found) = run("stay"), run("switch")
    assert their_module.startswith("onnxruntime") and our_module.startswith("openatc")
    assert [label for label, _ in found] == list(samples)
    assert found == [[label, pytest.approx(score, abs=1e-4)] for label, score in expected]
