"""Pack, Unpack and DequantizePacked against ONNX's reference implementation."""

import numpy as np
import pytest
from onnx import TensorProto
from onnx.reference.ops.op_dequantize_packed import GGUF_BLOCK_SIZES, GGUF_FORMATS

from error_helpers import refused
from onnx_helpers import (
    Const,
    check,
    check_node,
    compiled_text,
    parse,
    random,
    run_node,
    run_reference,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EXACT = {"opset": 29, "rtol": 0, "atol": 0}
GROUPINGS = [
    *({"bits": bits} for bits in (1, 3, 4, 8)),
    *({"radix": r, "group_size": g} for r, g in [(3, 5), (3, 39), (5, 1), (256, 7), (2, 62)]),
]


def random_codes(limit, *shape):
    return np.random.default_rng(0).integers(0, limit, shape).astype(np.uint8)


@pytest.mark.parametrize("grouping", GROUPINGS)
@pytest.mark.parametrize("word", [TensorProto.UINT8, TensorProto.UINT32])
def test_packing_and_back(grouping, word):
    radix = grouping.get("radix") or 2 ** grouping["bits"]
    for shape, axis in [((2, 131), -1), ((2, 43, 3), 1), ((3, 0), 1)]:
        x = random_codes(radix, *shape)
        options = {"axis": axis, "free_dims": True, **grouping, **EXACT}
        (words,) = check_node("Pack", [x], run_reference, output_type=word, **options)
        check_node("Unpack", [words, np.int64(shape[axis])], [x], **options)


@pytest.mark.parametrize(
    ("attributes", "phrase"),
    [
        ({}, "missing"),
        ({"bits": 2, "radix": 4, "group_size": 1}, "twice"),
        ({"bits": 9}, "bits is 9"),
        ({"radix": 3, "group_size": 40}, "group_size is 40"),
        ({"bits": 2}, "the code 4"),
        ({"bits": 4, "output_type": TensorProto.INT8}, "cannot be i8"),
    ],
)
def test_pack_refusals(attributes, phrase):
    with refused(phrase):
        run_node("Pack", [np.uint8([1, 4])], opset=29, **attributes)


@pytest.mark.parametrize("count", [0, 2, 6, 2**62])
def test_the_count_must_fit_the_words(count):
    with refused(f"{count} codes do not fill the 2 words"):
        run_node("Unpack", [np.uint8([1, 2]), np.int64(count)], opset=29, bits=3)


@pytest.mark.parametrize("name", GGUF_FORMATS)
def test_every_format(name):
    elements, size = GGUF_BLOCK_SIZES[GGUF_FORMATS[name]]
    blocks = 400 if name.startswith("gguf:iq1") else 200  # so that most rows of a codebook come
    x = random_codes(256, blocks * size)
    attributes = {"format": name, "shape": [blocks // 2, 2 * elements], **EXACT}
    expected = check_node("DequantizePacked", [x], run_reference, **attributes)
    check_node("DequantizePacked", [Const(x)], expected, **attributes)


@pytest.mark.parametrize("dtype", [TensorProto.FLOAT16, TensorProto.BFLOAT16, TensorProto.DOUBLE])
def test_output_types(dtype):
    attributes = {"format": "gguf:q8_0", "shape": [320], "output_dtype": dtype, **EXACT}
    for x in random_codes(256, 340), Const(random_codes(256, 340)):
        check_node("DequantizePacked", [x], run_reference, **attributes)


@pytest.mark.parametrize(("name", "size"), [("q4_0", 18), ("q8_0", 34)])
def test_plain_blocks_stay_narrow_in_a_product(name, size):
    blocks = random_codes(256, 96, size)
    blocks[:, :2] = (random(96, 1) / 64).astype(np.float16).view(np.uint8)
    model = parse(
        f"""g (float[n,64] x) => (y) {{
            w = DequantizePacked<format = "gguf:{name}", shape = [48, 64]>(bytes)
            y = Gemm<transB = 1>(x, w)
        }}""",
        29,
        {"bytes": blocks.ravel()},
    )
    check(model, {"x": random(3, 64)}, run_reference)
    assert "BlockLinear" in compiled_text(model)


@pytest.mark.parametrize(
    ("name", "shape", "phrase"),
    [
        ("q4_0", [32], "no format"),
        ("gguf:q4_0", [2, 16], "whole blocks"),
        ("gguf:q4_0", [64], "a list of 36 bytes"),
        ("gguf:q4_0", [-1, 32], "negative"),
    ],
)
def test_dequantize_refusals(name, shape, phrase):
    with refused(phrase):
        run_node("DequantizePacked", [random_codes(256, 18)], opset=29, format=name, shape=shape)
