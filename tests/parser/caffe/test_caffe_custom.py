"""The fields of a Custom layer, as they reach its Python class."""

import ast
import json
import sys

import pytest

import openatc
from caffe_helpers import inputs, layer, write
from error_helpers import refused

CLASS = """
from pathlib import Path
from horizon_nn.custom.op_registration import op_implement_register

@op_implement_register("Keep")
class Keep:
    def __init__(self, **params):
        Path("params.txt").write_text(repr(params))

    def compute(self, x):
        return x
"""


def network(params):
    text = f'custom_param {{ kind: "Keep" shape {{ dim: [1, 3] }}\nparams: {json.dumps(params)} }}'
    return inputs(x=[1, 3]) + layer("Custom", text)


@pytest.mark.parametrize(
    "params",
    [
        "'size': 10 \n'threshold': 0.5",
        "{'a': -0x10, 'b': +2.5e-1, \"c\": 'it\\'s: #1\\n', 'd': True,}",
        "'a': [1, -2] \n 'b': [1, 0.5,] \n 'c': ['x', 'y'] \n 'd': (3) \n 'e': []",
        "'a': None \n 'b': [[1, 2], [3.0, 1e-3], []] \n 'c': [1, 'x', None] \n 'd': ([False])",
        "'a': {'b': ['\\\\\"\\t', 'é'], 'c': {}}",
        "",
    ],
)
def test_params_mean_what_they_do_in_python(tmp_path, params):
    write(tmp_path, network(params))
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/keep.py").write_text(CLASS)
    (tmp_path / "convert.yaml").write_text(
        "prototxt: net.prototxt\ncustom_op:\n  custom_op_dir: ops\n  op_register_files: keep.py"
    )
    openatc.compile(config=tmp_path / "convert.yaml", python=sys.executable)
    as_python = params if params.startswith("{") else "{" + params.replace(" \n", ",") + "}"
    seen = (tmp_path / "model_output/params.txt").read_text()
    seen, expected = ast.literal_eval(seen), ast.literal_eval(as_python)
    assert seen == expected
    assert list(map(type, map(seen.get, expected))) == list(map(type, expected.values()))


@pytest.mark.parametrize(
    ("params", "phrase"),
    [
        ("'a': print('x')", "print is not a number"),
        ("'a': 2 * 3", "not `*`"),
        ("'a': 2 - 3", "not `-3`"),
        ("'a': [[x]]", "x is not"),
        ("'a': 010", "leading zero"),
        ("'a': " + "[" * 99, "nested more than"),
        ("'a': {1: 2}", "a name was expected"),
        ("'a': [1", "ends"),
        ("'a' = 1", "a colon"),
        ("'a': 1, 'a': 2", "twice"),
    ],
)
def test_params_are_only_literals(tmp_path, params, phrase):
    with refused("net.prototxt:3", "params", phrase):
        openatc.compile(output=tmp_path / "net", **write(tmp_path, network(params)))
