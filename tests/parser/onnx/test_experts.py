"""MoE, QMoE and GroupedMatMul, against ONNX Runtime and, where it lacks a form, plain NumPy."""

from functools import partial

import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check, check_node, compiled_text, node_model, random, run, run_node

MS = {"domain": "com.microsoft"}
check_ms = partial(check_node, **MS)
EXPERTS, HIDDEN, INNER = 5, 24, 20
SWIGLU = {"activation_type": "swiglu", "swiglu_fusion": 1, "k": 2, "normalize_routing_weights": 1}
GPT_OSS = {**SWIGLU, "activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 0.8}


def tokens(count=7, hidden=HIDDEN):
    return [random(count, hidden), random(count, EXPERTS, seed=1)]


def layer(outputs, inputs, seed):
    return [random(EXPERTS, outputs, inputs, seed=seed) * 0.3, random(EXPERTS, outputs, seed=seed)]


def layers(fused=False):
    return [*layer(INNER * (1 + fused), HIDDEN, 2), *layer(HIDDEN, INNER, 3)]


def constants(arrays):
    return [None if array is None else Const(array) for array in arrays]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def best_two(logits):
    return logits >= np.sort(logits)[:, -2:-1]


def every_expert(x, weights, bias):
    """[token, expert, output], from [token, input] or [token, expert, input]."""
    return np.einsum("tk,enk->ten" if x.ndim == 2 else "tek,enk->ten", x, weights) + bias


def mixed(shares, inner, weights, bias):
    return [np.einsum("te,ten->tn", shares, every_expert(inner, weights, bias)).astype(np.float32)]


def silu(x):
    return x / (1 + np.exp(-x))


@pytest.mark.parametrize("normalizes", [0, 1])
@pytest.mark.parametrize("activation", ["relu", "gelu", "silu", "identity"])
def test_plain_activations(activation, normalizes):
    attributes = {"activation_type": activation, "normalize_routing_weights": normalizes, "k": 3}
    check_ms("MoE", [*tokens(), *constants(layers())], free_dims=True, **attributes)


@pytest.mark.parametrize("count", [1, 700])
def test_swiglu_on_threads(count):
    x, logits = tokens(count)
    inputs = [x[None], logits, *constants(layers(fused=True))]
    check(*node_model("MoE", inputs, **MS, **GPT_OSS), threads=2)


def test_no_tokens():
    (y,) = run_node("MoE", [*tokens(0), *constants(layers())], free_dims=True, **MS)
    assert y.shape == (0, HIDDEN)


def test_weights_given_at_run_time_in_half_floats():
    inputs = [x.astype(np.float16) for x in (*tokens(), *layers(fused=True))]
    check_ms("MoE", inputs, rtol=1e-2, atol=1e-2, **SWIGLU)


def test_a_tie_goes_to_the_later_expert():
    x, logits = tokens()
    check_ms("MoE", [x, logits.round(), *constants(layers())], k=2)


def test_older_files_swap_the_names_of_the_dims():
    first, bias, second, _ = layers()
    misnamed = [first.reshape(-1, HIDDEN, INNER), bias, second.reshape(-1, INNER, HIDDEN)]
    check_ms("MoE", [*tokens(), *constants(misnamed)], k=2)


def test_an_expert_that_nobody_chooses_is_not_read():
    (x, logits), weights = tokens(), layers()
    logits[:, 3] = -9
    expected = run_node("MoE", [x, logits, *constants(weights)], k=2, **MS)
    weights[0][3] = weights[2][3] = np.nan
    assert np.isfinite(expected).all()
    check_ms("MoE", [x, logits, *constants(weights)], expected, k=2, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("activation", "fusion", "formula"),
    [
        ("swiglu", 2, silu),
        ("swiglu", 0, silu),
        ("silu", 0, silu),
        ("relu2", 0, lambda x: np.maximum(x, 0) ** 2),
        ("geglu", 2, lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))),
    ],
)
def test_gates_apart_or_in_halves(activation, fusion, formula):
    x, logits = tokens()
    gates, values, down = layers()[:2], layer(INNER, HIDDEN, 4), layers()[2:]
    inner = formula(every_expert(x, *gates)) * every_expert(x, *values)
    joined = [np.concatenate(pair, 1) for pair in zip(gates, values, strict=True)]
    weights = [*joined, *down] if fusion else [*gates, *down, *values]
    expected = mixed(softmax(logits) * best_two(logits), inner, *down)
    attributes = {"activation_type": activation, "swiglu_fusion": fusion, "k": 2}
    check_ms("MoE", [x, logits, *constants(weights)], expected, **attributes)


def test_sparse_mixer():
    """Phi-MoE's rule. Scores within 2% of a chosen one share its weight."""
    logits = np.float32([[1, 3, 2, 0, -1], [2.99, 3, 1, 2.98, 0]])
    shares = np.zeros_like(logits)
    shares[0, [1, 2]] = 1
    shares[1, 1] = softmax(logits[1, [1, 0, 3]])[0]
    shares[1, 0] = softmax(logits[1, [0, 3]])[0]
    x, weights = tokens(2)[0], layers()
    expected = mixed(shares, np.maximum(every_expert(x, *weights[:2]), 0), *weights[2:])
    check_ms("MoE", [x, logits, *constants(weights)], expected, k=2, use_sparse_mixer=1)


def packed(levels, bits):
    if bits == 8:
        return levels
    levels = np.pad(levels, [(0, 0)] * (levels.ndim - 1) + [(0, levels.shape[-1] % 2)])
    return levels[..., ::2] | levels[..., 1::2] << 4


def quantized_layer(outputs, inputs, bits, block_size, has_zero_points):
    """Its weights, scales and bias, its zero points, and the floats that those stand for."""
    rng = np.random.default_rng(outputs)
    blocks = (EXPERTS, outputs, inputs // block_size) if block_size else (EXPERTS, outputs)
    levels = rng.integers(0, 2**bits, (EXPERTS, outputs, inputs), np.uint8)
    scales = random(*blocks) / 2**bits
    zeros = rng.integers(0, 2**bits, blocks, np.uint8)
    if not has_zero_points:
        zeros[...] = 2 ** (bits - 1)

    def spread(x):
        return x.reshape(EXPERTS, outputs, -1).repeat(block_size or inputs, -1).astype(np.float32)

    parts = [packed(levels, bits), scales, random(EXPERTS, outputs)]
    zero_points = packed(zeros, bits) if has_zero_points else None
    return parts, zero_points, (levels - spread(zeros)) * spread(scales)


def quantized_experts(hidden, inner, *form):
    """The inputs of a QMoE from its weights on, and those of the same MoE."""
    up, down = quantized_layer(2 * inner, hidden, *form), quantized_layer(hidden, inner, *form)
    inputs = [*up[0], *down[0], None, None, None, up[1], down[1], None]
    return constants(inputs), constants([up[2], up[0][2], down[2], down[0][2]])


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("hidden", "inner", "block_size"), [(96, 32, 32), (22, 18, 0)])
@pytest.mark.parametrize("bits", [4, 8])
def test_quantized_experts(bits, hidden, inner, block_size, has_zero_points):
    weights, floats = quantized_experts(hidden, inner, bits, block_size, has_zero_points)
    form = {"expert_weight_bits": bits, **({"block_size": block_size} if block_size else {})}
    inputs = tokens(9, hidden)
    expected = check_ms("MoE", [*inputs, *floats], **GPT_OSS)
    check_ms("QMoE", [*inputs, *weights], expected, **form, **GPT_OSS)
    # ONNX Runtime may round the rows to 8 bits.
    check_ms("QMoE", [*inputs, *weights], atol=0.05 * np.abs(expected).max(), **form, **GPT_OSS)


@pytest.mark.parametrize("normalizes", [0, 1])
def test_shares_given_apart_from_the_choice(normalizes):
    weights, _ = quantized_experts(32, 32, 4, 32, False)
    inputs = [*tokens(4, 32), *weights, np.abs(random(4, EXPERTS, seed=5))]
    check_ms("QMoE", inputs, block_size=32, **{**SWIGLU, "normalize_routing_weights": normalizes})


def test_quantising_keeps_shares_that_are_not_normalised():
    """ONNX Runtime's QMoE for the CPU always normalises them, unlike its MoE."""
    weights, floats = quantized_experts(32, 32, 4, 32, False)
    attributes = {**SWIGLU, "normalize_routing_weights": 0}
    expected = check_ms("MoE", [*tokens(4, 32), *floats], **attributes)
    check_ms("QMoE", [*tokens(4, 32), *weights], expected, block_size=32, **attributes)


def test_weights_are_packed_when_compiling_and_stay_small(tmp_path):
    weights, _ = quantized_experts(256, 256, 4, 64, False)
    model, _ = node_model("QMoE", [*tokens(3, 256), *weights], block_size=64, **MS, **SWIGLU)
    text = compiled_text(model)
    assert text.count("GroupedLinear(") == 3
    assert "Transpose(" not in text
    openatc.compile(model, tmp_path / "experts.om")
    assert (tmp_path / "experts.om").stat().st_size < 1.1 * model.ByteSize()


@pytest.mark.parametrize("count", [1, 40])
@pytest.mark.parametrize("op", ["MoE", "QMoE"])
def test_half_floats_stay_halves(op, count):
    weights = quantized_experts(64, 64, 4, 32, False)[op == "MoE"]
    weights = [x and Const(x.value.astype(np.float16).astype(x.value.dtype)) for x in weights]
    attributes = {**SWIGLU, **MS, **({"block_size": 32} if op == "QMoE" else {})}
    model, feeds = node_model(op, [*tokens(count, 64), *weights], **attributes)
    assert compiled_text(model).count("const f16[") == 3
    check(model, feeds, atol=1e-4)


@pytest.mark.parametrize(("hidden", "inner", "block_size"), [(96, 32, 32), (22, 18, 0)])
def test_accuracy_level_4_allows_integer_arithmetic(hidden, inner, block_size):
    weights, floats = quantized_experts(hidden, inner, 4, block_size, True)
    (exact,) = check_ms("MoE", [*tokens(9, hidden), *floats], **SWIGLU)
    form = {"accuracy_level": 4, "block_size": block_size}
    (y,) = run_node("QMoE", [*tokens(9, hidden), *weights], **form, **MS, **SWIGLU)
    assert 1e-4 < np.abs(y - exact).max() / np.abs(exact).max() < 0.03


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"k": 6}, "there are 5 experts"),
        ({"swiglu_fusion": 0}, "without fc3"),
        ({"expert_weight_bits": 2}, "2 bits"),
        ({"quant_type": "fp4"}, "quant_type"),
        ({"weights_prepacked": 1}, "export the model for the CPU"),
        ({"block_size": 16}, "fc1_scales has shape"),
        ({"swiglu_limit_after_activation": 1}, "swiglu_limit_after_activation"),
        ({"drops_tokens": 1}, "drops_tokens"),
    ],
)
def test_refusals(attributes, message):
    weights, _ = quantized_experts(32, 32, 4, 32, False)
    attributes = {**SWIGLU, "block_size": 32, **attributes}
    with pytest.raises(openatc.Error, match=message):
        run_node("QMoE", [*tokens(3, 32), *weights], **MS, **attributes)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("transposed", [0, 1])
def test_grouped_matmul(transposed, dtype):
    x, weights, bias = (a.astype(dtype) for a in (random(3, HIDDEN), *layer(INNER, HIDDEN, 2)))
    groups = np.int32([[4, 4], [0, 4], [2, 1]])
    expected = np.take_along_axis(every_expert(x, weights, bias), groups[..., None], 1)
    inputs = [x, weights if transposed else weights.swapaxes(1, 2).copy(), groups, bias]
    check_node("GroupedMatMul", inputs, [expected], opset=29, transB=transposed, free_dims=True)


@pytest.mark.parametrize("group", [-1, EXPERTS])
def test_a_group_that_is_not_there(group):
    inputs = [random(1, 4), Const(random(EXPERTS, 4, 3)), np.int64([[group]])]
    with pytest.raises(openatc.InvalidError, match=f"chooses group {group}"):
        run(*node_model("GroupedMatMul", inputs, opset=29))
