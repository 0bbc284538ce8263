"""Single operators that are compiled while the program runs."""

import ctypes as c
import json

import acl_binding as b
import numpy as np
import pytest
from acl_binding import acl, ok, recent, zeros

import openatc
from onnx_helpers import node_model, random, run_onnxruntime

TYPES = {"float32": 0, "float16": 1, "int8": 2, "int32": 3, "int64": 9}
NHWC, FRACTAL_NZ, UNDEFINED, GE_FAILURE = 1, 29, -1, 500002
SYSTEM = (0, 0, None)  # the engine, the kind of source, and no path


def desc(array, layout=b.ND, dims=None):
    dims = array.shape if dims is None else dims
    dtype = TYPES[array.dtype.name]
    return acl.aclCreateTensorDesc(dtype, len(dims), b.array_of(c.c_int64, dims), layout)


def constant(array):
    handle = desc(array)
    ok(acl.aclSetTensorConst(handle, array.ctypes.data, array.nbytes))
    return handle


def counted(handles, arrays=None):
    lists = [handles] if arrays is None else [handles, [b.buffer(array) for array in arrays]]
    return len(handles), *(b.array_of(c.c_void_p, items) for items in lists)


def finish(code):
    return code or acl.aclrtSynchronizeStream(None)


def run(op, descs, inputs, y, attrs=None, y_desc=None):
    lists = (*counted(descs, inputs), *counted([y_desc or desc(y)], [y]))
    return finish(acl.aclopCompileAndExecuteV2(op, *lists, attrs, *SYSTEM, None))


def execute(op, descs, inputs, y):
    lists = (*counted(descs, inputs), *counted([desc(y)], [y]))
    return finish(acl.aclopExecuteV2(op, *lists, None, None))


pytestmark = pytest.mark.usefixtures("device")


def test_each_format_and_attribute_has_its_own_model():
    x, weights = random(1, 3, 3, 3), random(3, 3, 3, 3, seed=1)
    absent = acl.aclCreateTensorDesc(UNDEFINED, 0, None, UNDEFINED)
    for layout, axes, pad in ((b.NCHW, (0, 1, 2, 3), 1), (NHWC, (0, 3, 1, 2), 1), (b.ND, None, 0)):
        attrs = acl.aclopCreateAttr()
        for name, value in ((b"strides", 1), (b"pads", pad)):
            ok(acl.aclopSetAttrListInt(attrs, name, 4, b.array_of(c.c_int64, [value] * 4)))
        filters = np.ascontiguousarray(weights.transpose(axes or range(4)))
        (expected,) = run_onnxruntime(*node_model("Conv", [x, filters], pads=[pad] * 4))
        y, descs = np.zeros_like(expected), [desc(x, b.NCHW), desc(weights, layout), absent]
        lists = (*counted(descs, [x, weights, zeros(0)]), *counted([desc(y)], [y]))
        ok(finish(acl.aclopCompileAndExecute(b"Conv2D", *lists, attrs, *SYSTEM, None)))
        np.testing.assert_allclose(y, expected, atol=1e-5)


@pytest.mark.parametrize("dims", [[2, 3], [-1, 3], [-2]])
def test_compiles_for_execute(dims):
    x, y = random(2, 3), zeros(2, 3)
    assert execute(b"Neg", [desc(x)], [x], y) == b.OP_NOT_FOUND
    general = counted([desc(x, dims=dims)])
    ok(acl.aclopCompile(b"Neg", *general, *general, None, *SYSTEM))
    ok(execute(b"Neg", [desc(x)], [x], y))
    np.testing.assert_array_equal(y, -x)


def test_a_range_bounds_the_model():
    free = b.tensor_desc([-1])
    ok(acl.aclSetTensorShapeRange(free, 1, b.array_of(c.c_int64, [2, 4])))
    ok(acl.aclopCompile(b"Neg", *counted([free]), *counted([free]), None, *SYSTEM))
    codes = [execute(b"Neg", [desc(zeros(n))], [zeros(n)], zeros(n)) for n in (1, 2, 4, 5)]
    assert codes == [b.OP_INPUT_NOT_MATCH, 0, 0, b.OP_INPUT_NOT_MATCH]


def test_a_constant_is_part_of_the_case():
    x, y = random(4, 4), np.zeros(4, np.int32)
    for axis in (0, 1, 0):
        free = desc(y, dims=[-1])
        ok(run(b"ArgMaxV2", [desc(x), constant(np.int32([axis]))], [x, zeros(0)], y, y_desc=free))
        assert y.tolist() == x.argmax(axis).tolist() and b.dims_of(free) == [4]


def test_a_const_value_matches_only_itself(tmp_path):
    axis = {"shape": [1], "type": "int32", "is_const": True, "const_value": [-1]}
    case = {
        "op": "ArgMaxV2",
        "input_desc": [{"shape": [5], "type": "float"}, axis],
        "output_desc": [{"shape": [1], "type": "int32"}],
    }
    (tmp_path / "ops.json").write_text(json.dumps([case]))
    openatc.compile(None, tmp_path, singleop=tmp_path / "ops.json")
    ok(acl.aclopSetModelDir(bytes(tmp_path)))
    x, y = np.float32([1, 2, 9, 9, 3]), np.zeros(1, np.int32)
    for other in (constant(np.int32([0])), desc(y)):
        assert execute(b"ArgMaxV2", [desc(x), other], [x, y], y) == b.OP_INPUT_NOT_MATCH
    ok(execute(b"ArgMaxV2", [desc(x), constant(np.int32([-1]))], [x, zeros(0)], y))
    assert y.tolist() == [2]


def test_mistakes():
    x, attrs = random(4), acl.aclopCreateAttr()
    assert run(b"Nothing", [desc(x)], [x], zeros(4)) == GE_FAILURE and "Nothing" in recent()
    assert run(b"Neg", [desc(x)], [x], zeros(5)) == GE_FAILURE
    assert run(b"Neg", [desc(x)], [x], zeros(3), y_desc=desc(x)) == b.OP_OUTPUT_NOT_MATCH
    assert run(b"Neg", [desc(x)], [x[:3]], zeros(4)) == b.OP_INPUT_NOT_MATCH
    assert run(b"Neg", [desc(x, dims=[-1])], [x], zeros(4)) == b.OP_INPUT_NOT_MATCH
    assert run(b"Neg", [attrs], [x], zeros(4)) == b.INVALID_PARAM
    assert run(b"Neg", [desc(x, FRACTAL_NZ)], [x], zeros(4)) == b.NOT_SUPPORTED
    short = desc(x)
    ok(acl.aclSetTensorConst(short, x.ctypes.data, 4))
    assert run(b"Neg", [short], [x], zeros(4)) == GE_FAILURE
    ok(acl.aclopSetAttrFloat(attrs, b"slope", 0.5))
    assert run(b"LeakyRelu", [desc(x)], [x], zeros(4), attrs) == GE_FAILURE
    assert "negative_slope" in recent()
    ports = counted([desc(x)])
    assert acl.aclopCompile(b"Neg", *ports, *ports, None, 0, 1, b"neg.py") == b.NOT_SUPPORTED


def test_cast():
    x, y = random(5), np.zeros(5, np.float16)
    tensors = (desc(x), b.buffer(x), desc(y), b.buffer(y))
    ok(finish(acl.aclopCast(*tensors, 0, None)))
    np.testing.assert_array_equal(y, x.astype(np.float16))
    assert acl.aclopCast(*tensors, 1, None) == GE_FAILURE and "truncate" in recent()


@pytest.mark.parametrize(
    ("operands", "results"), [("float16", "float16"), ("float16", "float32"), ("int8", "int32")]
)
def test_gemm(operands, results):
    def gemm(flip, scales, a, other, out, lda=-1):
        alpha, beta = (np.array(scale, results) for scale in scales)
        a = np.ascontiguousarray(a.T if flip else a)
        matrices = [a.ctypes.data, lda, TYPES[operands], other.ctypes.data, 4, TYPES[operands]]
        result = [beta.ctypes.data, out.ctypes.data, -1, TYPES[results]]
        return finish(
            acl.aclblasGemmEx(flip, 0, 0, 2, 4, 3, alpha.ctypes.data, *matrices, *result, 0, None)
        )

    a, other, old = np.arange(6).reshape(2, 3), np.arange(-6, 6).reshape(3, 4), np.ones((2, 4))
    given = (a.astype(operands), other.astype(operands))
    for flip in (0, 1):
        out = old.astype(results)
        ok(gemm(flip, (2, 3), *given, out))
        np.testing.assert_array_equal(out, 2 * a @ other + 3 * old)
    out.view(np.uint8)[:] = 0xFF  # NaN
    ok(gemm(0, (1, 0), *given, out))
    np.testing.assert_array_equal(out, a @ other)
    assert gemm(0, (1, 0), *given, out, lda=8) == b.INVALID_PARAM
