"""Models that arrive quantised: what reaches the narrow kernels, and what is done only once."""

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    check,
    compiled_text,
    node_model,
    parse,
    random,
    run,
    run_reference,
)

MICROSOFT = {"domain": "com.microsoft"}


def levels(*shape, dtype=np.int8):
    return np.random.default_rng(shape).integers(0, 8, shape).astype(dtype)


def scales(*shape, dtype=np.float32):
    return np.asarray(np.abs(random(*shape)) / 10 + 0.01, dtype)


@pytest.mark.parametrize("dtype", [np.uint8, ml_dtypes.int4])
@pytest.mark.parametrize(
    ("attributes", "shape", "stays_narrow"),
    [
        ("axis=0", (), True),
        ("axis=1", (20,), True),
        ("axis=-2", (30,), True),
        ("axis=1, block_size=8", (30, 3), True),
        ("axis=0, block_size=8", (4, 20), False),
    ],
)
def test_only_the_picked_rows_of_a_table_are_dequantised(attributes, shape, stays_narrow, dtype):
    weights = {"w": levels(30, 20, dtype=dtype), "s": scales(*shape)}
    weights["z"] = levels(*shape, dtype=dtype)
    model = parse(
        f"""g (int64[n,m] ids) => (float[n,m,20] y) {{
          table = DequantizeLinear<{attributes}>(w, s, z)
          y = Gather(table, ids)
        }}""",
        initializers=weights,
    )
    text = compiled_text(model)
    assert ("f32[30,20]" not in text) == stays_narrow == ("DequantizeLinear" in text)
    for ids in ([[29, 0, 7], [-1, 7, -30]], [[4]]):
        check(model, {"ids": np.int64(ids)}, run_reference, rtol=0, atol=0)
    assert run(model, {"ids": np.zeros((2, 0), np.int64)})[0].shape == (2, 0, 20)


@pytest.mark.parametrize(
    ("dtype", "columns", "axis"), [(np.int8, 200, 0), (np.int16, 200, 1), (np.int8, 1, 0)]
)
def test_weights_without_a_narrow_kernel_are_dequantised_once(dtype, columns, axis):
    model = parse(
        f"""g (float[n,200] x) => (float[n,{columns}] y) {{
          wf = DequantizeLinear<axis={axis}>(w, s)
          y = MatMul(x, wf)
        }}""",
        initializers={"w": levels(200, columns, dtype=dtype), "s": scales(200)},
    )
    text = compiled_text(model)
    assert "DequantizeLinear" not in text and ("panels16" in text or columns == 1)
    check(model, {"x": random(3, 200)}, run_reference, atol=1e-4)


def test_float16_with_blocks_of_int4():
    w, s = levels(32, 24, dtype=ml_dtypes.int4), scales(2, 24, dtype=np.float16)
    model = parse(
        """g (float16[n,32] x) => (float16[n,24] y) {
          wf = DequantizeLinear<axis=0, block_size=16>(w, s)
          y = MatMul(x, wf)
        }""",
        initializers={"w": w, "s": s},
    )
    assert "= BlockLinear(" in compiled_text(model)
    x = random(3, 32, dtype=np.float16)
    exact = w.astype(np.float64) * np.repeat(s, 16, axis=0)
    check(model, {"x": x}, [(x @ exact).astype(np.float16)], rtol=2**-10)
    rounded = exact.astype(np.float16).astype(np.float64)
    check(model, {"x": x}, [(x @ rounded).astype(np.float16)], rtol=2**-10, strict_math=True)


def test_float16_qdq_layers_run_in_integers():
    weights = {"w": levels(8, 4, 3, 3) - 4, "v": levels(72, 10) - 4, "z": np.uint8(100)}
    weights |= {"s": np.float16(1 / 16), "t": np.float16(1 / 4)}
    model = parse(
        """g (float16[n,4,5,5] x) => (float16[n,10] y) {
          q = QuantizeLinear(x, s, z)
          d = DequantizeLinear(q, s, z)
          wf = DequantizeLinear(w, t)
          c = Conv(d, wf)
          cq = QuantizeLinear(c, t, z)
          cd = DequantizeLinear(cq, t, z)
          flat = Flatten(cd)
          vf = DequantizeLinear(v, s)
          y = MatMul(flat, vf)
        }""",
        initializers=weights,
    )
    text = compiled_text(model)
    assert "= PackedIntConv(" in text and "= IntLinear(" in text
    # With scales that are powers of two, every value here is exact in float16.
    check(model, {"x": random(2, 4, 5, 5, dtype=np.float16)}, run_reference, rtol=2**-10)


def test_operators_that_look_at_halves_see_them_rounded():
    model = parse(
        """g (float16[3] x) =>
            (bool[3] same, float16[n] distinct, int64[1,m] places, int16[3] bits) {
          sum = Add(x, one)
          same = Equal(sum, one)
          distinct = Unique(sum)
          square = Mul(x, x)
          places = NonZero(square)
          bits = BitCast<to=5>(sum)
        }""",
        opset=26,
        initializers={"one": np.float16(1)},
    )
    x = np.float16([1e-4, 5e-5, 1])
    total = x + np.float16(1)
    expected = [total == 1, np.unique(total), np.array(np.nonzero(x * x)), total.view(np.int16)]
    check(model, {"x": x}, expected, rtol=0, atol=0)


def nbits_model(group_of_row=None, **attributes):
    packed = np.random.default_rng(0).integers(0, 256, (12, 2, 8), np.uint8)
    inputs = [random(2, 32), Const(packed), Const(scales(12, 2))]
    if group_of_row is not None:
        inputs += [None, Const(group_of_row)]
    return node_model("MatMulNBits", inputs, K=32, N=12, block_size=16, **attributes, **MICROSOFT)


def test_matmul_nbits_with_rows_in_any_group():
    groups = np.int32([0, 1, 1, 0] * 8)
    model, feeds = nbits_model(groups)
    packed = np.random.default_rng(0).integers(0, 256, (12, 16), np.uint8)
    unpacked = np.stack([packed & 15, packed >> 4], axis=-1).reshape(12, 32)
    weights = (unpacked.astype(np.float32) - 8) * scales(12, 2)[:, groups]
    check(model, feeds, [feeds["x0"] @ weights.T])


def test_matmul_nbits_refuses_a_layout_of_another_runtime():
    with pytest.raises(openatc.Error, match="weight_prepacked=0"):
        run(*nbits_model(weight_prepacked=1))


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize(
    ("dtype", "bits"), [(ml_dtypes.int4, 4), (ml_dtypes.uint4, 4), (np.uint8, 4), (np.uint8, 8)]
)
def test_gather_block_quantized(dtype, bits, has_zero_points):
    def stored(columns):
        if dtype != np.uint8:
            return Const(levels(30, columns, dtype=dtype))
        return Const(levels(30, -(-columns * bits // 8), dtype=dtype) * 35)

    inputs = [stored(48), np.int64([[29, 0], [-2, 5]]), Const(scales(30, 3))]
    inputs += [stored(3)] * has_zero_points
    model, feeds = node_model("GatherBlockQuantized", inputs, bits=bits, block_size=16, **MICROSOFT)
    assert "f32[30,48]" not in compiled_text(model)
    check(model, feeds)


def test_a_loop_reads_quantised_weights_from_outside():
    model = parse(
        """g (float[n,40] x) => (float[n,40] y) {
          wf = DequantizeLinear(w, s)
          y = Loop(steps, , x) <
            body = b (int64 i, bool go, float[n,40] v) => (bool on, float[n,40] u) {
            on = Identity(go)
            u = MatMul(v, wf)
          }>
        }""",
        initializers={"w": levels(40, 40) - 4, "s": scales(40), "steps": np.int64(3)},
    )
    assert "= BlockLinear(" in compiled_text(model)
    check(model, {"x": random(2, 40)}, atol=1e-4)


def test_qlinear_where():
    x, y = levels(4, 5, dtype=np.uint8) * 30, levels(5, dtype=np.uint8) * 9
    inputs = [random(4, 5) > 0]
    for part in ([x, 0.031, 100], [y, 0.11, 3], [0.053, 70]):
        inputs += [*part[:-2], Const(np.float32(part[-2])), Const(np.uint8(part[-1]))]
    check(*node_model("QLinearWhere", inputs, **MICROSOFT))


def test_every_operator_of_onnxruntime_has_a_text_and_a_signature():
    from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

    schemas = {s.name: s for s in get_all_operator_schema() if s.domain == "com.microsoft"}
    names = [name for name in dir(openatc.ops.microsoft) if name in schemas]
    assert {"QGemm", "MatMulNBits", "QLinearAdd"} <= set(names)
    for name in names:
        text = getattr(openatc.ops.microsoft, name).__doc__
        assert text.split("\n")[0].endswith("."), name
        assert f"  {schemas[name].inputs[0].name} " in text, name
