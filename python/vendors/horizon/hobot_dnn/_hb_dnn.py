"""The structures and calls of dnn/hb_dnn.h."""

import ctypes
from typing import Any

from openatc import sysconfig

_library = ctypes.CDLL(f"{sysconfig.get_lib_dir()}/libopenatc.so")
_library.hbDNNGetErrorDesc.restype = ctypes.c_char_p

_MAX_DIMS = 8


class Shape(ctypes.Structure):
    _fields_ = [("sizes", ctypes.c_int32 * _MAX_DIMS), ("rank", ctypes.c_int32)]


class _Numbers(ctypes.Structure):
    _fields_ = [("count", ctypes.c_int32), ("data", ctypes.c_void_p)]


class Properties(ctypes.Structure):
    _fields_ = [
        ("valid_shape", Shape),
        ("aligned_shape", Shape),
        ("layout", ctypes.c_int32),
        ("type", ctypes.c_int32),
        ("shifts_scales_and_zero_points", _Numbers * 3),
        ("quantization", ctypes.c_int32),
        ("quantized_axis", ctypes.c_int32),
        ("bytes", ctypes.c_int32),
        ("strides", ctypes.c_int32 * _MAX_DIMS),
    ]


class Memory(ctypes.Structure):
    _fields_ = [("block", ctypes.c_uint64), ("data", ctypes.c_void_p), ("bytes", ctypes.c_uint32)]


class Tensor(ctypes.Structure):
    _fields_ = [("memory", Memory * 4), ("properties", Properties)]


def call(name: str, *arguments: Any) -> None:
    if status := getattr(_library, name)(*arguments):
        summary = _library.hbDNNGetErrorDesc(status).decode()
        raise RuntimeError(f"{name} failed with {status}: {summary}; standard error has the cause")


def get(kind: Any, name: str, *arguments: Any) -> Any:
    """For a call whose first parameter points to its result."""
    result = kind()
    call(name, ctypes.byref(result), *arguments)
    return result
