"""Cast and BitCast against NumPy, ml_dtypes and the tables in ONNX's definition."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_tensor, np_dtype_to_tensor_dtype
from onnx.numpy_helper import from_array

import openatc
from onnx_helpers import check, check_node, parse, run_node

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
TINY_INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
FLOAT8S = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
]
FLOAT6S = [ml_dtypes.float6_e2m3fn, ml_dtypes.float6_e3m2fn]
TYPES = [np.bool_, *INTEGERS, *TINY_INTEGERS, *FLOATS, *FLOAT8S, *FLOAT6S, ml_dtypes.float4_e2m1fn]


def check_cast(x, expected, op="Cast", **attributes):
    to = np_dtype_to_tensor_dtype(expected.dtype)
    check_node(op, [x], [expected], rtol=0, atol=0, opset=28, to=to, **attributes)


def texts(*values):
    return np.array(values, object)


@pytest.mark.parametrize("source", TYPES)
def test_every_pair_of_types(source):
    bits = np.random.default_rng(0).integers(0, 2, 600).astype(np.float32)
    for target in TYPES:
        check_cast(bits.astype(source), bits.astype(target))


@pytest.mark.parametrize("source", INTEGERS)
def test_integers_wrap_and_round(source):
    info = np.iinfo(source)
    x = np.array([info.min, info.max, 0, 1, 100, info.max // 3, info.min // 5], source)
    for target in [np.bool_, *INTEGERS, *TINY_INTEGERS, np.float16, np.float32, np.float64]:
        check_cast(x, x.astype(target))


@pytest.mark.parametrize("source", FLOATS)
def test_floats_truncate(source):
    x = np.array([-100.5, -1.75, -0.5, 0, 0.75, 2.5, 127]).astype(source)
    for target in INTEGERS:
        inside = x if np.iinfo(target).min < 0 else x[2:]
        check_cast(inside, inside.astype(np.float64).astype(target))
    check_cast(np.array([np.nan, -0.0, 1e-3]).astype(source), np.array([True, False, True]))


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("target", TINY_INTEGERS)
def test_a_float_beyond_a_tiny_integer_gives_zero(source, target):
    x = np.array([*np.arange(-10, 18, 0.5), np.nan, np.inf, -1e4])
    info = ml_dtypes.iinfo(target)
    whole = np.trunc(x)
    expected = np.where((whole >= info.min) & (whole <= info.max), whole, 0).astype(np.int8)
    check_cast(x.astype(source), expected.astype(target))


@pytest.mark.parametrize("dtype", FLOAT6S)
def test_6_bit_floats(dtype):
    every_value = np.arange(64, dtype=np.uint8).view(dtype)
    check_cast(every_value, every_value.astype(np.float32))
    x = np.float32([*np.arange(-32, 32, 1 / 64), np.inf, -np.inf])
    check_cast(x, x.astype(dtype))


@pytest.mark.parametrize("count", [1, 2, 3, 4, 63])
@pytest.mark.parametrize("is_raw", [False, True])
def test_6_bit_weights_are_read_from_both_fields(count, is_raw):
    values = np.arange(64 - count, 64, dtype=np.uint8).view(FLOAT6S[0])
    model = parse("g () => (y) { y = Cast<to = 1>(w) }", 28)
    listed = make_tensor("w", TensorProto.FLOAT6E2M3, [count], values)
    model.graph.initializer.append(from_array(values, "w") if is_raw else listed)
    check(model, {}, [values.astype(np.float32)], rtol=0, atol=0)


def test_floats_reach_the_ends_of_wide_integers():
    check_cast(np.float32([2.0**63, 2.0**31]), np.uint64([2**63, 2**31]))
    check_cast(np.float64([-(2.0**63), 2.0**62]), np.int64([-(2**63), 2**62]))
    check_cast(np.float64([2.0**32 - 1]), np.uint32([2**32 - 1]))
    check_cast(np.float64([-(2.0**31), 2.0**31 - 0.5]), np.int32([-(2**31), 2**31 - 1]))


def test_double_rounds_once_to_half():
    check_cast(np.float64([1 + 2.0**-11 + 2.0**-40]), np.float16([1 + 2.0**-10]))


@pytest.mark.parametrize("target", FLOAT8S)
def test_every_half_to_float8_and_back(target):
    x = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
    largest = float(ml_dtypes.finfo(target).max)
    check_cast(x, x.astype(target), saturate=0)
    check_cast(x, np.clip(x, -largest, largest).astype(target))
    codes = np.arange(256, dtype=np.uint8).view(target)
    check_cast(codes, codes.astype(np.float32))


@pytest.mark.parametrize(
    ("mode", "saturate", "codes"),
    [
        ("up", 1, [0, 127, 128, 128, 254, 254, 255]),
        ("down", 1, [0, 127, 127, 127, 254, 254, 255]),
        ("nearest", 0, [255, 127, 127, 128, 255, 255, 255]),
    ],
)
def test_rounding_to_a_power_of_two(mode, saturate, codes):
    x = np.float32([0, 1, 1.25, 1.5, 3e38, np.inf, np.nan])
    expected = np.uint8(codes).view(ml_dtypes.float8_e8m0fnu)
    check_cast(x, expected, round_mode=mode, saturate=saturate)


def test_numbers_to_text():
    check_cast(
        np.float32([0.1, -3, 1e5, np.nan, -np.inf]), texts("0.1", "-3", "100000", "NaN", "-INF")
    )
    check_cast(np.float64([1 / 3]), texts(repr(1 / 3)))
    check_cast(np.uint64([2**64 - 1]), texts(str(2**64 - 1)))
    check_cast(np.int8([-128]), texts("-128"))
    check_cast(texts("a", ""), texts("a", ""))


def test_text_to_numbers():
    check_cast(
        texts("+INF", "-inf", "NaN", "1E8", " .5 ", "-1e999", "1e-999"),
        np.float64([np.inf, -np.inf, np.nan, 1e8, 0.5, -np.inf, 0]),
    )
    check_cast(texts(str(2**63 - 1), "-7", "100.5"), np.int64([2**63 - 1, -7, 100]))
    check_cast(texts(str(2**64 - 1)), np.uint64([2**64 - 1]))


@pytest.mark.parametrize("text", ["", " ", "12 monkeys", "+-1", "0x10"])
def test_text_that_is_no_number(text):
    with pytest.raises(openatc.Error, match="not a number"):
        run_node("Cast", [texts(text)], to=TensorProto.FLOAT)


def test_bitcast_of_narrow_types():
    signed = np.int8([-8, -1, 7]).astype(ml_dtypes.int4)
    unsigned = np.uint8([8, 15, 7]).astype(ml_dtypes.uint4)
    check_cast(signed, unsigned, "BitCast")
    check_cast(unsigned, signed, "BitCast")
    check_cast(signed, np.float32([-0.0, -6, 6]).astype(ml_dtypes.float4_e2m1fn), "BitCast")


@pytest.mark.parametrize(
    ("op", "attributes", "message"),
    [
        ("Cast", {"to": 99}, "99"),
        ("Cast", {"to": TensorProto.COMPLEX64}, "cannot cast"),
        ("Cast", {"to": TensorProto.FLOAT8E8M0, "round_mode": "even"}, "up, down or nearest"),
        ("BitCast", {"to": TensorProto.DOUBLE}, "same width"),
    ],
)
def test_errors(op, attributes, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, [np.float32([1])], opset=26, **attributes)
