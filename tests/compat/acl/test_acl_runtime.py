"""ACL's set-up, memory, streams, callbacks and helpers."""

import ctypes as c
import threading

import acl_binding as b
import numpy as np
import pytest
from acl_binding import acl, ok, out, recent

pytestmark = pytest.mark.threaded

BLOCK, NO_BLOCK = 1, 0
LONG = 60_000  # milliseconds that only a failing test waits


def malloc(size):
    return out(c.c_void_p, acl.aclrtMalloc, ..., size, 0)


def test_calls_out_of_order(tmp_path):
    handle = c.byref(c.c_void_p())
    assert acl.aclrtSetDevice(0) == b.UNINITIALIZE
    assert "aclrtSetDevice" in recent() and "call aclInit" in recent()
    assert acl.aclInit(bytes(tmp_path / "acl.json")) == b.INVALID_FILE
    (tmp_path / "acl.json").write_text("{}")
    ok(acl.aclInit(bytes(tmp_path / "acl.json")))
    assert acl.aclInit(None) == b.REPEAT_INITIALIZE
    assert acl.aclrtCreateStream(handle) == b.CONTEXT_NULL
    assert acl.aclmdlLoadFromFile(b"net.om", handle) == b.CONTEXT_NULL
    assert acl.aclrtSetDevice(1) == b.INVALID_DEVICE

    ok(acl.aclrtSetDevice(0))
    default = out(c.c_void_p, acl.aclrtGetCurrentContext)
    context = out(c.c_void_p, acl.aclrtCreateContext, ..., 0)
    assert out(c.c_void_p, acl.aclrtGetCurrentContext) == context != default
    stream = out(c.c_void_p, acl.aclrtCreateStream)
    assert acl.aclrtDestroyContext(default) == b.INVALID_PARAM
    ok(acl.aclrtDestroyContext(context))
    assert acl.aclrtSynchronizeStream(stream) == b.INVALID_PARAM
    assert acl.aclrtSetCurrentContext(context) == b.INVALID_PARAM
    ok(acl.aclrtResetDevice(0))
    assert acl.aclrtGetCurrentContext(handle) == b.CONTEXT_NULL
    ok(acl.aclFinalize())
    assert acl.aclFinalize() == b.REPEAT_FINALIZE


def test_every_call_survives_null_pointers(device):
    fine_with_zeros = {"aclrtSetDevice", "aclrtResetDevice", "aclrtSynchronizeDevice"}
    fine_with_zeros |= {"aclrtSubscribeReport", "aclrtUnSubscribeReport"}
    fine_with_zeros |= {"aclrtSynchronizeStream", "aclrtSynchronizeStreamWithTimeout"}
    fine_with_zeros |= {f"aclrtMem{verb}{way}" for verb in ("cpy", "set") for way in ("", "Async")}
    fine_with_zeros |= {"aclrtSetExceptionInfoCallback"}
    assert len(b.PROTOTYPES) > 100
    for result, name, _ in b.PROTOTYPES:
        if name not in ("aclFinalize", "openatc_acl_log_failures"):
            function = getattr(acl, name)
            code = function(*[kind() for kind in function.argtypes])
            assert result != "aclError" or (code == 0) == (name in fine_with_zeros), name
            ok(acl.aclrtSetDevice(0))


@pytest.mark.parametrize(
    ("create", "destroy"),
    [
        (lambda: acl.aclCreateDataBuffer(None, 0), acl.aclDestroyDataBuffer),
        (acl.aclmdlCreateDataset, acl.aclmdlDestroyDataset),
        (acl.aclmdlCreateDesc, acl.aclmdlDestroyDesc),
        (lambda: out(c.c_void_p, acl.aclrtCreateStream), acl.aclrtDestroyStream),
        (lambda: out(c.c_void_p, acl.aclrtCreateEvent), acl.aclrtDestroyEvent),
        (lambda: malloc(8), acl.aclrtFree),
    ],
)
def test_stale_and_foreign_handles(device, create, destroy):
    handle = create()
    assert destroy(acl.aclopCreateAttr()) == b.INVALID_PARAM
    ok(destroy(handle))
    assert destroy(handle) == b.INVALID_PARAM


def test_memory():
    block, host = malloc(8), c.create_string_buffer(16)
    assert block % 64 == 0
    ok(acl.aclrtMemset(block, 8, ord("."), 8))
    ok(acl.aclrtMemcpy(block + 2, 6, b"abc", 3, 1))
    ok(acl.aclrtMemcpy(host, 16, block, 8, 2))
    assert host.value == b"..abc..."
    assert acl.aclrtMemcpy(host, 4, block, 8, 2) == b.INVALID_PARAM
    assert acl.aclrtMemcpy(host, 16, block + 1, 8, 2) == b.INVALID_PARAM
    assert "ends after 7" in recent()
    assert acl.aclrtMemcpy(None, 8, block, 8, 2) == b.INVALID_PARAM
    assert acl.aclrtMemset(block, 99, 0, 9) == b.INVALID_PARAM
    for size in (2**60, 2**64 - 1):
        assert acl.aclrtMalloc(c.byref(c.c_void_p()), size, 0) == b.BAD_ALLOC
    ok(acl.aclrtFree(block))


def test_streams_are_asynchronous_and_ordered(stream):
    other, event = out(c.c_void_p, acl.aclrtCreateStream), out(c.c_void_p, acl.aclrtCreateEvent)
    first, second, block = np.zeros(4, np.uint8), np.zeros(4, np.uint8), malloc(4)
    seen = []
    callback = b.Callback(
        lambda data: seen.append((data, first[0], acl.aclrtSynchronizeStream(stream)))
    )
    assert acl.aclrtLaunchCallback(callback, 5, BLOCK, stream) == b.NO_SUBSCRIBER
    ok(acl.aclrtSubscribeReport(threading.get_ident(), stream))

    ok(acl.aclrtMemsetAsync(first.ctypes.data, 4, 1, 4, stream))
    ok(acl.aclrtLaunchCallback(callback, 5, BLOCK, stream))
    ok(acl.aclrtMemsetAsync(block, 4, 2, 4, stream))
    ok(acl.aclrtMemcpyAsync(first.ctypes.data, 4, block, 4, 2, stream))
    ok(acl.aclrtFree(block))
    ok(acl.aclrtRecordEvent(event, stream))
    ok(acl.aclrtStreamWaitEvent(other, event))
    ok(acl.aclrtMemcpyAsync(second.ctypes.data, 4, first.ctypes.data, 4, 0, other))
    assert acl.aclrtSynchronizeStreamWithTimeout(other, 10) == b.SYNC_TIMEOUT

    ok(acl.aclrtProcessReport(LONG))
    ok(acl.aclrtSynchronizeStream(other))
    assert seen == [(5, 1, 0)] and second.tolist() == [2] * 4
    assert acl.aclrtProcessReport(1) == b.REPORT_TIMEOUT


def test_a_callback_runs_on_the_subscribed_thread_without_blocking(stream):
    go, seen = threading.Event(), []
    thread = threading.Thread(
        target=lambda: go.wait() and acl.aclrtProcessReport(LONG), daemon=True
    )
    thread.start()
    callback = b.Callback(lambda _: seen.append(threading.get_ident()))
    ok(acl.aclrtSubscribeReport(thread.ident, stream))
    ok(acl.aclrtLaunchCallback(callback, None, NO_BLOCK, stream))
    ok(acl.aclrtSynchronizeStream(stream))
    assert acl.aclrtProcessReport(1) == b.REPORT_TIMEOUT
    go.set()
    thread.join()
    assert seen == [thread.ident]
    ok(acl.aclrtUnSubscribeReport(thread.ident, stream))


def test_destroying_a_stream_finishes_its_work_but_not_its_callbacks(stream):
    data, seen = np.zeros(1, np.uint8), []
    callback = b.Callback(seen.append)
    ok(acl.aclrtSubscribeReport(threading.get_ident(), stream))
    ok(acl.aclrtLaunchCallback(callback, None, BLOCK, stream))
    ok(acl.aclrtMemsetAsync(data.ctypes.data, 1, 7, 1, stream))
    ok(acl.aclrtDestroyStream(stream))
    assert acl.aclrtProcessReport(1) == b.REPORT_TIMEOUT
    assert data[0] == 7 and seen == []


def test_tensor_descriptions():
    desc = b.tensor_desc([2, 3], b.INT64)
    assert (acl.aclGetTensorDescSize(desc), acl.aclGetTensorDescElementCount(desc)) == (48, 6)
    assert (acl.aclGetTensorDescType(desc), acl.aclGetTensorDescFormat(desc)) == (b.INT64, b.ND)
    assert acl.aclGetTensorDescDimV2(desc, 2, c.byref(c.c_int64())) == b.INVALID_PARAM
    sizes = [acl.aclGetTensorDescSize(b.tensor_desc(d)) for d in ([], [-1, 3], [2**40, 2**40])]
    assert sizes == [4, 0, 0]


def test_float16_agrees_with_numpy():
    bits = np.arange(2**16, dtype=np.uint16)
    values = bits.view(np.float16).astype(np.float32)
    np.testing.assert_array_equal([acl.aclFloat16ToFloat(x) for x in bits.tolist()], values)
    finite = values[:0x7C00]
    ties = (finite + np.append(finite[1:], np.float32(2**16))) / 2
    edges = np.float32([np.inf, -np.inf, -0.0, 1e30, 1e-40])
    cases = np.concatenate([finite, -ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), edges])
    with np.errstate(over="ignore"):
        expected = cases.astype(np.float16).view(np.uint16)
    np.testing.assert_array_equal([acl.aclFloatToFloat16(x) for x in cases.tolist()], expected)
    assert np.isnan(acl.aclFloat16ToFloat(acl.aclFloatToFloat16(np.nan)))


def test_the_log_has_a_threshold(capfd, monkeypatch):
    monkeypatch.setenv("ASCEND_GLOBAL_LOG_LEVEL", "2")
    for level in (1, 2):
        acl.aclAppLog(level, b"main", b"app.c", 9, b"%d left", 3)
    assert capfd.readouterr().err == "[WARNING] app.c:9 main: 3 left\n"
