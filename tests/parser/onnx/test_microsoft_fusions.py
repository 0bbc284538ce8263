"""The normalisations, activations and products of com.microsoft, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check_node, random, run_node

check_ms = partial(check_node, domain="com.microsoft", free_dims=True)
X, SKIP = random(2, 3, 20), random(2, 3, 20, seed=1)
GAMMA, BETA, BIAS = (Const(random(20, seed=seed)) for seed in range(3))


@pytest.mark.parametrize("outputs", [1, 4, ["y", "", "", "sum"]])
@pytest.mark.parametrize(
    ("op", "parameters"),
    [
        ("SkipLayerNormalization", [GAMMA]),
        ("SkipLayerNormalization", [GAMMA, BETA, BIAS]),
        ("SkipSimplifiedLayerNormalization", [GAMMA]),
        ("SkipSimplifiedLayerNormalization", [GAMMA, BIAS]),
    ],
)
def test_skip_normalization(op, parameters, outputs):
    check_ms(op, [X, SKIP, *parameters], outputs=outputs, epsilon=0.01)


def test_skip_is_shared_by_the_batch_and_epsilon_is_tiny():
    check_ms("SkipLayerNormalization", [X * 1e-3, SKIP[0] * 1e-3, GAMMA])


def test_half_floats():
    inputs = [x.astype(np.float16) for x in (X, SKIP, GAMMA.value)]
    check_ms("SkipSimplifiedLayerNormalization", inputs, rtol=2e-3, atol=2e-3)


@pytest.mark.parametrize(("axis", "scale"), [(-1, (20,)), (1, (3, 20)), (-2, (3, 20))])
@pytest.mark.parametrize(
    ("op", "outputs"), [("SimplifiedLayerNormalization", 2), ("LayerNormalization", 3)]
)
def test_normalization_in_the_default_domain(op, outputs, axis, scale):
    check_node(op, [X, random(*scale)], opset=14, outputs=outputs, axis=axis, free_dims=True)


def embedding_inputs():
    tables = [Const(random(rows, 20)) for rows in (11, 6, 2)]
    ids, segments = np.int32([[3, 10, 0], [7, 7, 1]]), np.int32([[0, 1, 1], [0, 0, 1]])
    return [ids, segments, *tables, GAMMA, BETA]


@pytest.mark.parametrize(
    "more",
    [[], [np.int32([[1, 1, 1], [1, 0, 0]])], [None, np.int32([[5, 0, 2]])]],
    ids=["plain", "mask", "positions"],
)
def test_embedding(more):
    check_ms("EmbedLayerNormalization", [*embedding_inputs(), *more], outputs=3)


def test_embedding_without_segments():
    inputs = embedding_inputs()
    inputs[1] = inputs[4] = None
    check_ms("EmbedLayerNormalization", inputs, outputs=2)


@pytest.mark.parametrize("word", [-1, 11])
def test_embedding_of_an_unknown_word(word):
    inputs = embedding_inputs()
    inputs[0][1, 1] = word
    with pytest.raises(openatc.InvalidError, match="index"):
        run_node("EmbedLayerNormalization", inputs, domain="com.microsoft")


@pytest.mark.parametrize(
    ("op", "inputs", "attributes"),
    [
        ("Gelu", [X], {}),
        ("FastGelu", [X], {}),
        ("FastGelu", [X, BIAS], {}),
        ("BiasGelu", [X, BIAS], {}),
        ("QuickGelu", [X], {}),
        ("QuickGelu", [X], {"alpha": 0.5}),
    ],
)
def test_activations(op, inputs, attributes):
    check_ms(op, inputs, **attributes)


@pytest.mark.parametrize(
    ("a", "b", "attributes"),
    [
        ((2, 3, 5), (5, 4), {"alpha": 0.25}),
        ((2, 5, 3), (2, 4, 5), {"transA": 1, "transB": 1}),
        ((3, 2, 6, 5), (4, 2, 6, 5), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
        ((5, 2, 3), (2, 5, 4), {"transBatchA": 1, "transA": 1}),
        ((5,), (4, 5), {"transA": 1, "transB": 1}),
    ],
)
def test_fused_matmul(a, b, attributes):
    check_ms("FusedMatMul", [random(*a), random(*b)], **attributes)


@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "Softplus"},
        {"activation": "LeakyRelu", "activation_alpha": 0.3},
        {"activation": "HardSigmoid", "activation_alpha": 0.3, "activation_beta": 0.4},
        {"activation": "Selu", "activation_alpha": 1.1, "activation_gamma": 0.7},
    ],
)
def test_fused_gemm(activation):
    inputs = [random(3, 5), Const(random(4, 5)), Const(random(4))]
    check_ms("FusedGemm", inputs, transB=1, alpha=0.5, beta=2.0, **activation)


@pytest.mark.parametrize("residual", [None, random(2, 6, 3, 4)])
@pytest.mark.parametrize(
    "activation",
    [
        {"activation": "Relu"},
        {"activation": "Tanh"},
        {"activation": "LeakyRelu", "activation_params": [0.3]},
        {"activation": "HardSigmoid", "activation_params": [0.3, 0.4]},
        {"activation": "Clip", "activation_params": [-1.0, 2.0]},
    ],
)
def test_fused_conv(activation, residual):
    inputs = [random(2, 4, 5, 7), Const(random(6, 2, 3, 3)), Const(random(6)), residual]
    check_ms("FusedConv", inputs, group=2, pads=[1, 1, 1, 1], strides=[2, 2], **activation)


def test_an_unknown_activation_is_named():
    with pytest.raises(openatc.UnsupportedError, match='activation "Exp"'):
        run_node("FusedGemm", [random(3, 3)] * 2, domain="com.microsoft", activation="Exp")
