"""python -m openatc.check"""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import openatc
from onnx_helpers import parse, random
from openatc.check import __main__ as command
from openatc.check import _search
from openatc.check._agreement import Tolerance

CHAIN = """
    net (float[n,64] x) => (float[n,64] y) {
      [first] a = Sin(x)
      [second] b = Softmax(a)
      [odd] c = %s
      [fourth] d = Softmax(c)
      [last] y = Add(d, a)
    }"""
# Two runtimes draw other numbers, which makes a mismatch without a bug.
NOISY = CHAIN % "RandomNormalLike(b)"
OPERATOR = """
import openatc, openatc.onnxruntime

openatc.onnxruntime.install()

@openatc.operator
class Triple:
    def compute(self, x):
        return 3 * x
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, *arguments, in_new_process=False, **initializers):
        onnx.save(parse(text, 21, initializers), "net.onnx")
        arguments = ["net.onnx", *arguments, "--seconds=0", "--threads=1"]
        if in_new_process:
            result = subprocess.run(
                [sys.executable, "-m", "openatc.check", *arguments],
                env={**os.environ, "PYTHONPATH": str(Path(openatc.__file__).parents[1])},
                capture_output=True,
                text=True,
            )
            return result.returncode, result.stdout + result.stderr
        monkeypatch.setattr(sys, "argv", ["check", *arguments])
        return command.main(), "".join(capsys.readouterr())

    return run


def test_agrees_and_times_both(check):
    status, text = check(CHAIN % "Relu(b)", "--dim=n=5")
    assert status == 0 and "float32[5, 64], made up" in text and "AGREES with ONNX Runtime" in text
    assert "x faster" in text or "x slower" in text


def test_makes_up_ids_within_their_tables_and_a_mask_that_covers_the_past(check):
    text = """
        net (int64[batch,seq] input_ids, int64[batch,seq] token_type_ids,
             int64[batch,total_sequence_length] attention_mask, float[batch,past_length,4] past)
            => (y) <int64[1] last = {2}> {
          a = Gather(words, input_ids)
          b = Gather(types, token_type_ids)
          c = Add(a, b)
          all = Concat<axis = 1>(past, c)
          mask = Cast<to = 1>(attention_mask)
          column = Unsqueeze(mask, last)
          y = Div(all, column)
        }"""
    status, text = check(text, "--dim=past_length=3", words=random(7, 4), types=random(2, 4))
    assert status == 0 and '"attention_mask": int64[1, 19]' in text, text


def test_names_the_first_node_and_holds_one_window_of_tensors(check, monkeypatch):
    # As in the command's own process. Other tests leave operators loaded that omtool cannot have.
    monkeypatch.setattr(openatc.plugin_manager, "loaded_libraries", list)
    monkeypatch.setattr(openatc, "loaded_operator_files", list)
    counts = []
    save_run = _search.dump.save_run
    monkeypatch.setattr(_search.dump, "save_run", lambda *given: counts.append(save_run(*given)))
    status, text = check(NOISY, "--dim=n=1024", "--trace_mb=0.5")
    assert status == 1 and 'the first to diverge is node "odd" (RandomNormalLike)' in text, text
    assert counts == [2, 2]


def test_tells_fused_nodes_apart(check):
    text = """
        net (float[8,256] x) => (y) {
          [product] a = MatMul(x, w)
          [clamp] y = Relu(a)
        }"""
    status, text = check(text, "--precision=bf16", "--rtol=1e-5", w=random(256, 256))
    assert status == 1 and 'the first to diverge is node "product"' in text, text


@pytest.mark.parametrize(
    "body",
    [
        "z = Sub(x, x) y = Div(z, z)",
        "z = Sub(x, x) y = NonZero(z)",
        "z = Sub(x, x) y = NonZero(z) count = Size(y)",
    ],
)
def test_nothing_to_compare_is_no_agreement(check, body):
    outputs = "y, count" if "count" in body else "y"
    status, text = check(f"net (float[4] x) => ({outputs}) {{ {body} }}")
    assert status == 2 and "CANNOT TELL" in text, text


def test_made_up_floats_suit_a_logarithm(check):
    assert check("net (float[99] x) => (y) { z = Log(x) y = ReduceSum(z) }")[0] == 0


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ([1.0, np.nan], [1.0, 2.0]),
        ([1.0, 2.0], [1.0, np.nan]),
        ([1.0, np.inf], [1.0, -np.inf]),
        ([1.0, 1e30], [1.0, np.inf]),
        ([-1e9] * 9 + [1.0, 2.1], [-1e9] * 9 + [1.0, 2.0]),
        ([2**62 + 1], [2**62]),
        ([1.0], [[1.0]]),
        ([1.0], [1]),
        (["a"], ["b"]),
        ([], [1.0]),
    ],
)
def test_a_difference_cannot_hide(found, expected):
    compare = Tolerance(None, 1e-6).compare
    found, expected = np.array(found), np.array(expected)
    assert compare(found, expected).mismatch and compare([found], [expected]).mismatch
    assert not compare(expected.copy(), expected).mismatch


def test_install_does_not_make_it_compare_with_itself(check):
    Path("triple.py").write_text(OPERATOR)
    text = CHAIN % "RandomNormalLike<seed = 1.0>(b)"
    status, text = check(text, "--library=triple.py", in_new_process=True)
    assert status == 1 and 'node "odd"' in text, text


def test_a_custom_operator_takes_expected_outputs(check):
    Path("triple.py").write_text(OPERATOR)
    text = "net (float[4] x) => (y) { a = Sin(x) [mine] b = com.example.Triple(a) y = Neg(b) }"
    x = random(4)
    np.save("x.npy", x)
    for factor, expected in ((-3, 0), (-2, 1)):
        np.save("y.npy", factor * np.sin(x))
        arguments = ["x.npy", "--expected", "y=y.npy", "--library=triple.py"]
        status, output = check(text, *arguments, in_new_process=True)
        assert status == expected, output
    assert 'the first that may diverge is node "mine"' in output


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["missing.npy"], "missing.npy"),
        (["--dim=m=2"], "its free dims are: n"),
        (["--no_such_flag=1"], "no_such_flag"),
        (["--expected", "y.npy"], "no inputs were given"),
    ],
)
def test_a_mistake_is_no_verdict(check, arguments, phrase):
    status, text = check(NOISY, *arguments)
    assert status == 2 and phrase in text, text
