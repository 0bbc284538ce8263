"""The layers that ONNX Runtime's quantisers write, against ONNX Runtime."""

from functools import partial

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
    check,
    check_node,
    compiled_text,
    load,
    node_model,
    random,
    run,
    run_node,
    run_onnxruntime,
)

MS = {"domain": "com.microsoft"}
check_ms = partial(check_node, **MS, free_dims=True)


def levels(*shape, dtype=np.uint8, seed=0):
    """Signed ones are of 7 bits, since ONNX Runtime's sums saturate on a CPU without VNNI."""
    low, high = (0, 256) if dtype == np.uint8 else (-63, 64)
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def scaling(shape, dtype, size=0.004):
    """A scale and a zero point. ONNX Runtime wants those of signed columns to be 0."""
    middle = 120 if dtype == np.uint8 else 0
    return [(np.abs(random(*shape)) + 1) * np.float32(size / 2), np.full(shape, middle, dtype)]


def lstm_inputs(directions, batch, dtype=np.int8, by_column=False, size=19, features=7):
    per = (directions, 4 * size) if by_column else (directions,)
    return [
        random(5, batch, features),
        Const(levels(directions, features, 4 * size, dtype=dtype)),
        Const(levels(directions, size, 4 * size, dtype=dtype, seed=1)),
        Const(random(directions, 8 * size)),
        None,
        random(directions, batch, size, seed=1) * 0.5,
        random(directions, batch, size, seed=2),
        Const(random(directions, 3 * size)),
        *map(Const, scaling(per, dtype) + scaling(per, dtype, 0.002)),
    ]


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
def test_lstm_of_one_sequence_rounds_as_onnx_runtime(direction, dtype, by_column):
    inputs = lstm_inputs(1 + (direction == "bidirectional"), 1, dtype, by_column)
    check_ms("DynamicQuantizeLSTM", inputs, outputs=3, hidden_size=19, direction=direction)


def test_lstm_of_a_batch_on_any_threads():
    inputs = lstm_inputs(2, 9, size=40)
    inputs[4] = np.int32([5, 0, 3, 5, 1, 2, 4, 5, 5])
    attributes = {"hidden_size": 40, "direction": "bidirectional"}
    model, feeds = node_model("DynamicQuantizeLSTM", inputs, outputs=3, **MS, **attributes)
    # Each of our states has its own range, where ONNX Runtime's share one with their thread's.
    results = check(model, feeds, atol=0.02)
    for threads in (2, 4, 9):
        assert_close(run(model, feeds, threads=threads), results, 0, 0)


def test_lstm_takes_new_weights_at_run_time():
    inputs = [x.value if isinstance(x, Const) else x for x in lstm_inputs(1, 1)]
    model, feeds = node_model("DynamicQuantizeLSTM", inputs, hidden_size=19, **MS)
    loaded = load(model)
    for name in ("x1", "x10"):
        assert_close(loaded.run(feeds), run_onnxruntime(model, feeds))
        feeds[name] = -feeds[name]
    assert_close(loaded.run(feeds), run_onnxruntime(model, feeds))


def test_lstm_refuses_scales_that_do_not_fit():
    inputs = lstm_inputs(1, 1)
    inputs[10] = Const(random(1, 19))
    with pytest.raises(openatc.InvalidError, match="R_scale has shape"):
        run_node("DynamicQuantizeLSTM", inputs, **MS)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("has_segments", [False, True])
def test_embedding(has_segments, dtype):
    shapes = [(11, 20), (6, 20), (2, 20) if has_segments else None, (20,), (20,)]
    tables = [s and Const(levels(*s, dtype=dtype, seed=i)) for i, s in enumerate(shapes)]
    scales = [s and Const(np.float32(0.01 * (i + 1))) for i, s in enumerate(shapes)]
    zero_points = [s and Const(dtype(9 * i)) for i, s in enumerate(shapes)]
    ids, segments = np.int32([[3, 10, 0], [7, 7, 1]]), np.int32([[0, 1, 1], [0, 0, 1]])
    mask = np.int32([[1, 1, 1], [1, 0, 0]])
    inputs = [ids, segments if has_segments else None, *tables, mask, *scales, *zero_points]
    check_ms("QEmbedLayerNormalization", inputs, outputs=2)


def bnb4_model(rows, k, n, block_size, **attributes):
    x = random(2, rows, k if attributes.get("transB", 1) else n)
    weights = [levels((k * n + 1) // 2), np.abs(random(-(-k * n // block_size))) * 0.1]
    sizes = {"K": k, "N": n, "block_size": block_size}
    return node_model("MatMulBnb4", [x, *map(Const, weights)], **MS, **sizes, **attributes)


@pytest.mark.parametrize("quant_type", [0, 1])
@pytest.mark.parametrize(
    "sizes",
    [(9, 448, 70, 64), (1, 40, 5, 16), (3, 7, 5, 16)],
    ids=["whole blocks", "blocks across rows", "bytes across rows"],
)
def test_bitsandbytes_weights(sizes, quant_type):
    check(*bnb4_model(*sizes, quant_type=quant_type), threads=2)


def test_bitsandbytes_weights_backwards():
    """ONNX Runtime transposes them whatever transB says, so it only decodes them here."""
    forward, _ = bnb4_model(16, 32, 6, 32, quant_type=1)
    (weights,) = run_onnxruntime(forward, {"x0": np.eye(32, dtype=np.float32).reshape(2, 16, 32)})
    model, feeds = bnb4_model(3, 32, 6, 32, quant_type=1, transB=0)
    check(model, feeds, [feeds["x0"] @ weights.reshape(32, 6).T])


def test_bitsandbytes_weights_stay_narrow():
    text = compiled_text(bnb4_model(1, 128, 32, 64, quant_type=1)[0])
    assert "const u8[2,64,16]" in text
    assert "Transpose(" not in text


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(("bits", "width"), [(4, 96), (2, 64), (8, 40)])
def test_table_of_rank_3(bits, width, has_zero_points):
    blocks = -(-width // 32)
    zero_points = Const(levels(7, 2, -(-blocks * bits // 8))) if has_zero_points else None
    table, scales = Const(levels(7, 2, width * bits // 8)), Const(random(7, 2, blocks))
    inputs = [table, np.int64([[6, 0, -2]]), scales, zero_points]
    check_ms("GatherBlockQuantized", inputs, bits=bits, block_size=32, quantize_axis=2)


def test_table_of_rank_3_stays_narrow():
    inputs = [Const(levels(70, 2, 16)), np.int64([6]), Const(random(70, 2, 1))]
    model, _ = node_model("GatherBlockQuantized", inputs, **MS, block_size=32, quantize_axis=-1)
    assert "DequantizeLinear(" in compiled_text(model)


def test_table_of_small_floats_with_one_scale():
    table = random(5, 24).astype(ml_dtypes.float8_e4m3fn)
    inputs = [Const(table), np.int64([4, 1]), Const(np.float32([[0.5]]))]
    check_ms("GatherBlockQuantized", inputs, [table[[4, 1]].astype(np.float32) / 2], block_size=0)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("has_past", [False, True])
def test_attention(has_past, by_column, dtype):
    scale, zero_point = map(Const, scaling((48,) if by_column else (), dtype))
    mask = None if has_past else np.int32([5, 3])
    inputs = [levels(2, 5, 12), Const(levels(12, 48, dtype=dtype, seed=1)), Const(random(48))]
    inputs += [np.float32(0.01), scale, mask, np.uint8(99), zero_point]
    inputs += [random(2, 2, 2, 3, 8)] if has_past else []
    attributes = {"num_heads": 2, "unidirectional": int(has_past), "outputs": 1 + has_past}
    model, feeds = node_model("QAttention", inputs, **MS, **attributes)
    check(model, feeds)
    assert compiled_text(model).count("IntLinear(") == 1
