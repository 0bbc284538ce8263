"""pyACL: Ascend's Python interface to ACL, over this runtime.

Handles and addresses are ints. A call with a result returns `(result, code)`, and one without
returns the code. Those that create a description or a buffer, or read one, return the bare value.
"""

import os
import sys
from collections.abc import Sequence

from acl import mdl as mdl
from acl import media as media
from acl import op as op
from acl import rt as rt
from acl import util as util
from acl._binding import (
    Address,
    Float,
    Int,
    Int64,
    Out,
    Pointer,
    Size,
    Text,
    UInt16,
    UInt32,
    array,
    call,
    value,
)

_init = call("aclInit", Text)
finalize = call("aclFinalize")
get_version = call("aclrtGetVersion", Out(Int), Out(Int), Out(Int))
get_soc_name = value("aclrtGetSocName", Text)
get_recent_err_msg = value("aclGetRecentErrMsg", Text)
_app_log = value("aclAppLog", None, Int, Text, Text, UInt32, Text, Text)

create_data_buffer = value("aclCreateDataBuffer", Address, Address, Size)
destroy_data_buffer = call("aclDestroyDataBuffer", Address)
update_data_buffer = call("aclUpdateDataBuffer", Address, Address, Size)
get_data_buffer_addr = value("aclGetDataBufferAddr", Address, Address)
get_data_buffer_size = value("aclGetDataBufferSize", UInt32, Address)
get_data_buffer_size_v2 = value("aclGetDataBufferSizeV2", Size, Address)

_create_tensor_desc = value("aclCreateTensorDesc", Address, Int, Int, Pointer, Int)
destroy_tensor_desc = value("aclDestroyTensorDesc", None, Address)
get_tensor_desc_type = value("aclGetTensorDescType", Int, Address)
get_tensor_desc_format = value("aclGetTensorDescFormat", Int, Address)
get_tensor_desc_size = value("aclGetTensorDescSize", Size, Address)
get_tensor_desc_element_count = value("aclGetTensorDescElementCount", Size, Address)
get_tensor_desc_num_dims = value("aclGetTensorDescNumDims", Size, Address)
get_tensor_desc_dim = value("aclGetTensorDescDim", Int64, Address, Size)
get_tensor_desc_dim_v2 = call("aclGetTensorDescDimV2", Address, Size, Out(Int64))
get_tensor_desc_name = value("aclGetTensorDescName", Text, Address)
set_tensor_desc_name = value("aclSetTensorDescName", None, Address, Text)
set_tensor_format = call("aclSetTensorFormat", Address, Int)
_set_tensor_shape = call("aclSetTensorShape", Address, Int, Pointer)
_set_tensor_shape_range = call("aclSetTensorShapeRange", Address, Size, Pointer)
set_tensor_const = call("aclSetTensorConst", Address, Address, Size)

data_type_size = value("aclDataTypeSize", Size, Int)
float16_to_float = value("aclFloat16ToFloat", Float, UInt16)
float_to_float16 = value("aclFloatToFloat16", UInt16, Float)


def init(config_path: str | os.PathLike[str] | None = None) -> int:
    return _init(config_path)


def app_log(level: int, message: str) -> None:
    caller = sys._getframe(1)
    code = caller.f_code
    _app_log(level, code.co_name, code.co_filename, caller.f_lineno, "%s", message)


def create_tensor_desc(data_type: int, dims: Sequence[int], format: int) -> int:
    return _create_tensor_desc(data_type, len(dims), array(Int64, dims), format)


def set_tensor_shape(desc: int, dims: Sequence[int]) -> int:
    return _set_tensor_shape(desc, len(dims), array(Int64, dims))


def set_tensor_shape_range(desc: int, ranges: Sequence[Sequence[int]]) -> int:
    ends = [end for smallest, largest in ranges for end in (smallest, largest)]
    return _set_tensor_shape_range(desc, len(ranges), array(Int64, ends))
