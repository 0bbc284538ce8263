"""Devices, contexts, streams, events and memory."""

import ctypes
import itertools
from collections.abc import Callable
from typing import Any

from acl._binding import SUCCESS, Address, Float, Int, Out, Pointer, Size, UInt32, UInt64, call

set_device = call("aclrtSetDevice", Int)
reset_device = call("aclrtResetDevice", Int)
get_device = call("aclrtGetDevice", Out(Int))
get_device_count = call("aclrtGetDeviceCount", Out(UInt32))
get_run_mode = call("aclrtGetRunMode", Out(Int))
synchronize_device = call("aclrtSynchronizeDevice")

create_context = call("aclrtCreateContext", Out(Address), Int)
destroy_context = call("aclrtDestroyContext", Address)
set_context = call("aclrtSetCurrentContext", Address)
get_context = call("aclrtGetCurrentContext", Out(Address))

create_stream = call("aclrtCreateStream", Out(Address))
destroy_stream = call("aclrtDestroyStream", Address)
synchronize_stream = call("aclrtSynchronizeStream", Address)
synchronize_stream_with_timeout = call("aclrtSynchronizeStreamWithTimeout", Address, Int)

create_event = call("aclrtCreateEvent", Out(Address))
destroy_event = call("aclrtDestroyEvent", Address)
record_event = call("aclrtRecordEvent", Address, Address)
reset_event = call("aclrtResetEvent", Address, Address)
synchronize_event = call("aclrtSynchronizeEvent", Address)
stream_wait_event = call("aclrtStreamWaitEvent", Address, Address)
event_elapsed_time = call("aclrtEventElapsedTime", Out(Float), Address, Address)

subscribe_report = call("aclrtSubscribeReport", UInt64, Address)
unsubscribe_report = call("aclrtUnSubscribeReport", UInt64, Address)
process_report = call("aclrtProcessReport", Int)
_launch_callback = call("aclrtLaunchCallback", Pointer, Address, Int, Address)

malloc = call("aclrtMalloc", Out(Address), Size, Int)
malloc_host = call("aclrtMallocHost", Out(Address), Size)
free = call("aclrtFree", Address)
free_host = call("aclrtFreeHost", Address)
memcpy = call("aclrtMemcpy", Address, Size, Address, Size, Int)
memcpy_async = call("aclrtMemcpyAsync", Address, Size, Address, Size, Int, Address)
memset = call("aclrtMemset", Address, Size, Int, Size)
memset_async = call("aclrtMemsetAsync", Address, Size, Int, Size, Address)
get_mem_info = call("aclrtGetMemInfo", Int, Out(Size), Out(Size))

_launched: dict[int, tuple[Callable[[Any], object], Any]] = {}
_tickets = itertools.count(1)


@ctypes.CFUNCTYPE(None, Address)
def _run_launched(ticket: int) -> None:
    function, arguments = _launched.pop(ticket)
    function(arguments)


def launch_callback(
    function: Callable[[Any], object], arguments: Any, block: int, stream: int
) -> int:
    """Has `process_report` call `function(arguments)` when the stream gets this far."""
    ticket = next(_tickets)
    _launched[ticket] = (function, arguments)
    code = _launch_callback(_run_launched, ticket, block, stream)
    if code != SUCCESS:
        del _launched[ticket]
    return code
