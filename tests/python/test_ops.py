"""The built-in operators as functions."""

import math
import pydoc
import subprocess
import sys

import ml_dtypes
import numpy as np
import onnx.parser
import pytest

from error_helpers import refused
from onnx_helpers import assert_close, random
from openatc import _operator_call, ops

X = random(2, 3)


def test_both_spellings_are_one_function():
    assert ops.gelu is ops.Gelu is ops.onnx.Gelu is ops.find("ai.onnx::Gelu")
    assert ops.mat_mul is ops.matmul is ops.MatMul
    assert {"Gelu", "gelu", "reduce_l2", "rms_normalization", "is_nan", "not_"} <= set(dir(ops))
    assert all(hasattr(ops, name) for name in dir(ops))
    assert ops.microsoft.Attention is not ops.Attention is ops.onnx.Attention


def test_attributes_and_defaults():
    exact = X * (1 + np.vectorize(math.erf)(X / math.sqrt(2)).astype(np.float32)) / 2
    by_tanh = X * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3))) / 2
    assert_close(ops.gelu(X), exact, atol=1e-6)
    assert_close(ops.gelu(X, approximate="tanh"), by_tanh, atol=1e-6)
    assert_close(ops.transpose(X[None], perm=(2, 0, 1)), X[None].transpose(2, 0, 1))
    assert_close(ops.cast(X, to=ml_dtypes.bfloat16), X.astype(ml_dtypes.bfloat16))
    assert_close(ops.constant_of_shape([2], value=np.array([7], np.int8)), np.full(2, 7, np.int8))
    assert np.signbit([ops.constant(value_float=z) for z in (0.0, -0.0)]).tolist() == [False, True]


def test_expansions():
    assert_close(ops.reduce_l2(X, [1], keepdims=False), np.linalg.norm(X, axis=1))
    assert_close(ops.einsum(X, X, equation="ij,kj->ik"), X @ X.T)
    assert_close(ops.sum(X, X, X), 3 * X)
    assert_close(ops.scaler(X, offset=[1], scale=[2.0]), (X - 1) * 2)


def test_python_numbers_take_the_type_of_their_port():
    wide = X.astype(np.float64)
    assert_close(ops.add(wide, 0.1), wide + 0.1, rtol=0, atol=0)
    assert_close(ops.clip(X, max=0), np.minimum(X, 0))
    assert_close(ops.reshape(X, [3, -1]), X.reshape(3, 2))
    assert_close(ops.relu([-1.0, 2.0]), np.float32([0, 2]))
    with refused("numbers that int8 cannot hold"):
        ops.add(np.int8([1]), 0.5)


def test_several_outputs():
    values, indices = ops.top_k(X, [2])
    assert_close([values, indices], [-np.sort(-X)[:, :2], np.argsort(-X)[:, :2]])
    assert_close(ops.split(X, [1, 2], axis=1), [X[:, :1], X[:, 1:]])
    assert_close(ops.split(X, num_outputs=2), [X[:1], X[1:]])
    assert_close(ops.unique([2, 1, 2]), np.array([1, 2]))
    assert_close(ops.unique([2, 1, 2], num_outputs=2), [np.array([1, 2]), np.array([1, 0])])


def test_values_that_are_no_arrays_of_numbers():
    assert_close(ops.concat_from_sequence([X, X[:1]], axis=0), np.concatenate([X, X[:1]]))
    assert_close(ops.split_to_sequence(X), [X[:1], X[1:]])
    assert ops.string_concat(["a", "é"], "!").tolist() == ["a!", "é!"]
    assert ops.dict_vectorizer({"b": 2.0}, string_vocabulary=["a", "b"]).tolist() == [[0, 2]]
    one, two = (
        onnx.parser.parse_graph(f"g () => (float y) {{ y = Constant<value_float = {n}>() }}")
        for n in (1.0, 2.0)
    )
    assert [ops.if_(flag, then_branch=one, else_branch=two) for flag in (True, False)] == [1, 2]


def test_a_compiled_form_serves_again_and_its_results_stay():
    first = ops.leaky_relu(X, alpha=0.25)
    misses = _operator_call._model.cache_info().misses
    second = ops.leaky_relu(-X, alpha=0.25)
    assert _operator_call._model.cache_info().misses == misses
    assert_close([first, second], [np.maximum(X, X / 4), np.maximum(-X, -X / 4)])
    assert_close(ops.leaky_relu(X.T, alpha=0.5), np.maximum(X.T, X.T / 2))


def test_a_seed_repeats_the_draws():
    assert_close(ops.random_normal(shape=[9], seed=1), ops.random_normal(shape=[9], seed=1), 0, 0)
    assert (ops.random_normal(shape=[9]) != ops.random_normal(shape=[9])).all()


def test_mistakes_are_explained():
    with pytest.raises(AttributeError, match="did you mean Softmax"):
        _ = ops.Softmx
    with refused("did you mean ai.onnx::Relu?"):
        ops.find("ai.onnx::Rilu")
    with refused('"keep_dims"', "did you mean keepdims?"):
        ops.reduce_l2(X, keep_dims=0)
    with refused("expected Int, found Float"):
        ops.softmax(X, axis=0.5)
    with refused("at most 1 inputs", "give attributes by name"):
        ops.softmax(X, 0)
    with refused("MatMul", "[2,3]"):
        ops.matmul(X, X)
    with refused("no kernel for the device 'cuda'", "give one of: cpu"):
        ops.relu(X, device="cuda")
    with pytest.raises(TypeError, match="two values"):
        ops.relu(X, x=X)


def test_help():
    text = pydoc.render_doc(ops.leaky_relu, renderer=pydoc.plaintext)
    for phrase in [
        "LeakyRelu(x, *, alpha=0.01",
        "alpha * x below 0",
        "Float = 0.01",
        "Devices: cpu",
    ]:
        assert phrase in text
    assert "axes  i64, optional" in ops.reduce_l2.__doc__


def test_the_onnx_package_is_not_needed():
    script = "import sys, openatc; print(openatc.ops.abs(-2), 'onnx' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "2 False\n"
