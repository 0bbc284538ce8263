"""Calls the built library through ctypes, with the prototypes and constants of its headers."""

import ctypes as c
import re

import numpy as np

from scripts.sources import BUILD, ROOT

NAMES = ["acl", "acl_base", "acl_rt", "acl_mdl", "acl_op", "acl_op_compiler", "acl_npu_only"]
HEADERS = [ROOT / f"include/acl/{name}.h" for name in (*NAMES, "ops/acl_cblas")]
TEXT = "\n".join(path.read_text() for path in HEADERS)
PROTOTYPES = re.findall(r"^ACL_FUNC_VISIBILITY\s+([^;(]*?)\s*(\w+)\(([^;]*)\);", TEXT, re.MULTILINE)
SCALARS = {
    "void": None,
    "float": c.c_float,
    "aclFloat16": c.c_uint16,
    "uint8_t": c.c_uint8,
    "uint32_t": c.c_uint32,
    "int64_t": c.c_int64,
    "uint64_t": c.c_uint64,
    "size_t": c.c_size_t,
    **dict.fromkeys(["aclrtContext", "aclrtStream", "aclrtEvent", "aclrtCallback"], c.c_void_p),
}
Callback = c.CFUNCTYPE(None, c.c_void_p)

# ACL's published numbers, not read from our headers.
FLOAT, INT32, INT64 = 0, 3, 9
NCHW, ND = 0, 2
INVALID_PARAM, UNINITIALIZE, REPEAT_INITIALIZE, INVALID_FILE = range(100000, 100004)
INVALID_MODEL_ID, PARSE_MODEL = 100011, 100013
INPUT_NOT_MATCH, OUTPUT_NOT_MATCH, NOT_DYNAMIC = range(100017, 100020)
OP_INPUT_NOT_MATCH, OP_OUTPUT_NOT_MATCH, OP_ATTR_NOT_MATCH, OP_NOT_FOUND = range(100021, 100025)
REPEAT_FINALIZE, CONTEXT_NULL, NO_SUBSCRIBER, BATCH_SIZE_INVALID = 100037, 107002, 107015, 145013
BAD_ALLOC, NOT_SUPPORTED, INVALID_DEVICE = range(200000, 200003)
REPORT_TIMEOUT, SYNC_TIMEOUT = 507012, 507046


class IODims(c.Structure):
    _fields_ = [("name", c.c_char * 128), ("count", c.c_size_t), ("dims", c.c_int64 * 128)]

    def tolist(self):
        return self.dims[: self.count]


def _ctype(declaration):
    if declaration.startswith("const char*") and declaration.count("*") == 1:
        return c.c_char_p
    if "*" in declaration or "[" in declaration:
        return c.c_void_p
    return SCALARS.get(declaration.split()[0], c.c_int)


acl = c.CDLL(str(BUILD / "lib/libopenatc.so"))
for _result, _name, _parameters in PROTOTYPES:
    _declarations = [text.strip() for text in _parameters.split(",")]
    getattr(acl, _name).restype = _ctype(_result)
    getattr(acl, _name).argtypes = [_ctype(d) for d in _declarations if d not in ("void", "...")]


def recent():
    return acl.aclGetRecentErrMsg().decode()


def ok(code):
    assert code == 0, recent()


def out(kind, function, *arguments):
    """Calls a function whose result goes where `...` stands, or else last."""
    result = kind()
    arguments = arguments if any(a is ... for a in arguments) else (*arguments, ...)
    ok(function(*[c.byref(result) if a is ... else a for a in arguments]))
    return result.tolist() if kind is IODims else getattr(result, "value", result)


def array_of(kind, items):
    return (kind * len(items))(*items)


def buffer(array):
    return acl.aclCreateDataBuffer(array.ctypes.data, array.nbytes)


def dataset(*arrays):
    handle = acl.aclmdlCreateDataset()
    for array in arrays:
        ok(acl.aclmdlAddDatasetBuffer(handle, buffer(array)))
    return handle


def tensor_desc(dims, dtype=FLOAT):
    return acl.aclCreateTensorDesc(dtype, len(dims), array_of(c.c_int64, dims), ND)


def dims_of(desc):
    rank = acl.aclGetTensorDescNumDims(desc)
    return [out(c.c_int64, acl.aclGetTensorDescDimV2, desc, axis) for axis in range(rank)]


def load(path):
    """The model's id and description."""
    model = out(c.c_uint32, acl.aclmdlLoadFromFile, bytes(path))
    desc = acl.aclmdlCreateDesc()
    ok(acl.aclmdlGetDesc(desc, model))
    return model, desc


def zeros(*shape):
    return np.zeros(shape, np.float32)
