"""ONNX's Attention and RotaryEmbedding beyond its suite: free dims, empty inputs and errors."""

import numpy as np
import pytest

import openatc
from onnx_helpers import (
    assert_close,
    check_node,
    compiled_text,
    load,
    node_model,
    random,
    run_node,
    run_onnxruntime,
    run_reference,
)

KEEP = np.arange(3 * 7).reshape(3, 7) % 4 != 1


def heads(queries=3, keys=7, key_heads=2):
    return [random(2, 4, queries, 8), random(2, key_heads, keys, 8), random(2, key_heads, keys, 5)]


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize("mask", [None, KEEP, random(2, 1, 3, 7)])
@pytest.mark.parametrize("is_causal", [0, 1])
def test_masks_with_a_past(free_dims, mask, is_causal):
    inputs = [*heads(keys=3), mask, random(2, 2, 4, 8), random(2, 2, 4, 5)]
    check_node("Attention", inputs, opset=23, outputs=3, is_causal=is_causal, free_dims=free_dims)


def test_merged_heads_with_free_dims():
    inputs = [random(2, 3, 32), random(2, 7, 16), random(2, 7, 10)]
    options = {"q_num_heads": 4, "kv_num_heads": 2, "softcap": 1.5}
    check_node("Attention", inputs, opset=23, free_dims=True, **options)


def test_inputs_without_a_rank():
    inputs = [random(2, 2, 8, seed=seed) for seed in range(3)]
    model, feeds = node_model("Attention", inputs, opset=23, q_num_heads=2, kv_num_heads=2)
    for info in model.graph.input:
        info.type.tensor_type.ClearField("shape")
    loaded = load(model)
    assert_close(loaded.run(feeds), run_onnxruntime(model, feeds))
    with pytest.raises(openatc.InvalidError, match=r"\[2,2,2,4\]"):
        loaded.run({name: random(2, 2, 2, 4) for name in feeds})


@pytest.mark.parametrize("unranked", range(3))
def test_one_input_without_a_rank(unranked):
    model, feeds = node_model("Attention", heads(key_heads=4), opset=23)
    expected = run_onnxruntime(model, feeds)
    model.graph.input[unranked].type.tensor_type.ClearField("shape")
    assert_close(load(model).run(feeds), expected)


def test_short_mask_and_padded_keys():
    inputs = [*heads(), random(2, 1, 3, 5), None, None, np.int64([5, 2])]
    check_node("Attention", inputs, run_reference, opset=24, free_dims=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("lengths", [None, np.int64([7, 2])])
@pytest.mark.parametrize(("left", "right"), [(1, 0), (-1, 2), (0, -1), (2**62, 1)])
def test_windows(left, right, lengths, dtype):
    inputs = [*(x.astype(dtype) for x in heads()), KEEP[:, :6], None, None, lengths]
    options = {"left_window_size": left, "right_window_size": right, "free_dims": True}
    check_node("Attention", inputs, run_reference, opset=25, **options)


def test_nothing_has_a_row_for_each_query_and_key():
    inputs = [*heads(11, 13), random(13), None, None, np.int64([13, 2])]
    options = {"is_causal": 1, "softcap": 2.0, "left_window_size": 3}
    assert "11,13]" not in compiled_text(node_model("Attention", inputs, opset=25, **options)[0])


def test_a_query_that_sees_no_key_gives_zeros():
    (y,) = check_node("Attention", [*heads(), KEEP & [[True], [False], [True]]], opset=23)
    assert not y[:, :, 1].any()


def test_nan_is_not_hidden_by_a_mask():
    q, k, v = heads()
    q[0, 0, 0, 0] = np.nan
    (y,) = run_node("Attention", [q, k, v, KEEP], opset=23)
    assert np.isnan(y[0, 0, 0]).all()
    assert np.isnan(y).sum() == 5


def test_doubles_keep_their_precision():
    inputs = [x.astype(np.float64) for x in heads()]
    check_node("Attention", inputs, run_reference, opset=23, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize("free_dims", [False, True])
def test_no_queries(free_dims):
    inputs = [random(2, 0, 32), random(2, 7, 16), random(2, 7, 10)]
    options = {"q_num_heads": 4, "kv_num_heads": 2, "is_causal": 1, "free_dims": free_dims}
    check_node("Attention", inputs, [np.zeros((2, 0, 20), np.float32)], opset=23, **options)


@pytest.mark.parametrize(
    ("inputs", "attributes", "message"),
    [
        (heads(key_heads=3), {}, "4 query heads cannot share 3"),
        ([*heads(), random(3, 1, 3, 7)], {}, "does not broadcast"),
        ([*heads(), None, random(2, 2, 4, 8)], {}, "only one of past_key and past_value"),
        ([random(2, 3, 8)] * 3, {"q_num_heads": 3, "kv_num_heads": 3}, "split into 3 heads"),
        ([random(2, 3, 8)] * 3, {"q_num_heads": 0, "kv_num_heads": 1}, "q_num_heads is 0"),
        (heads(), {"qk_matmul_output_mode": 4}, "qk_matmul_output_mode 4"),
    ],
)
def test_invalid_attention(inputs, attributes, message):
    with pytest.raises(openatc.InvalidError, match=message):
        run_node("Attention", inputs, opset=23, **attributes)


@pytest.mark.parametrize("interleaved", [0, 1])
@pytest.mark.parametrize("shape", [(2, 3, 5, 24), (2, 5, 72)])
def test_partial_rotation_with_free_dims(interleaved, shape):
    positions = np.int64([[0, 3, 8, 1, 1], [7, 6, 5, 4, 2]])
    inputs = [random(*shape), random(9, 11), random(9, 11, seed=1), positions]
    options = {"interleaved": interleaved, "num_heads": 3, "rotary_embedding_dim": 22}
    check_node("RotaryEmbedding", inputs, opset=23, free_dims=True, **options)


@pytest.mark.parametrize(
    ("cache", "positions", "message"),
    [
        ((9, 4), [[0, 9]], "position 9 is outside .* longest position is 8"),
        ((9, 4), [[-1, 0]], "position -1 is outside"),
        ((9, 4), [[0]], "position_ids has shape"),
        ((9, 5), [[0, 1]], "turns 10 elements"),
    ],
)
def test_invalid_rotation(cache, positions, message):
    inputs = [random(1, 3, 2, 8), random(*cache), random(*cache), np.int64(positions)]
    with pytest.raises(openatc.InvalidError, match=message):
        run_node("RotaryEmbedding", inputs, opset=23, free_dims=True)
