"""Small ONNX models for tests: build one, run it here and elsewhere, and compare.

model = parse("g (float[N] x) => (float[N] y) { y = Relu(x) }")
check(model, {"x": random(5)})                       # against ONNX Runtime
check(model, {"x": x}, [np.maximum(x, 0)])           # against given values
check_node("Clip", [x, None, Const(np.float32(1))])  # one node, against ONNX Runtime
(y,) = run_node("Softmax", [x], axis=0, opset=11)
"""

import subprocess
import tempfile
from dataclasses import dataclass

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper

import openatc
from openatc.backend import describe_value

OPSET = 22
IR_VERSION = 10
OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}


@dataclass
class Const:
    """Makes an input of `node_model` an initializer."""

    value: object


def random(*shape, dtype=np.float32, seed=0):
    """Repeatable normal values, which differ between shapes and between seeds."""
    return np.asarray(np.random.default_rng([seed, *shape]).standard_normal(shape)).astype(dtype)


def parse(text, opset=OPSET, initializers=None):
    """A model from ONNX's text syntax. Without a `<...>` header it imports `opset`."""
    if not text.lstrip().startswith("<"):
        imports = ", ".join(f'"{name}": {n}' for name, n in {"": opset, **OTHER_OPSETS}.items())
        text = f"<ir_version: {IR_VERSION}, opset_import: [{imports}]>\n{text}"
    model = onnx.parser.parse_model(text)
    for name, value in (initializers or {}).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model


def node_model(op, inputs, *, outputs=1, opset=None, domain="", free_dims=False, **attributes):
    """A model of one node, and its feeds.

    An input is an array, a list of arrays (a sequence), a Const, or None to leave it out. `outputs`
    is a count or a list of names. With `free_dims`, every input dim is unknown until the run.
    """
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    feeds = {
        name: value if isinstance(value, list) else np.asarray(value)
        for name, value in given.items()
        if not isinstance(value, Const)
    }
    if isinstance(outputs, int):
        outputs = [f"y{i}" for i in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, outputs, domain=domain, **attributes)],
        op,
        [describe_value(name, value) for name, value in feeds.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs if name],
        [
            numpy_helper.from_array(np.asarray(value.value), name)
            for name, value in given.items()
            if isinstance(value, Const)
        ],
    )
    for info in graph.input if free_dims else ():
        for axis, dim in enumerate(info.type.tensor_type.shape.dim):
            dim.dim_param = f"{info.name}_{axis}"
    versions = {"": OPSET}
    versions[domain] = opset or versions.get(domain) or OTHER_OPSETS.get(domain, 1)
    imports = [helper.make_opsetid(name, version) for name, version in versions.items()]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION), feeds


def load(model, threads=1, **atc_flags):
    """Compiles a model, saves it, and loads the file."""
    with tempfile.TemporaryDirectory() as folder:
        return openatc.Model(openatc.compile(model, f"{folder}/model", **atc_flags), threads)


def compiled_text(model, **atc_flags):
    """The text form of the compiled graph."""
    with tempfile.TemporaryDirectory() as folder:
        path = openatc.compile(model, f"{folder}/model", **atc_flags)
        return subprocess.check_output(["omtool", "info", "--graph", path], text=True)


def run(model, feeds=(), **options):
    return load(model, **options).run(feeds)


def run_node(op, inputs, **node_options):
    return run(*node_model(op, inputs, **node_options))


def onnxruntime_session(model):
    """Without its optimiser, which changes the meaning of a few graphs."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # its errors arrive as exceptions
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def run_onnxruntime(model, feeds):
    return onnxruntime_session(model).run(None, feeds)


def run_reference(model, feeds):
    import onnx.reference

    return onnx.reference.ReferenceEvaluator(model).run(None, feeds)


def assert_close(actual, expected, rtol=1e-4, atol=1e-5, place="output"):
    """Structure, types and shapes are equal; floats are close, and all else is exact."""
    if isinstance(expected, list | tuple):
        assert isinstance(actual, list | tuple), f"{place} is not a sequence"
        assert len(actual) == len(expected), f"{place} has {len(actual)}, not {len(expected)} items"
        for i, pair in enumerate(zip(actual, expected, strict=True)):
            assert_close(*pair, rtol, atol, f"{place}[{i}]")
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys(), f"{place} has keys {list(actual)}"
        assert_close([actual[key] for key in expected], list(expected.values()), rtol, atol, place)
    elif expected is None:
        assert actual is None, f"{place} is not empty"
    else:
        _assert_tensors_close(np.asarray(actual), np.asarray(expected), rtol, atol, place)


def _assert_tensors_close(actual, expected, rtol, atol, place):
    assert actual.shape == expected.shape, f"{place} is {actual.shape}, not {expected.shape}"
    if expected.dtype.kind in "OU":
        assert actual.tolist() == expected.tolist(), f"{place} is {actual}, not {expected}"
        return
    assert actual.dtype == expected.dtype, f"{place} is {actual.dtype}, not {expected.dtype}"
    if "float" in expected.dtype.name:
        actual, expected = actual.astype(np.float64), expected.astype(np.float64)
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(actual, expected, rtol=rtol, atol=atol, err_msg=place)
    else:
        np.testing.assert_array_equal(actual, expected, err_msg=place)


def check(model, feeds, expected=run_onnxruntime, *, rtol=1e-4, atol=1e-5, **options):
    """Runs a model and compares with `expected`: a list of outputs, or a run_* function."""
    actual = run(model, feeds, **options)
    assert_close(actual, expected(model, feeds) if callable(expected) else expected, rtol, atol)
    return actual


def check_node(op, inputs, expected=run_onnxruntime, *, rtol=1e-4, atol=1e-5, **node_options):
    return check(*node_model(op, inputs, **node_options), expected, rtol=rtol, atol=atol)
