"""Attention, MultiHeadAttention and the rotations of com.microsoft, against ONNX Runtime."""

from functools import partial

import numpy as np
import onnx
import pytest

import openatc
from onnx_helpers import (
    Const,
    check,
    check_node,
    node_model,
    random,
    run_node,
    run_onnxruntime,
)

DOMAIN = "com.microsoft"
check_ms = partial(check_node, domain=DOMAIN)
run_ms = partial(run_node, domain=DOMAIN)
fixed_and_free = pytest.mark.parametrize("free_dims", [False, True])


def oracle(op, inputs, **options):
    return run_onnxruntime(*node_model(op, inputs, domain=DOMAIN, **options))


def flags(*shape):
    mask = (random(*shape) > -0.5).astype(np.int32)
    mask[..., 0] = 1
    return mask


def projected(width=48):
    return [random(2, 5, 12), Const(random(12, width) * 0.3), Const(random(width))]


@fixed_and_free
@pytest.mark.parametrize("unidirectional", [0, 1])
@pytest.mark.parametrize(
    "mask", [None, np.int32([5, 2]), np.int32([5, 4, 0, 2]), flags(2, 5), flags(2, 5, 5)]
)
def test_attention_masks(mask, unidirectional, free_dims):
    # A filter this mild also shows the scores that it lowers.
    options = {"num_heads": 2, "unidirectional": unidirectional, "mask_filter_value": -3.0}
    check_ms("Attention", [*projected(), mask], free_dims=free_dims, **options)


@fixed_and_free
def test_attention_with_a_past(free_dims):
    inputs = [*projected(), flags(2, 8), random(2, 2, 2, 3, 8)]
    check_ms("Attention", inputs, outputs=2, num_heads=2, unidirectional=1, free_dims=free_dims)


def test_attention_with_hidden_sizes_and_a_bias():
    inputs = [*projected(42), flags(2, 5), None, random(1, 2, 5, 5)]
    check_ms("Attention", inputs, num_heads=2, qkv_hidden_sizes=[16, 16, 10], scale=0.4)


@pytest.mark.parametrize("turned", [0, 32])
def test_rotary_attention_is_rotation_then_multi_head_attention(turned):
    """ONNX Runtime has do_rotary only on GPUs, but has its parts on the CPU."""
    x, weights, bias = random(2, 5, 12), random(12, 3 * 128) * 0.2, random(3 * 128)
    past = random(2, 2, 2, 3, 64)
    pairs = (turned or 64) // 2
    angles = np.outer(np.arange(8), 10000.0 ** (-np.arange(pairs) / pairs))
    caches = [np.float32(np.cos(angles)), np.float32(np.sin(angles))]
    options = {"num_heads": 2, "rotary_embedding_dim": turned}
    q, k, v = np.split(x @ weights + bias, 3, axis=-1)
    q, k = (oracle("RotaryEmbedding", [y, np.int64([3]), *caches], **options)[0] for y in (q, k))
    y, *present = oracle(
        "MultiHeadAttention", [q, k, v, None, None, None, *past], outputs=3, num_heads=2
    )
    inputs = [x, weights, bias, None, past]
    expected = [y, np.stack(present)]
    check_ms("Attention", inputs, expected, outputs=2, do_rotary=1, free_dims=True, **options)


def separate(queries=3, keys=5):
    return [random(2, queries, 16), random(2, keys, 16, seed=1), random(2, keys, 10), random(42)]


@fixed_and_free
@pytest.mark.parametrize("mask", [None, np.int32([5, 2]), flags(2, 5), flags(2, 3, 5)])
def test_multi_head_masks(mask, free_dims):
    inputs = [*separate(), mask, random(2, 1, 3, 5)]
    check_ms("MultiHeadAttention", inputs, num_heads=2, free_dims=free_dims)


@pytest.mark.parametrize("queries", [1, 3])
def test_multi_head_causal_cross_attention(queries):
    check_ms("MultiHeadAttention", separate(queries), num_heads=2, unidirectional=1, free_dims=True)


@pytest.mark.parametrize("mask", [flags(2, 5), flags(2, 3, 5)])
def test_multi_head_causal_cross_attention_with_a_mask(mask):
    inputs = [*separate(), mask]
    check_ms("MultiHeadAttention", inputs, num_heads=2, unidirectional=1, free_dims=True)


@pytest.mark.parametrize("keys", [3, 5])
@pytest.mark.parametrize("unidirectional", [0, 1])
def test_multi_head_gives_its_scores(keys, unidirectional):
    inputs = [*separate(3, keys), flags(2, keys), random(1, 2, 3, keys)]
    options = {"num_heads": 2, "unidirectional": unidirectional, "domain": DOMAIN}
    model, feeds = node_model("MultiHeadAttention", inputs, outputs=["y", "", "", "qk"], **options)
    model.graph.output[-1].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    check(model, feeds)


@pytest.mark.parametrize("length", [1, 3])
def test_multi_head_with_a_past(length):
    new = [random(2, length, 16, seed=seed) for seed in range(3)]
    past = [random(2, 2, 4, 8, seed=seed) for seed in range(2)]
    inputs = [*new, random(48), flags(2, 4 + length), None, *past]
    check_ms("MultiHeadAttention", inputs, outputs=3, num_heads=2, unidirectional=1, free_dims=True)


def test_multi_head_with_cached_cross_keys():
    inputs = [random(2, 3, 16), random(2, 2, 5, 8), random(2, 2, 5, 8, seed=1), random(48)]
    check_ms("MultiHeadAttention", inputs, num_heads=2)


def test_multi_head_packed_inputs_equal_separate_ones():
    packed = random(2, 5, 2, 3, 8)
    q, k, v = (packed[:, :, :, part].reshape(2, 5, 16) for part in range(3))
    expected = oracle("MultiHeadAttention", [q, k, v], num_heads=2)
    check_ms("MultiHeadAttention", [packed], expected, num_heads=2)
    check_ms("MultiHeadAttention", [q, packed[:, :, :, 1:]], expected, num_heads=2)


CACHES = [random(12, 8), random(12, 8, seed=1)]


@fixed_and_free
@pytest.mark.parametrize("positions", [[2], [[0, 3, 11], [7, 1, 1]]])
@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((2, 3, 48), {}),
        ((2, 4, 3, 16), {"interleaved": 1}),
        ((2, 3, 48), {"num_heads": 2, "rotary_embedding_dim": 16}),
    ],
)
def test_rotary_embedding(shape, options, positions, free_dims):
    inputs = [random(*shape), np.int64(positions), *CACHES]
    check_ms("RotaryEmbedding", inputs, free_dims=free_dims, **options)


@fixed_and_free
@pytest.mark.parametrize("layout", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 48), (2, 3, 3, 16)])
def test_rotation_by_three_positions(shape, layout, free_dims):
    positions = np.arange(18).reshape(3, 2, 3) * 5 % 12
    options = {"mrope_section": [4, 3, 1], "mrope_layout": layout, "num_heads": 3}
    check_ms(
        "MRotaryEmbedding", [random(*shape), positions, *CACHES], free_dims=free_dims, **options
    )


@pytest.mark.parametrize(
    ("op", "inputs", "options", "name"),
    [
        ("Attention", projected(), {"past_present_share_buffer": 1}, "past_present_share_buffer"),
        ("Attention", [*projected(), flags(2, 1, 5, 5)], {}, "a mask of shape"),
        ("Attention", projected(), {"novelty": 1}, "novelty"),
        ("MultiHeadAttention", [*separate(), *[None] * 5, flags(2, 1, 5)], {}, "cache_indirection"),
        ("RotaryEmbedding", [random(1, 1, 32), np.int64([0]), *CACHES], {"scale": 2.0}, "scale"),
    ],
)
def test_unsupported_options_are_named(op, inputs, options, name):
    with pytest.raises(openatc.UnsupportedError, match=name):
        run_ms(op, inputs, num_heads=2, **options)
