"""ONNX's own test suite, through compile, save, load and run, at the suite's tolerances."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_helpers import assert_close, load, run_onnxruntime

DATA = Path(onnx.__file__).parent / "backend/test/data"
SETS = ("node", "simple", "pytorch-converted", "pytorch-operator")
CASES = {
    f"{name}/{folder.name.removeprefix('test_')}": folder
    for name in SETS
    for folder in sorted((DATA / name).glob("test_*"))
}
NETWORKS = {
    f"light/{folder.name.removeprefix('test_')}": folder
    for folder in sorted((DATA / "real").glob("test_*"))
}
KNOWN_MISSES = {
    case: reason
    for reason, cases in json.loads(
        Path(__file__).with_name("known_misses.json").read_text()
    ).items()
    for case in cases
}
PASSING = [name for name in CASES if name not in KNOWN_MISSES]
# These align the corners to the size before it is rounded down, and so miss the last pixel.
# ONNX Runtime gives their expected values.
OUTDATED = [CASES[f"node/resize_downsample_scales_{m}_align_corners"] for m in ("linear", "cubic")]


def parameters(cases):
    """A known miss that passes is a failure, so the list stays true."""
    for name, folder in cases.items():
        reason = KNOWN_MISSES.get(name)
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        yield pytest.param(folder, id=name, marks=marks)


def tolerances(folder):
    file = folder / "data.json"
    settings = json.loads(file.read_text()) if file.exists() else {}
    return {"rtol": settings.get("rtol", 1e-3), "atol": settings.get("atol", 1e-7)}


def read_value(file, value_type):
    message, convert = {
        "tensor_type": (onnx.TensorProto, numpy_helper.to_array),
        "sequence_type": (onnx.SequenceProto, numpy_helper.to_list),
        "optional_type": (onnx.OptionalProto, numpy_helper.to_optional),
    }[value_type.WhichOneof("value")]
    return convert(message.FromString(file.read_bytes()))


def read_values(folder, prefix, infos):
    return [read_value(folder / f"{prefix}_{i}.pb", info.type) for i, info in enumerate(infos)]


def fed_inputs(graph):
    weights = {tensor.name for tensor in graph.initializer}
    return [info for info in graph.input if info.name not in weights]


def expected_outputs(graph, data):
    if data.parent not in OUTDATED:
        return read_values(data, "output", graph.output)
    model = onnx.load(data.parent / "model.onnx")
    names = [info.name for info in model.graph.input]
    values = read_values(data, "input", model.graph.input)
    return run_onnxruntime(model, dict(zip(names, values, strict=True)))


def check_data(model, graph, data):
    actual = model.run(read_values(data, "input", fed_inputs(graph)))
    assert_close(actual, expected_outputs(graph, data), **tolerances(data.parent))


@pytest.mark.parametrize("folder", list(parameters(CASES)))
def test_case(folder):
    graph = onnx.load(folder / "model.onnx").graph
    model = load(folder / "model.onnx")
    data_sets = sorted(folder.glob("test_data_set_*"))
    assert data_sets
    for data in data_sets:
        check_data(model, graph, data)


@pytest.mark.parametrize("name", PASSING)
def test_case_with_free_dims(name):
    model = onnx.load(CASES[name] / "model.onnx")
    for info in fed_inputs(model.graph):
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()
    check_data(load(model), model.graph, CASES[name] / "test_data_set_0")


@pytest.mark.parametrize("name", PASSING)
def test_case_with_constant_inputs(name):
    model = onnx.load(CASES[name] / "model.onnx")
    data = CASES[name] / "test_data_set_0"
    inputs = fed_inputs(model.graph)
    feeds = []
    for info, value in zip(inputs, read_values(data, "input", inputs), strict=True):
        if info.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(value, info.name))
        else:
            feeds.append(value)
    expected = expected_outputs(model.graph, data)
    assert_close(load(model).run(feeds), expected, **tolerances(CASES[name]))


@pytest.mark.parametrize("folder", list(parameters(NETWORKS)))
def test_network(folder):
    stem = folder.name.replace("test_", "light_")
    path = DATA / "light" / f"{stem}.onnx"
    graph = onnx.load(path).graph
    inputs = []
    for info in fed_inputs(graph):
        # The ramp that the suite's runner feeds.
        shape = [dim.dim_value or 1 for dim in info.type.tensor_type.shape.dim]
        size = np.prod(shape)
        inputs.append((np.arange(size).reshape(shape) / size).astype(np.float32))
    expected = read_values(path.parent, f"{stem}_output", graph.output)
    assert_close(load(path, threads=2).run(inputs), expected, **tolerances(folder))


def test_the_whole_suite_is_there():
    node_cases = {name for name in CASES if name.startswith("node/")}
    assert (len(node_cases), len(NETWORKS)) == (1765, 9)
    assert KNOWN_MISSES.keys() <= CASES.keys() | NETWORKS.keys()
    assert len(node_cases - KNOWN_MISSES.keys()) >= 1735
