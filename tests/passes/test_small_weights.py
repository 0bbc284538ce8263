"""An offline model's weights are no larger than its source's."""

import os

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import check, compiled_text, parse, random, run

WORDS, WIDTH = 1001, 512
IDS = {"ids": np.array([[0, 17, -1, 1000, 512]])}


def size_over_source(model, tmp_path):
    return os.path.getsize(openatc.compile(model, tmp_path / "model")) / model.ByteSize()


def tied(table, head=None):
    kind = "float16" if table.dtype == np.float16 else "float"
    return parse(
        f"""g (int64[b,s] ids) => ({kind}[b,s,{WIDTH}] rows, {kind}[b,s,{WORDS}] logits) {{
          rows = Gather(table, ids)
          turned = Transpose({"table" if head is None else "head"})
          logits = MatMul(rows, turned)
        }}""",
        initializers={"table": table} | ({} if head is None else {"head": head}),
    )


@pytest.mark.parametrize(
    ("trained", "exported", "most"),
    [
        (np.float32, np.float32, 1.1),
        (np.float16, np.float16, 1.1),
        (np.float16, np.float32, 0.55),
        (ml_dtypes.bfloat16, np.float32, 0.55),
    ],
)
@pytest.mark.parametrize("tokens", [5, 40])
def test_tied_floats(trained, exported, most, tokens, tmp_path):
    table = (random(WORDS, WIDTH) ** 3 / 8).astype(trained).astype(exported)
    ids = np.resize(IDS["ids"], (1, tokens))
    logits = (table[ids].astype(float) @ table.T.astype(float)).astype(exported)
    rtol = 1e-3 if exported == np.float16 else 1e-5
    check(tied(table), {"ids": ids}, [table[ids], logits], rtol=rtol)
    assert size_over_source(tied(table), tmp_path) < most


def test_a_table_that_differs_in_one_bit_is_kept():
    head = random(WORDS, WIDTH)
    table = head.copy()
    table[-1, -1] = np.nextafter(table[-1, -1], np.float32(9))
    assert "GatherColumns" in compiled_text(tied(head.copy(), head))
    np.testing.assert_array_equal(run(tied(table, head), IDS)[0], table[IDS["ids"]])


def test_one_weight_that_needs_its_bits_keeps_float32():
    table = random(WORDS, WIDTH).astype(np.float16).astype(np.float32)
    assert "HalfLinear" in compiled_text(tied(table))
    table[-1, -1] = 1 + 2**-20
    assert "HalfLinear" not in compiled_text(tied(table))


@pytest.mark.parametrize("trained", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("rows", [4, 18, 300])
def test_half_weights_in_pairs_keep_the_rule_for_results(trained, rows):
    weights = (random(WIDTH, WORDS) * np.exp2(np.arange(WORDS) % 9 - 12)).astype(trained)
    weights[:, 5] = 0
    weights = weights.astype(np.float32)
    model = parse(
        f"g (float[n,{WIDTH}] x) => (float[n,{WORDS}] y) {{ y = MatMul(x, weights) }}",
        initializers={"weights": weights},
    )
    # The last input holds two rows for each of two slices, and a size for each row of weights.
    pairing = f"f32[{2 * 2 * 1008 + WIDTH}]"
    assert pairing in compiled_text(model)
    assert pairing not in compiled_text(model, strict_math=True)
    x = random(rows, WIDTH)
    x[0], x[1], x[2, 7] = 0, np.arange(WIDTH) == 300, np.nan
    (y,) = run(model, {"x": x})
    np.testing.assert_array_equal(y[:3], [np.zeros(WORDS), weights[300], np.full(WORDS, np.nan)])
    error = np.abs(y[3:] - x[3:].astype(float) @ weights)
    assert np.all(error <= 1e-6 * (np.abs(x[3:]) @ np.abs(weights)))


def test_a_token_outside_a_tied_table_is_an_error():
    with pytest.raises(openatc.Error, match=str(WORDS)):
        run(tied(random(WORDS, WIDTH)), {"ids": np.array([[WORDS]])})


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("scale_type", [np.float32, np.float16])
def test_tied_levels(bits, has_zero_points, scale_type, tmp_path):
    generator = np.random.default_rng(0)
    blocks = WIDTH // 32
    weights = {
        "w": generator.integers(256, size=(WORDS, blocks, 4 * bits), dtype=np.uint8),
        "s": (random(WORDS, blocks) / 2**bits).astype(scale_type).astype(np.float32),
        "shape": np.array([WORDS, -1]),
    }
    if has_zero_points:
        weights["z"] = generator.integers(256, size=(WORDS, blocks * bits // 8), dtype=np.uint8)
    z = ", z" * has_zero_points
    sizes = f"bits={bits}, block_size=32"
    model = parse(
        f"""g (int64[b,s] ids) => (float[b,s,{WIDTH}] rows, float[b,s,{WORDS}] logits) {{
          table = Reshape(w, shape)
          rows = com.microsoft.GatherBlockQuantized<{sizes}>(table, ids, s{z})
          logits = com.microsoft.MatMulNBits<{sizes}, K={WIDTH}, N={WORDS}>(rows, w, s{z})
        }}""",
        initializers=weights,
    )
    check(model, IDS, atol=1e-4)
    assert "= Gather(" not in compiled_text(model)
    assert size_over_source(model, tmp_path) < 1.1
