"""Each of ONNX's cases gives the same results on Arm when some inputs are NaN, infinite or huge.

That is where the two instruction sets differ: in minima and maxima, and in conversions to integers.
"""

import json
import re

import numpy as np
import pytest
from on_arm import ArmRuntime

import openatc
from onnx_cases import node_cases
from onnx_helpers import assert_close, load
from scripts.sources import ROOT

SPECIAL = [np.nan, np.inf, -np.inf, 3e9, -3e9, 1e19, -1e19, 1e-42, -0.0]
MISSES = json.loads((ROOT / "tests/conformance/known_misses.json").read_text()).values()
# Those that repeat others, that draw random numbers, or in which a float sets an output's size.
LEFT_OUT = re.compile(
    "expanded|bernoulli|random|training_dropout|range|resize|upsample|onehot|roialign"
)


def is_float(value):
    return isinstance(value, np.ndarray) and value.dtype.kind == "f"


CASES = {
    name: case
    for name, case in node_cases().items()
    if any(map(is_float, case.inputs))
    and not LEFT_OUT.search(name)
    and not any(f"node/{name}" in names for names in MISSES)
}


@pytest.fixture(scope="module")
def arm():
    return ArmRuntime("cortex-a76")


def spoiled(value, special, rng):
    value = value.copy()
    with np.errstate(over="ignore"):
        value.flat[rng.integers(value.size)] = special
    return value


@pytest.mark.parametrize("name", CASES)
def test_case(arm, name):
    case = CASES[name]
    model = load(case.model())
    rng = np.random.default_rng(0)
    places = [i for i, value in enumerate(case.inputs) if is_float(value) and value.size]
    for special in SPECIAL if places else ():
        inputs = list(case.inputs)
        place = rng.choice(places)
        inputs[place] = spoiled(inputs[place], special, rng)
        try:
            expected = model.run(inputs)
        except openatc.Error:
            with pytest.raises(AssertionError, match="on Arm"):
                arm.run(model, inputs)
        else:
            assert_close(
                arm.run(model, inputs), expected, 2e-3, 1e-5, f"{special} in input {place}"
            )
