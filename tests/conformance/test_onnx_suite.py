"""ONNX's own test suite, through compile, save, load and run, at the suite's tolerances."""

import json
import re
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from onnx_cases import DATA, fed_inputs, node_cases, simple_cases
from onnx_helpers import assert_close, load

CASES = {f"node/{name}": case for name, case in node_cases().items()} | {
    f"simple/{name}": case for name, case in simple_cases().items()
}
NETWORKS = [folder.name.removeprefix("test_") for folder in sorted((DATA / "real").glob("test_*"))]
KNOWN_MISSES = {
    case: reason
    for reason, cases in json.loads(
        Path(__file__).with_name("known_misses.json").read_text()
    ).items()
    for case in cases
}
PASSING = [name for name in CASES if name not in KNOWN_MISSES]

# These formulas round to 0, in ONNX's reference implementation too. They give the expected values
# only once they are recognised as LogSoftmax, and constants are folded before that.
MISSES_WHEN_FOLDED = {
    name: "The case expects more precision than its nodes give one by one."
    for name in PASSING
    if re.fullmatch(r"node/logsoftmax_small_log_probability_.*_expanded(_ver18)?", name)
}


def expecting(misses, names):
    """A known miss that passes is a failure, so the list stays true."""
    for name in names:
        reason = misses.get(name)
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        yield pytest.param(name, marks=marks)


def check_case(case, model, inputs):
    for actual, expected in zip(load(model).run(inputs), case.outputs, strict=True):
        # The suite's runner allows bfloat16 two units in the last place.
        is_bfloat16 = getattr(expected, "dtype", None) == ml_dtypes.bfloat16
        assert_close(actual, expected, max(case.rtol, 2**-6 * is_bfloat16), case.atol)


@pytest.mark.parametrize("name", list(expecting(KNOWN_MISSES, CASES)))
def test_case(name):
    case = CASES[name]
    check_case(case, case.model(), case.inputs)


@pytest.mark.parametrize("name", PASSING)
def test_case_with_free_dims(name):
    case = CASES[name]
    model = case.model()
    for info in fed_inputs(model.graph):
        for dim in info.type.tensor_type.shape.dim:
            dim.Clear()
    check_case(case, model, case.inputs)


@pytest.mark.parametrize("name", list(expecting(MISSES_WHEN_FOLDED, PASSING)))
def test_case_with_constant_inputs(name):
    case = CASES[name]
    model = case.model()
    feeds = []
    for info, value in zip(fed_inputs(model.graph), case.inputs, strict=True):
        if info.type.HasField("tensor_type"):
            model.graph.initializer.append(numpy_helper.from_array(value, info.name))
        else:
            feeds.append(value)
    check_case(case, model, feeds)


@pytest.mark.parametrize("name", NETWORKS)
def test_network(name):
    path = DATA / f"light/light_{name}.onnx"
    inputs = []
    for info in fed_inputs(onnx.load(path).graph):
        # The ramp that the suite's runner feeds.
        shape = [dim.dim_value or 1 for dim in info.type.tensor_type.shape.dim]
        size = np.prod(shape)
        inputs.append((np.arange(size).reshape(shape) / size).astype(np.float32))
    expected = numpy_helper.to_array(onnx.load_tensor(DATA / f"light/light_{name}_output_0.pb"))
    settings = json.loads((DATA / f"real/test_{name}/data.json").read_text())
    assert_close(load(path, threads=2).run(inputs), [expected], settings["rtol"], settings["atol"])


def test_the_whole_suite_is_there():
    assert (len(node_cases()), len(NETWORKS)) == (2228, 9)
    assert KNOWN_MISSES.keys() <= CASES.keys()
    assert sum(name.startswith("node/") for name in PASSING) >= 2200
