import math
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from bench import cli, scenarios
from bench.agree import check_agreement
from bench.errors import BenchError
from bench.networks import NETWORKS
from bench.precision import Contest, time_contest
from bench.speed import Case, agreeing_with, time_case
from bench.tensors import relative_error, require_agreement
from bench.worker import answers_of


def floats(*values):
    return np.array(values, np.float32)


@pytest.fixture
def three_nodes(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return NETWORKS["three-nodes"]


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        (floats(1.5, -8), floats(1, -8), 0.0625),
        (floats(0, 0), floats(0, 0), 0),
        (floats(), floats(), 0),
        (floats(1e-9), floats(0), math.inf),
        (floats(math.nan, 1), floats(1, 1), math.inf),
        (floats(1, 1), floats(math.nan, 1), math.inf),
        (floats(math.inf, 1), floats(-math.inf, 1), math.inf),
        (floats(math.nan, math.inf, 3), floats(math.nan, math.inf, 2), 0.5),
        (np.array([10**9 + 1]), np.array([10**9]), math.inf),
    ],
)
def test_error_is_relative_to_the_largest_finite_value(actual, expected, error):
    assert relative_error(actual, expected) == error


def test_each_output_is_held_to_its_own_scale():
    assert require_agreement([floats(1024.0625)], [floats(1024)]) == 2**-14
    with pytest.raises(BenchError, match="output 1 differs"):
        require_agreement([floats(1024), floats(1.001)], [floats(1024), floats(1)])


@pytest.mark.parametrize("actual", [[], [floats(1)[None]], [np.ones(1, np.float64)]])
def test_count_shape_and_type_must_match(actual):
    with pytest.raises(BenchError, match="should be"):
        require_agreement(actual, [floats(1)])


def test_only_right_answers_are_timed(three_nodes):
    with three_nodes.job(fixed_shapes=True) as job:
        expected = answers_of("onnxruntime", job, scenarios.once, threads=1)
        right, wrong = Case("right", threads=1), Case("wrong", threads=1)
        time_case(right, {"onnxruntime": job}, agreeing_with(expected), rounds=2)
        time_case(wrong, {"onnxruntime": job}, agreeing_with([expected[0] + 1]), rounds=2)
    assert (len(right.seconds["onnxruntime"]), right.failed) == (2, set())
    assert (wrong.seconds, wrong.failed) == ({}, {"onnxruntime"})


def test_a_reduced_precision_answer_that_loses_too_much_is_not_timed(three_nodes):
    contest = Contest("int8 by the limit for bf16", three_nodes, three_nodes, "int8")
    (case,) = time_contest(contest, ["openatc"], [1], rounds=1, fixed=True)
    assert "openatc" in case.seconds and 0.9995 < case.cosines["openatc"] < 1
    with mock.patch("bench.precision.BF16_LOSS", (1 - case.cosines["openatc"]) / 2):
        (case,) = time_contest(contest, ["openatc"], [1], rounds=1, fixed=True)
    assert (case.seconds, case.failed) == ({}, {"openatc"})


def test_a_failed_network_does_not_stop_the_rest(three_nodes, capsys):
    def unavailable(_path):
        raise OSError("no such download")

    missing = replace(three_nodes, title="missing", folder="missing", make=unavailable)
    assert not check_agreement([missing, three_nodes], ["onnxruntime"], [1])
    first, second = capsys.readouterr().out.splitlines()
    assert "FAILED: cannot make missing: no such download" in first
    assert "ok, error 0.0e+00" in second


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--models=resnet", "'resnet' is not one of resnet18"),
        ("--threads=1,0", "'0' is not a positive integer"),
        ("--write --rounds=3", "9 rounds or more"),
        ("--isa=avx2 --engines=onnxruntime", "cannot be held to AVX2"),
        ("--models=bert --engines=ncnn", "none of these engines"),
    ],
)
def test_bad_options_are_refused(arguments, message, capsys):
    with pytest.raises(SystemExit):
        cli.parse_options(arguments.split())
    assert message in capsys.readouterr().err
