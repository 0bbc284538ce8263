import ctypes as c

import pytest
from acl_binding import acl, ok, out


@pytest.fixture
def device():
    ok(acl.aclInit(None))
    ok(acl.aclrtSetDevice(0))
    yield
    ok(acl.aclFinalize())


@pytest.fixture
def stream(device):
    return out(c.c_void_p, acl.aclrtCreateStream)
