"""Runs single operators. A list stands for C's count and array."""

import ctypes
from collections.abc import Callable, Sequence
from typing import Any

from acl._binding import (
    Address,
    Float,
    Int,
    Int64,
    Out,
    Pointer,
    Size,
    Text,
    UInt8,
    array,
    call,
    value,
)

Handles = Sequence[int]

set_model_dir = call("aclopSetModelDir", Text)
load = call("aclopLoad", Address, Size)
cast = call("aclopCast", Address, Address, Address, Address, UInt8, Address)
destroy_handle = value("aclopDestroyHandle", None, Address)

create_attr = value("aclopCreateAttr", Address)
destroy_attr = value("aclopDestroyAttr", None, Address)
set_attr_bool = call("aclopSetAttrBool", Address, Text, UInt8)
set_attr_int = call("aclopSetAttrInt", Address, Text, Int64)
set_attr_float = call("aclopSetAttrFloat", Address, Text, Float)
set_attr_string = call("aclopSetAttrString", Address, Text, Text)
set_attr_data_type = call("aclopSetAttrDataType", Address, Text, Int)


def _list_setter(kind: str, item_type: Any) -> Callable[[int, str, Sequence[Any]], int]:
    setter = call(f"aclopSetAttrList{kind}", Address, Text, Int, Pointer)

    def set_list(attrs: int, name: str, items: Sequence[Any]) -> int:
        values = [item.encode() for item in items] if item_type is Text else items
        return setter(attrs, name, len(items), array(item_type, values))

    return set_list


set_attr_list_bool = _list_setter("Bool", ctypes.c_bool)
set_attr_list_int = _list_setter("Int", Int64)
set_attr_list_float = _list_setter("Float", Float)
set_attr_list_string = _list_setter("String", Text)
set_attr_list_data_type = _list_setter("DataType", Int)
_set_attr_list_list_int = call("aclopSetAttrListListInt", Address, Text, Int, Pointer, Pointer)

_ONE_LIST = (Int, Pointer)
_TWO_LISTS = (Int, Pointer, Pointer)
_execute = call("aclopExecute", Text, *_TWO_LISTS, *_TWO_LISTS, Address, Address)
_execute_v2 = call("aclopExecuteV2", Text, *_TWO_LISTS, *_TWO_LISTS, Address, Address)
_create_handle = call("aclopCreateHandle", Text, *_ONE_LIST, *_ONE_LIST, Address, Out(Address))
_execute_with_handle = call("aclopExecWithHandle", Address, *_ONE_LIST, *_ONE_LIST, Address)


def _counted(*lists: Handles) -> tuple[Any, ...]:
    """The count that the lists share, and then each as an array."""
    if len({len(handles) for handles in lists}) > 1:
        raise ValueError(f"{len(lists[0])} descriptions come with {len(lists[1])} buffers")
    return len(lists[0]), *(array(Address, [each or 0 for each in handles]) for handles in lists)


def set_attr_list_list_int(attrs: int, name: str, rows: Sequence[Sequence[int]]) -> int:
    arrays = [array(Int64, row) for row in rows]
    starts = array(Address, [ctypes.addressof(row) for row in arrays])
    return _set_attr_list_list_int(attrs, name, len(rows), array(Int, [*map(len, rows)]), starts)


def _executor(function: Callable[..., int]) -> Callable[..., int]:
    def submit(
        op_type: str,
        input_descs: Handles,
        inputs: Handles,
        output_descs: Handles,
        outputs: Handles,
        attrs: int,
        stream: int,
    ) -> int:
        lists = (*_counted(input_descs, inputs), *_counted(output_descs, outputs))
        return function(op_type, *lists, attrs, stream)

    return submit


execute = _executor(_execute)
execute_v2 = _executor(_execute_v2)


def create_handle(
    op_type: str, input_descs: Handles, output_descs: Handles, attrs: int
) -> tuple[int, int]:
    return _create_handle(op_type, *_counted(input_descs), *_counted(output_descs), attrs)


def execute_with_handle(handle: int, inputs: Handles, outputs: Handles, stream: int) -> int:
    return _execute_with_handle(handle, *_counted(inputs), *_counted(outputs), stream)
