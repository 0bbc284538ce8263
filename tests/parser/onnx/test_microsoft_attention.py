"""The attention operators of com.microsoft, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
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


GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}


def grouped(new, room, lengths, is_packed=False):
    """The first seven inputs, for `new` tokens that end sequences of these lengths."""
    batch = len(lengths)
    qkv = [random(batch, new, width, seed=seed) for seed, width in enumerate([128, 64, 64])]
    if is_packed:
        qkv = [np.concatenate(qkv, axis=-1), None, None]
    past = [None if room is None else random(batch, 2, room, 32, seed=seed) for seed in range(2)]
    return [*qkv, *past, np.int32(lengths) - 1, np.int32(max(lengths))]


def check_grouped(inputs, **options):
    """The rows of padding tokens, and of the cache past a sequence's end, are unspecified."""
    actual = run_ms("GroupQueryAttention", inputs, **GROUPS, **options)
    expected = oracle("GroupQueryAttention", inputs, **GROUPS, **options)
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.isfinite(ours).all()
        for row, last in enumerate(inputs[5]):
            assert_close(ours[row, ..., : last + 1, :], theirs[row, ..., : last + 1, :])


STEPS = {
    "prompt": (5, None, [5, 5]),
    "padded prompt": (5, 0, [5, 1]),
    "prompt into a buffer": (5, 9, [5, 3]),
    "token": (1, 6, [7, 7]),
    "ragged token into a buffer": (1, 9, [7, 3]),
    "second chunk": (3, 4, [7]),
}
CACHES = [random(12, 8), random(12, 8, seed=1)]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"local_window_size": 3, "free_dims": True},
        {"softcap": 1.5, "scale": 0.3, "smooth_softmax": 1},
    ],
)
def test_group_query(step, options):
    check_grouped(grouped(*STEPS[step]), **options)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("interleaved", [0, 1])
def test_group_query_packed_and_rotary(step, interleaved):
    inputs = [*grouped(*STEPS[step], is_packed=True), *CACHES]
    check_grouped(inputs, do_rotary=1, rotary_interleaved=interleaved, free_dims=True)


@pytest.mark.parametrize("step", ["prompt", "ragged token into a buffer", "second chunk"])
def test_group_query_positions_bias_and_sinks(step):
    new, _, lengths = STEPS[step]
    positions = (np.arange(len(lengths) * new).reshape(-1, new) * 5 + 2) % 12
    bias = random(1, 4, new, max(lengths))
    inputs = [*grouped(*STEPS[step]), *CACHES, positions, bias, random(4)]
    check_grouped(inputs, do_rotary=1, softcap=2.0)


def test_group_query_without_causality():
    check_grouped(grouped(*STEPS["padded prompt"]), causal=0)


def test_group_query_ignores_what_an_unused_cache_row_holds():
    inputs = grouped(1, 9, [7, 3])
    expected = oracle("GroupQueryAttention", inputs, **GROUPS)[0]
    for past in inputs[3:5]:
        past[1, :, 2:] = np.nan
    assert_close(run_ms("GroupQueryAttention", inputs, **GROUPS)[0], expected)


@pytest.mark.parametrize(("last", "total"), [(-1, 7), (7, 7), (8, 9), (2**31 - 1, 7)])
def test_group_query_length_outside_the_cache(last, total):
    inputs = [*grouped(1, 6, [7])[:5], np.int32([last]), np.int32(total)]
    with pytest.raises(openatc.InvalidError, match="does not fit"):
        run_ms("GroupQueryAttention", inputs, **GROUPS)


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


@pytest.mark.parametrize(
    ("op", "inputs", "options", "name"),
    [
        ("Attention", projected(), {"past_present_share_buffer": 1}, "past_present_share_buffer"),
        ("Attention", [*projected(), flags(2, 1, 5, 5)], {}, "a mask of shape"),
        ("Attention", projected(), {"novelty": 1}, "novelty"),
        ("MultiHeadAttention", separate(), {"outputs": 4}, "the output qk"),
        ("MultiHeadAttention", [*separate(), *[None] * 5, flags(2, 1, 5)], {}, "cache_indirection"),
        ("GroupQueryAttention", grouped(1, 6, [7]), {"k_quant_type": "PER_TENSOR"}, "k_quant_type"),
        (
            "GroupQueryAttention",
            [*grouped(1, 6, [7]), *[None] * 7, random(32)],
            {},
            "q_norm_weight",
        ),
        ("RotaryEmbedding", [random(1, 1, 32), np.int64([0]), *CACHES], {"scale": 2.0}, "scale"),
    ],
)
def test_unsupported_options_are_named(op, inputs, options, name):
    with pytest.raises(openatc.UnsupportedError, match=name):
        run_ms(op, inputs, num_heads=2, **options)
