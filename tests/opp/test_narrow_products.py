"""Products in 8-bit integers, with 4-bit weights, in bfloat16 and in float16."""

import os
import subprocess

import ml_dtypes
import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
    check,
    compiled_text,
    node_model,
    parse,
    random,
    run,
    run_onnxruntime,
    run_reference,
)

MICROSOFT = {"domain": "com.microsoft"}
BYTE_PAIRS = [(a, b) for a in (np.uint8, np.int8) for b in (np.uint8, np.int8)]


def levels(*shape, dtype=np.uint8, seed=0):
    limits = np.iinfo(dtype)
    generator = np.random.default_rng([seed, *shape])
    return np.asarray(generator.integers(limits.min, limits.max, shape, dtype, endpoint=True))


def scales(*shape, seed=0):
    return np.asarray(np.abs(random(*shape, seed=seed)) / 100 + 0.001, np.float32)


def real(values, scale, zero_point):
    return (values.astype(np.float64) - zero_point) * scale


def check_on(op, model, feeds, expected, tolerance=1e-5, **flags):
    """The model compiles to `op`, and its error is within `tolerance` of the largest output."""
    assert f"= {op}(" in compiled_text(model, **flags)
    expected = np.asarray(expected, np.float32)
    largest = np.abs(expected).max(initial=0)
    for threads in (1, 3):
        check(model, feeds, [expected], rtol=0, atol=tolerance * largest, threads=threads, **flags)


@pytest.mark.parametrize(("a_type", "b_type"), BYTE_PAIRS)
@pytest.mark.parametrize("per_column", [(), (70,)])
@pytest.mark.parametrize("depth", [37, 64])
def test_scaled_integer_product(a_type, b_type, per_column, depth):
    a, b = levels(2, 15, depth, dtype=a_type), levels(depth, 70, dtype=b_type)
    a_scale, a_zero = scales(), levels(dtype=a_type)
    b_scale, b_zero = scales(*per_column, seed=1), levels(*per_column, dtype=b_type, seed=1)
    bias = random(70)
    inputs = [a, Const(b), a_scale, Const(b_scale), a_zero, Const(b_zero), Const(bias)]
    model, feeds = node_model("MatMulIntegerToFloat", inputs, **MICROSOFT)
    expected = real(a, a_scale, a_zero) @ real(b, b_scale, b_zero) + bias
    check_on("IntLinear", model, feeds, expected)


def test_scaled_integer_product_with_levels_for_each_row():
    a, b, a_scale, a_zero = levels(5, 9), levels(9, 4), scales(5, 1), levels(5, 1)
    inputs = [a, Const(b), a_scale, Const(scales(4)), a_zero]
    model, feeds = node_model("MatMulIntegerToFloat", inputs, **MICROSOFT)
    check_on("MatMulInteger", model, feeds, real(a, a_scale, a_zero) @ real(b, scales(4), 0))


def test_dynamic_quantize_matmul():
    x, b = random(3, 7, 48), levels(48, 20, dtype=np.int8)
    model, feeds = node_model(
        "DynamicQuantizeMatMul", [x, Const(b), Const(scales(20))], **MICROSOFT
    )
    a, a_scale, a_zero = run_reference(*node_model("DynamicQuantizeLinear", [x], outputs=3))
    check_on("IntLinear", model, feeds, real(a, a_scale, a_zero) @ real(b, scales(20), 0))


def test_dynamically_quantised_layer_becomes_one_product():
    weights = {"w": levels(32, 600, dtype=np.int8), "ws": scales(), "b": random(600)}
    model = parse(
        """g (float[n,32] x, float[n,600] r) => (float[n,600] y) {
          q, s, z = DynamicQuantizeLinear(x)
          sums = MatMulInteger(q, w, z)
          f = Cast<to=1>(sums)
          both = Mul(s, ws)
          p = Mul(f, both)
          biased = Add(b, p)
          t = Add(biased, r)
          y = Relu(t)
        }""",
        initializers=weights,
    )
    feeds = {"x": random(9, 32), "r": random(9, 600)}
    check_on("IntLinear", model, feeds, run_reference(model, feeds)[0])
    assert not any(op in compiled_text(model) for op in ("= Add(", "= Mul(", "= Relu("))


@pytest.mark.parametrize("transposes", [(0, 0), (0, 1), (1, 1)])
def test_qgemm(transposes):
    a, b = levels(6, 33), levels(33, 18, dtype=np.int8)
    bias = levels(18, dtype=np.int16).astype(np.int32)
    inputs = [a.T if transposes[0] else a, Const(scales()), Const(np.uint8(100))]
    inputs += map(Const, [b.T if transposes[1] else b, scales(18), np.zeros(18, np.int8), bias])
    options = {"transA": transposes[0], "transB": transposes[1], "alpha": 0.5, **MICROSOFT}
    expected = 0.5 * (real(a, 1, 100) @ b + bias) * scales() * scales(18)
    check(*node_model("QGemm", inputs, **options), [expected.astype(np.float32)], atol=1e-4)

    inputs += [Const(np.float32(0.05)), Const(np.uint8(120))]
    quantised = np.clip(np.rint(expected / np.float32(0.05)) + 120, 0, 255).astype(np.uint8)
    check(*node_model("QGemm", inputs, **options), [quantised])


def test_qdq_gemm_reads_the_bytes_through_a_reshape():
    weights = {"w": levels(10, 24, dtype=np.int8), "ws": scales(10), "s": scales()}
    weights |= {"z": np.uint8(7), "b": levels(10, dtype=np.int16).astype(np.int32)}
    model = parse(
        """g (uint8[n,24,1,1] q) => (float[n,10] y) {
          x = DequantizeLinear(q, s, z)
          flat = Flatten(x)
          wf = DequantizeLinear<axis=0>(w, ws)
          bf = DequantizeLinear<axis=0>(b, ws)
          y = Gemm<transB=1>(flat, wf, bf)
        }""",
        initializers=weights,
    )
    feeds = {"q": levels(3, 24, 1, 1)}
    check_on("IntLinear", model, feeds, run_reference(model, feeds)[0])
    assert "DequantizeLinear" not in compiled_text(model)


@pytest.mark.parametrize("axis", [0, 1])
def test_quantised_weights_leave_a_float_input_alone(axis):
    weights = {"w": levels(21, 21, dtype=np.int8), "s": scales(21), "z": levels(21, dtype=np.int8)}
    model = parse(
        f"""g (float[n,21] x) => (float[n,21] y) {{
          wf = DequantizeLinear<axis={axis}>(w, s, z)
          y = MatMul(x, wf)
        }}""",
        initializers=weights,
    )
    feeds = {"x": random(4, 21)}
    check_on("BlockLinear" if axis == 1 else "Linear", model, feeds, run_reference(model, feeds)[0])


@pytest.mark.parametrize("block_size", [12, 16])
def test_blocks_of_onnx_int4(block_size):
    blocks = -(-40 // block_size)
    weights = {"w": (levels(40, 19, dtype=np.int8) >> 4).astype(ml_dtypes.int4)}
    weights["s"] = scales(blocks, 19)
    model = parse(
        f"""g (float[n,40] x) => (float[n,19] y) {{
          wf = DequantizeLinear<axis=0, block_size={block_size}>(w, s)
          y = MatMul(x, wf)
        }}""",
        initializers=weights,
    )
    x = random(2, 40)
    expected = x @ real(weights["w"], np.repeat(weights["s"], block_size, axis=0)[:40], 0)
    check_on("BlockLinear" if block_size == 16 else "Linear", model, {"x": x}, expected)


def nbits_model(rows, k, n, bits, block_size, zero_points=None, **options):
    blocks = -(-k // block_size)
    zero_points = {
        None: None,
        "packed": Const(levels(n, -(-blocks * bits // 8), seed=1)),
        "float": Const(random(n, blocks) + 7),
    }[zero_points]
    packed = levels(n, blocks, block_size * bits // 8)
    inputs = [random(rows, k), Const(packed), Const(scales(n, blocks)), zero_points, None]
    attributes = {"K": k, "N": n, "bits": bits, "block_size": block_size, **options}
    return node_model("MatMulNBits", [*inputs, Const(random(n))], **attributes, **MICROSOFT)


@pytest.mark.parametrize("rows", [0, 1, 2, 3, 20])
@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(
    ("k", "n", "block_size", "zero_points"),
    [(64, 16, 32, None), (75, 70, 16, "packed"), (900, 130, 256, "packed")],
)
def test_matmul_nbits(rows, bits, k, n, block_size, zero_points):
    model, feeds = nbits_model(rows, k, n, bits, block_size, zero_points)
    (expected,) = run_onnxruntime(model, feeds)
    check_on("BlockLinear", model, feeds, expected)
    assert f"bits={bits}" in compiled_text(model)

    def at_level(level):
        return nbits_model(rows, k, n, bits, block_size, zero_points, accuracy_level=level)[0]

    check_on("BlockLinear", at_level(3), feeds, expected)
    check_on("BlockLinear", at_level(4), feeds, expected, strict_math=True)
    # Level 4 asks for an input in bytes, with a scale for each block. Ours has 32 values at most.
    ((name, x),) = feeds.items()
    piece = min(block_size, 32)
    pieces = np.pad(x, [(0, 0), (0, -k % piece)]).reshape(rows, -(-k // piece), piece)
    step = np.abs(pieces).max(-1, keepdims=True) / 127
    rounded = (np.rint(pieces / step) * step).reshape(rows, k + -k % piece)[:, :k]
    (expected,) = run_onnxruntime(model, {name: np.ascontiguousarray(rounded)})
    check_on("BlockLinear", at_level(4), feeds, expected)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("accuracy_level", [0, 4])
def test_matmul_nbits_at_the_extremes(bits, accuracy_level):
    packed = Const(np.full((2, 1, 512 * bits // 8), 255, np.uint8))
    attributes = {"K": 512, "N": 2, "bits": bits, "block_size": 512, **MICROSOFT}
    attributes["accuracy_level"] = accuracy_level
    for value in (-1e30, 0, 1e-30, 3, np.nan):
        x = np.full((1, 512), value, np.float32)
        inputs = [x, packed, Const(np.ones((2, 1), np.float32))]
        expected = np.full((1, 2), value * 512 * (2 ** (bits - 1) - 1), np.float32)
        check(*node_model("MatMulNBits", inputs, **attributes), [expected], atol=0)


def test_matmul_nbits_with_float_zero_points():
    check(*nbits_model(3, 48, 10, 4, 16, "float"))


def test_matmul_nbits_names_weights_of_the_wrong_size():
    model, _ = nbits_model(1, 64, 16, 4, 32)
    next(a for a in model.graph.node[0].attribute if a.name == "bits").i = 2
    with pytest.raises(openatc.Error, match=r"B has shape \[16,2,16\].*need \[16,2,8\]"):
        run(model)


def linear_model(x, weights):
    return node_model("MatMul", [x, Const(weights)], free_dims=True)


@pytest.mark.parametrize("shape", [(1, 5, 2), (13, 70, 33), (30, 400, 130)])
@pytest.mark.parametrize(("full_range", "highest"), [(False, 63), (True, 127), (None, 127)])
def test_int8_rows_are_within_their_rounding(shape, full_range, highest):
    m, k, n = shape
    x = (random(m, k) + 1) * np.logspace(-20, 20, m, dtype=np.float32)[:, None]
    weights = random(k, n) * np.logspace(-3, 3, n, dtype=np.float32)
    model, feeds = linear_model(x, weights)
    assert "= IntLinear(" in compiled_text(model, precision="int8")
    (y,) = run(model, feeds, precision="int8", full_range_weights=full_range)
    x, weights = x.astype(np.float64), weights.astype(np.float64)
    # Each term errs by two independent, uniform roundings.
    x_step = (x.max(axis=1, initial=0) - x.min(axis=1, initial=0))[:, None] / 255
    weight_step = np.abs(weights).max(axis=0) / highest
    variance = x_step**2 * (weights**2).sum(axis=0) + weight_step**2 * (x**2).sum(axis=1)[:, None]
    deviations = (y - x @ weights) / np.sqrt(variance / 12)
    assert np.abs(deviations).max() < 5
    assert 0 < deviations.std() < 1.5


def test_an_int8_row_depends_on_no_other():
    x, weights = random(20, 96), random(96, 40)
    x[3], x[5, 7], x[8, 95], x[9] = 0, np.nan, np.inf, 1e4 * x[9]
    model, _ = linear_model(x, weights)
    (together,) = run(model, [x], precision="int8", threads=2)
    for row in (0, 9, 19):
        assert np.array_equal(run(model, [x[row : row + 1]], precision="int8")[0][0], together[row])
    assert not together[3].any()
    assert np.isnan(together[[5, 8]]).all()


def test_int8_leaves_weights_that_are_not_finite_in_float():
    weights = random(8, 4)
    weights[2, 1] = np.inf
    x = random(3, 8)
    check(*linear_model(x, weights), [x @ weights], precision="int8")


def to_bf16(values):
    return values.astype(ml_dtypes.bfloat16).astype(np.float32)


@pytest.mark.parametrize("shape", [(1, 7, 3), (25, 801, 150)])
def test_bf16_linear(shape):
    m, k, n = shape
    x, weights = random(m, k), random(k, n)
    expected = to_bf16(x).astype(np.float64) @ to_bf16(weights)
    check_on("Linear", *linear_model(x, weights), expected, precision="bf16")


@pytest.mark.parametrize(
    ("channels", "window", "attributes"),
    [
        (65, (1, 1), {}),
        (3, (7, 7), {"strides": [2, 2], "pads": [3, 3, 3, 3]}),
        (51, (3, 3), {"strides": [2, 1], "pads": [1, 0, 2, 1]}),
        (22, (3, 3), {"strides": [2, 2], "group": 2}),
    ],
)
def test_bf16_convolution(channels, window, attributes):
    groups = attributes.get("group", 1)
    x, bias = random(2, channels, 9, 11), random(70 * groups)
    weights = random(70 * groups, channels // groups, *window)
    model, feeds = node_model("Conv", [x, Const(weights), Const(bias)], **attributes)
    assert "direct_bf16" in compiled_text(model, precision="bf16")
    rounded = node_model("Conv", [to_bf16(x), to_bf16(weights), bias], **attributes)
    check_on("PackedConv", model, feeds, run_onnxruntime(*rounded)[0], precision="bf16")


def test_bf16_winograd_rounds_about_as_the_direct_sum_does():
    x, weights = np.maximum(random(1, 256, 13, 14), 0), random(256, 256, 3, 3)
    model, feeds = node_model("Conv", [x, Const(weights)], pads=[1] * 4)
    assert "winograd_bf16" in compiled_text(model, precision="bf16")
    (exact,) = run_onnxruntime(model, feeds)
    (direct,) = run_onnxruntime(*node_model("Conv", [to_bf16(x), to_bf16(weights)], pads=[1] * 4))
    (y,) = run(model, feeds, precision="bf16")
    assert np.std(y - exact) < 2 * np.std(direct - exact)


def test_a_deep_bf16_block_rounds_as_its_layers_do():
    model = parse(
        """g (float[1,800,48,48] x) => (y) {
        wide = Conv(x, expand)
        y = Conv<group = 64, pads = [1,1,1,1]>(wide, depthwise) }""",
        initializers={"expand": random(64, 800, 1, 1), "depthwise": random(64, 1, 3, 3)},
    )
    feeds = {"x": random(1, 800, 48, 48)}
    (apart,) = run(model, feeds, precision="bf16", disable_passes="fuse-conv-blocks")
    np.testing.assert_array_equal(run(model, feeds, precision="bf16")[0], apart)


@pytest.mark.parametrize("window", [1, 3])
def test_bf16_block_gives_what_its_layers_give(window):
    model = parse(
        f"""g (float[2,17,38,41] x) => (y) {{
        wide = Conv<strides = [1,{(window + 1) // 2}]>(x, expand)
        positive = Relu(wide)
        filtered = Conv<group = 101, pads = [1,1,1,1]>(positive, depthwise)
        y = Conv(filtered, project) }}""",
        initializers={
            "expand": random(101, 17, window, window),
            "depthwise": random(101, 1, 3, 3),
            "project": random(27, 101, 1, 1),
        },
    )
    text = compiled_text(model, precision="bf16")
    assert "PackedConvBlock(" in text and text.count('_algorithm="direct_bf16"') == 2
    feeds = {"x": random(2, 17, 38, 41)}
    (apart,) = run(model, feeds, precision="bf16", disable_passes="fuse-conv-blocks")
    check_on("PackedConvBlock", model, feeds, apart, precision="bf16")
    check_on(
        "PackedConvBlock", model, feeds, run_onnxruntime(model, feeds)[0], 1e-2, precision="bf16"
    )


@pytest.mark.parametrize(
    ("make", "precision"),
    [
        (lambda: linear_model(random(9, 200), random(200, 40)), "int8"),
        (lambda: linear_model(random(9, 200), random(200, 40)), "bf16"),
        (lambda: nbits_model(1, 75, 70, 4, 16, "packed"), "f32"),
        (lambda: nbits_model(2, 75, 70, 4, 16, accuracy_level=4), "f32"),
        (lambda: nbits_model(7, 75, 70, 8, 16, "packed"), "f32"),
    ],
)
def test_one_file_runs_on_every_instruction_set(make, precision, tmp_path):
    model, feeds = make()
    path = openatc.compile(model, tmp_path / "net", precision=precision)
    np.save(tmp_path / "x.npy", feeds["x0"])
    for isa in ("portable", "avx2"):
        command = ["omtool", "run", path, tmp_path / "x.npy", f"--output={tmp_path / isa}"]
        subprocess.run(command, env={**os.environ, "OPENATC_ISA": isa}, check=True)
        assert_close(np.load(tmp_path / isa / "output_0.npy"), openatc.Model(path).run(feeds)[0])


HALF_LAYERS = """g (float16[n,4,64] x) => (float16[n,32] y) {
  p = MatMul(x, w)
  biased = Add(p, b)
  r = Relu(biased)
  t = Transpose<perm=[0,2,1]>(r)
  flat = Flatten(t)
  y = MatMul(flat, v)
}"""


def test_float16_layers_fuse_and_round_once():
    weights = {"w": random(64, 8), "b": random(8), "v": random(32, 32)}
    w, b, v = (value.astype(np.float16).astype(np.float64) for value in weights.values())
    halves = {name: value.astype(np.float16) for name, value in weights.items()}
    model = parse(HALF_LAYERS, initializers=halves)
    text = compiled_text(model)
    assert text.count("= Cast(") == 2 and 'activation="relu"' in text
    assert compiled_text(model, strict_math=True).count("= Cast(") > 2
    x = random(5, 4, 64, dtype=np.float16)
    expected = np.maximum(x @ w + b, 0).transpose(0, 2, 1).reshape(5, 32) @ v
    check(model, {"x": x}, [expected.astype(np.float16)], rtol=2**-10)


def test_a_cast_in_the_model_still_rounds():
    model = parse("""g (int32[3] x) => (float[3] y, float[3] z) {
      f = Cast<to=1>(x)
      h = Cast<to=10>(f)
      y = Cast<to=1>(h)
      n = Neg(f)
      g = Cast<to=10>(n)
      z = Cast<to=1>(g)
    }""")
    rounded = np.float32([2048, 4100, np.inf])
    check(model, {"x": np.int32([2049, 4099, 70000])}, [rounded, -rounded])
