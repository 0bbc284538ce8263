"""Loads, describes and runs offline models.

Dims are a dict with `name`, `dimCount` and `dims`.
"""

import ctypes
from collections.abc import Mapping
from typing import Any

from acl._aipp import *  # noqa: F403
from acl._binding import (
    INVALID_PARAM,
    SUCCESS,
    Address,
    Int,
    Int64,
    Out,
    Pointer,
    Size,
    Text,
    UInt32,
    UInt64,
    call,
    value,
)

_ROOM = 128  # of each array in ACL's structures


class _Dims(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char * _ROOM), ("count", Size), ("dims", Int64 * _ROOM))

    def read(self) -> dict[str, Any]:
        # A long name may have been cut inside a character.
        name = self.name.decode(errors="replace")
        return {"name": name, "dimCount": self.count, "dims": self.dims[: self.count]}


class _Batches(ctypes.Structure):
    _fields_ = (("count", Size), ("batch", UInt64 * _ROOM))

    def read(self) -> dict[str, Any]:
        return {"batchCount": self.count, "batch": self.batch[: self.count]}


class _ImageSizes(ctypes.Structure):
    _fields_ = (("count", Size), ("hw", UInt64 * 2 * _ROOM))

    def read(self) -> dict[str, Any]:
        return {"hwCount": self.count, "hw": [list(size) for size in self.hw[: self.count]]}


_DIMS = Out(_Dims, _Dims.read)
_MEMORY = (Address, Size, Address, Size)

load_from_file = call("aclmdlLoadFromFile", Text, Out(UInt32))
load_from_mem = call("aclmdlLoadFromMem", Address, Size, Out(UInt32))
load_from_file_with_mem = call("aclmdlLoadFromFileWithMem", Text, Out(UInt32), *_MEMORY)
load_from_mem_with_mem = call("aclmdlLoadFromMemWithMem", Address, Size, Out(UInt32), *_MEMORY)
query_size = call("aclmdlQuerySize", Text, Out(Size), Out(Size))
query_size_from_mem = call("aclmdlQuerySizeFromMem", Address, Size, Out(Size), Out(Size))
unload = call("aclmdlUnload", UInt32)
execute = call("aclmdlExecute", UInt32, Address, Address)
execute_async = call("aclmdlExecuteAsync", UInt32, Address, Address, Address)

create_desc = value("aclmdlCreateDesc", Address)
destroy_desc = call("aclmdlDestroyDesc", Address)
get_desc = call("aclmdlGetDesc", Address, UInt32)
get_num_inputs = value("aclmdlGetNumInputs", Size, Address)
get_input_size_by_index = value("aclmdlGetInputSizeByIndex", Size, Address, Size)
get_input_name_by_index = value("aclmdlGetInputNameByIndex", Text, Address, Size)
get_input_data_type = value("aclmdlGetInputDataType", Int, Address, Size)
get_input_format = value("aclmdlGetInputFormat", Int, Address, Size)
get_input_dims = call("aclmdlGetInputDims", Address, Size, _DIMS)
get_input_dims_v2 = call("aclmdlGetInputDimsV2", Address, Size, _DIMS)
get_input_index_by_name = call("aclmdlGetInputIndexByName", Address, Text, Out(Size))
get_num_outputs = value("aclmdlGetNumOutputs", Size, Address)
get_output_size_by_index = value("aclmdlGetOutputSizeByIndex", Size, Address, Size)
get_output_name_by_index = value("aclmdlGetOutputNameByIndex", Text, Address, Size)
get_output_data_type = value("aclmdlGetOutputDataType", Int, Address, Size)
get_output_format = value("aclmdlGetOutputFormat", Int, Address, Size)
get_output_dims = call("aclmdlGetOutputDims", Address, Size, _DIMS)
get_cur_output_dims = call("aclmdlGetCurOutputDims", Address, Size, _DIMS)
get_output_index_by_name = call("aclmdlGetOutputIndexByName", Address, Text, Out(Size))

create_dataset = value("aclmdlCreateDataset", Address)
destroy_dataset = call("aclmdlDestroyDataset", Address)
_add_dataset_buffer = call("aclmdlAddDatasetBuffer", Address, Address)
get_dataset_num_buffers = value("aclmdlGetDatasetNumBuffers", Size, Address)
get_dataset_buffer = value("aclmdlGetDatasetBuffer", Address, Address, Size)
_set_dataset_tensor_desc = call("aclmdlSetDatasetTensorDesc", Address, Address, Size)
get_dataset_tensor_desc = value("aclmdlGetDatasetTensorDesc", Address, Address, Size)

set_dynamic_batch_size = call("aclmdlSetDynamicBatchSize", UInt32, Address, Size, UInt64)
set_dynamic_hw_size = call("aclmdlSetDynamicHWSize", UInt32, Address, Size, UInt64, UInt64)
_set_input_dynamic_dims = call("aclmdlSetInputDynamicDims", UInt32, Address, Size, Pointer)
get_dynamic_batch = call("aclmdlGetDynamicBatch", Address, Out(_Batches, _Batches.read))
get_dynamic_hw = call("aclmdlGetDynamicHW", Address, Size, Out(_ImageSizes, _ImageSizes.read))
get_input_dynamic_gear_count = call("aclmdlGetInputDynamicGearCount", Address, Size, Out(Size))
_get_input_dynamic_dims = call("aclmdlGetInputDynamicDims", Address, Size, Pointer, Size)


def add_dataset_buffer(dataset: int, buffer: int) -> tuple[int, int]:
    return dataset, _add_dataset_buffer(dataset, buffer)


def set_dataset_tensor_desc(dataset: int, desc: int, index: int) -> tuple[int, int]:
    return dataset, _set_dataset_tensor_desc(dataset, desc, index)


def set_input_dynamic_dims(model: int, dataset: int, index: int, dims: Mapping[str, Any]) -> int:
    sizes = list(dims["dims"])[: dims.get("dimCount")]
    if len(sizes) > _ROOM:
        return INVALID_PARAM
    given = _Dims(count=len(sizes), dims=tuple(sizes))
    return _set_input_dynamic_dims(model, dataset, index, ctypes.byref(given))


def get_input_dynamic_dims(desc: int, index: int, count: int) -> tuple[list[dict[str, Any]], int]:
    num_gears, code = get_input_dynamic_gear_count(desc, index)
    gears = (_Dims * num_gears)()
    code = code or _get_input_dynamic_dims(desc, index, gears, min(max(count, 0), num_gears))
    return [gear.read() for gear in gears] if code == SUCCESS else [], code
