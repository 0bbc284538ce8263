"""The 16-bit floats of openatc/half_types.h."""

import ctypes

import ml_dtypes
import numpy as np
import pytest


@pytest.mark.parametrize(
    ("name", "dtype"), [("Half", np.float16), ("BrainFloat", ml_dtypes.bfloat16)]
)
def test_the_limits_are_numpys(toolchain, name, dtype):
    f = ml_dtypes.finfo(dtype)
    expected = [f.min, f.max, f.smallest_normal, f.smallest_subnormal, f.eps]
    expected += [f.nmant + 1, f.precision, f.minexp + 1, f.maxexp, np.inf, np.nan]
    limits = (ctypes.c_float * len(expected))()
    library = ctypes.CDLL(toolchain.build("half_limits.cc", "-std=c++11"))
    library[f"Write{name}Limits"](limits)
    np.testing.assert_array_equal(limits, [float(value) for value in expected])
