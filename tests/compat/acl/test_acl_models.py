"""Loading, describing and running models and single operators through ACL."""

import ctypes as c
import json
import subprocess

import acl_binding as b
import numpy as np
import pytest
from acl_binding import acl, dataset, ok, out, recent, zeros

import openatc
from file_samples import OTHER_FILES
from onnx_helpers import parse, random

SUBTRACT = "g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }"
DOUBLE = "g (float[N,1,H,W] x) => (float[N,1,?,W] y) { y = Concat<axis=2>(x, x) }"
ANY_INPUT = 2**64 - 1

pytestmark = [pytest.mark.usefixtures("device"), pytest.mark.threaded]


@pytest.fixture
def compiled(tmp_path):
    def compile_text(text, **flags):
        openatc.compile(parse(text), tmp_path / "model", **flags)
        return tmp_path / "model.om"

    return compile_text


def test_description(compiled):
    model, desc = b.load(compiled(SUBTRACT, input_shape="a:2,3"))
    ok(acl.aclmdlUnload(model))
    assert (acl.aclmdlGetNumInputs(desc), acl.aclmdlGetNumOutputs(desc)) == (2, 1)
    assert [acl.aclmdlGetInputSizeByIndex(desc, i) for i in range(3)] == [24, 12, 0]
    assert acl.aclmdlGetOutputNameByIndex(desc, 0) == b"y"
    assert acl.aclmdlGetOutputDataType(desc, 0) == b.FLOAT
    assert acl.aclmdlGetInputFormat(desc, 0) == b.ND
    assert out(c.c_size_t, acl.aclmdlGetInputIndexByName, desc, b"b") == 1
    assert out(b.IODims, acl.aclmdlGetCurOutputDims, desc, 0) == [2, 3]
    assert acl.aclmdlGetInputDims(desc, 2, c.byref(b.IODims())) == b.INVALID_PARAM
    assert out(c.c_size_t, acl.aclmdlGetInputDynamicGearCount, desc, ANY_INPUT) == 0


def test_runs_from_memory_in_place_and_on_a_stream(compiled, stream):
    data = c.create_string_buffer(compiled(SUBTRACT, input_shape="a:2,3").read_bytes())
    model = out(c.c_uint32, acl.aclmdlLoadFromMem, data, len(data) - 1)
    c.memset(data, 0, len(data))
    a, step, y = random(2, 3), random(3), zeros(2, 3)
    ok(acl.aclmdlExecute(model, dataset(a, step), dataset(y)))
    np.testing.assert_array_equal(y, a - step)

    inputs, outputs = dataset(y, step), dataset(y)
    for _ in range(2):
        ok(acl.aclmdlExecuteAsync(model, inputs, outputs, stream))
    ok(acl.aclmdlDestroyDataset(inputs))
    ok(acl.aclmdlDestroyDataset(outputs))
    ok(acl.aclmdlUnload(model))
    ok(acl.aclrtSynchronizeStream(stream))
    np.testing.assert_array_equal(y, a - step - step - step)


def test_bad_runs(compiled):
    model, _ = b.load(compiled(SUBTRACT, input_shape="a:2,3"))
    a, step, y = random(2, 3), random(3), zeros(2, 3)
    inputs, outputs = dataset(a, step), dataset(y)
    assert acl.aclmdlExecute(model, dataset(a), outputs) == b.INPUT_NOT_MATCH
    assert acl.aclmdlExecute(model, dataset(a, step[:2]), outputs) == b.INPUT_NOT_MATCH
    assert '"b" is f32[3] and takes 12 bytes, but its buffer has 8' in recent()
    assert acl.aclmdlExecute(model, inputs, dataset(y[0])) == b.OUTPUT_NOT_MATCH
    assert acl.aclmdlExecute(model, inputs, dataset()) == b.OUTPUT_NOT_MATCH
    assert acl.aclmdlExecute(model, None, outputs) == b.INVALID_PARAM
    assert acl.aclmdlSetDynamicBatchSize(model, inputs, 1, 2) == b.NOT_DYNAMIC
    result = acl.aclmdlGetDatasetBuffer(outputs, 0)
    for address in (None, out(c.c_void_p, acl.aclrtMalloc, ..., 8, 0)):
        ok(acl.aclUpdateDataBuffer(result, address, 24))
        assert acl.aclmdlExecute(model, inputs, outputs) == b.INVALID_PARAM
    ok(acl.aclDestroyDataBuffer(result))
    assert acl.aclmdlExecute(model, inputs, outputs) == b.INVALID_PARAM
    ok(acl.aclmdlUnload(model))
    assert b.load(compiled(SUBTRACT))[0] != model
    assert acl.aclmdlExecute(model, inputs, dataset(y)) == b.INVALID_MODEL_ID
    assert acl.aclmdlUnload(model) == b.INVALID_MODEL_ID
    assert not y.any()


def test_bad_files(compiled, tmp_path):
    model = c.byref(c.c_uint32())
    assert acl.aclmdlLoadFromFile(bytes(tmp_path / "missing.om"), model) == b.INVALID_FILE
    assert all(word in recent() for word in ("missing.om", "cause:", "fix:"))
    data = compiled(SUBTRACT).read_bytes()
    assert acl.aclmdlLoadFromMem(data, len(data) // 2, model) == b.PARSE_MODEL
    for words, content in OTHER_FILES.items():
        assert acl.aclmdlLoadFromMem(content, len(content), model) != 0
        assert words in recent()
    strings = compiled("g (string[2] s) => (string[2] s) {}")
    assert acl.aclmdlLoadFromFile(bytes(strings), model) == b.NOT_SUPPORTED


def test_free_shapes(compiled, stream):
    model, desc = b.load(compiled(SUBTRACT, input_shape="a:1~8,3"))
    assert out(b.IODims, acl.aclmdlGetInputDims, desc, 0) == [-1, 3]
    assert acl.aclmdlGetInputSizeByIndex(desc, 0) == acl.aclmdlGetOutputSizeByIndex(desc, 0) == 96
    a, step, y = random(9, 3), random(3), zeros(4, 3)
    inputs, outputs = dataset(a, step), dataset(y)
    assert acl.aclmdlExecute(model, inputs, outputs) == b.INPUT_NOT_MATCH

    def run(rows):
        shape = b.tensor_desc([rows, 3])
        ok(acl.aclmdlSetDatasetTensorDesc(inputs, shape, 0))
        acl.aclDestroyTensorDesc(shape)
        ok(acl.aclmdlExecuteAsync(model, inputs, outputs, stream))
        return acl.aclrtSynchronizeStream(stream)

    assert [run(9), run(5)] == [b.INPUT_NOT_MATCH, b.OUTPUT_NOT_MATCH] and not y.any()
    for rows in (2, 4, 1):
        ok(run(rows))
        assert not y[rows:].any()
        assert b.dims_of(acl.aclmdlGetDatasetTensorDesc(outputs, 0)) == [rows, 3]
        np.testing.assert_array_equal(y[:rows], a[:rows] - step)


def test_an_output_that_depends_on_data_gets_memory(compiled):
    model, desc = b.load(compiled("g (float[4] x) => (int64[1,?] y) { y = NonZero(x) }"))
    assert acl.aclmdlGetOutputSizeByIndex(desc, 0) == 0
    x, outputs, result = np.float32([0, 5, 0, 7]), dataset(), acl.aclCreateDataBuffer(None, 0)
    ok(acl.aclmdlAddDatasetBuffer(outputs, result))
    ok(acl.aclmdlExecute(model, dataset(x), outputs))
    address = acl.aclGetDataBufferAddr(result)
    assert c.string_at(address, acl.aclGetDataBufferSizeV2(result)) == np.int64([1, 3]).tobytes()
    ok(acl.aclrtFree(address))


def test_new_memory_shows_no_earlier_request():
    for _ in range(3):
        address = out(c.c_void_p, acl.aclrtMalloc, ..., 1000, 0)
        assert address % 64 == 0 and c.string_at(address, 1024) == bytes(1024)
        c.memset(address, 7, 1024)
        ok(acl.aclrtFree(address))


def set_dims(model, inputs, index, *dims):
    given = b.IODims(count=len(dims), dims=dims)
    return acl.aclmdlSetInputDynamicDims(model, inputs, index, c.byref(given))


def listed_gears(desc):
    batches = out(c.c_uint64 * 129, acl.aclmdlGetDynamicBatch, desc)
    sizes = out(c.c_uint64 * 257, acl.aclmdlGetDynamicHW, desc, ANY_INPUT)
    count = out(c.c_size_t, acl.aclmdlGetInputDynamicGearCount, desc, ANY_INPUT)
    dims = out(b.IODims * 2, acl.aclmdlGetInputDynamicDims, desc, ANY_INPUT, ..., 2)
    flat = [size for gear in dims[:count] for size in gear.tolist()]
    return batches[1 : 1 + batches[0]] + sizes[1 : 1 + 2 * sizes[0]] + flat


@pytest.mark.parametrize(
    ("flags", "choose", "gears", "shapes", "refusal"),
    [
        (
            {"input_shape": "x:-1,1,2,3", "dynamic_batch_size": "1,4"},
            acl.aclmdlSetDynamicBatchSize,
            [(1,), (4,)],
            [(1, 1, 2, 3), (4, 1, 2, 3)],
            b.BATCH_SIZE_INVALID,
        ),
        (
            {"input_shape": "x:1,1,-1,-1", "dynamic_image_size": "2,5;4,3"},
            acl.aclmdlSetDynamicHWSize,
            [(2, 5), (4, 3)],
            [(1, 1, 2, 5), (1, 1, 4, 3)],
            b.INVALID_PARAM,
        ),
        (
            {"input_shape": "x:-1,1,2,-1", "dynamic_dims": "1,5;3,2", "input_format": "ND"},
            set_dims,
            [(1, 1, 2, 5), (3, 1, 2, 2)],
            [(1, 1, 2, 5), (3, 1, 2, 2)],
            b.INVALID_PARAM,
        ),
    ],
)
def test_gears(compiled, flags, choose, gears, shapes, refusal):
    model, desc = b.load(compiled(DOUBLE, **flags))
    assert listed_gears(desc) == [size for gear in gears for size in gear]
    assert acl.aclmdlGetNumInputs(desc) == 2
    index = out(c.c_size_t, acl.aclmdlGetInputIndexByName, desc, b"ascend_mbatch_shape_data")
    largest = np.prod(shapes[1])
    assert acl.aclmdlGetInputSizeByIndex(desc, 0) == 4 * largest
    assert acl.aclmdlGetOutputSizeByIndex(desc, 0) == 8 * largest
    x, y = random(largest), zeros(2 * largest)
    selector = np.zeros(acl.aclmdlGetInputSizeByIndex(desc, index), np.uint8)
    inputs, outputs = dataset(x, selector), dataset(y)
    assert acl.aclmdlExecute(model, inputs, outputs) == b.INPUT_NOT_MATCH
    assert choose(model, inputs, index, *[7] * len(gears[0])) == refusal
    assert choose(model, inputs, 0, *gears[0]) == b.INVALID_PARAM
    for gear, shape in zip(gears, shapes, strict=True):
        expected = np.tile(x[: np.prod(shape)].reshape(shape), (1, 1, 2, 1))
        ok(choose(model, inputs, index, *gear))
        assert out(b.IODims, acl.aclmdlGetCurOutputDims, desc, 0) == list(expected.shape)
        ok(acl.aclmdlExecute(model, inputs, outputs))
        np.testing.assert_array_equal(y[: expected.size], expected.ravel())


def test_single_operators(tmp_path, stream):
    def case(op, inputs, result, **attrs):
        def tensors(shapes):
            return [{"format": "ND", "shape": shape, "type": "float"} for shape in shapes]

        listed = [{"name": name, "type": "float", "value": value} for name, value in attrs.items()]
        return {
            "op": op,
            "input_desc": tensors(inputs),
            "output_desc": tensors([result]),
            "attr": listed,
        }

    cases = [case("LeakyRelu", [[4]], [4], negative_slope=slope) for slope in (0.1, 0.5)]
    cases.append(case("Sub", [[-1], [1]], [-1]))
    (tmp_path / "ops.json").write_text(json.dumps(cases))
    flags = ["--singleop=ops.json", "--output=models", "--soc_version=Ascend310"]
    subprocess.run(["atc", *flags], cwd=tmp_path, check=True)
    assert acl.aclopSetModelDir(bytes(tmp_path / "missing")) == b.INVALID_FILE
    ok(acl.aclopSetModelDir(bytes(tmp_path)))

    def execute(op, inputs, result, result_desc, slope=None):
        attrs = acl.aclopCreateAttr()
        if slope is not None:
            ok(acl.aclopSetAttrFloat(attrs, b"negative_slope", slope))
        lists = [
            [b.tensor_desc(array.shape) for array in inputs],
            [b.buffer(array) for array in inputs],
            [result_desc],
            [b.buffer(result)],
        ]
        lists = [b.array_of(c.c_void_p, handles) for handles in lists]
        code = acl.aclopExecuteV2(op, len(inputs), *lists[:2], 1, *lists[2:], attrs, stream)
        acl.aclopDestroyAttr(attrs)
        return code or acl.aclrtSynchronizeStream(stream)

    x, y, four = np.float32([-2, -1, 1, 2]), zeros(4), b.tensor_desc([4])
    for slope in (0.1, 0.5):
        ok(execute(b"LeakyRelu", [x], y, four, slope))
        np.testing.assert_allclose(y, np.where(x < 0, x * slope, x))
    assert execute(b"LeakyRelu", [x], y, four, 0.3) == b.OP_ATTR_NOT_MATCH
    assert execute(b"LeakyRelu", [x[:3]], y, four, 0.1) == b.OP_INPUT_NOT_MATCH
    assert execute(b"LeakyRelu", [x], y[:3], four, 0.1) == b.OP_OUTPUT_NOT_MATCH
    assert execute(b"LeakyRelu", [x], y, b.tensor_desc([4], b.INT32), 0.1) == b.OP_OUTPUT_NOT_MATCH
    assert execute(b"Relu", [x], y, four) == b.OP_NOT_FOUND
    free = b.tensor_desc([-1])
    ok(execute(b"Sub", [x[:3], x[3:]], y, free))
    assert b.dims_of(free) == [3] and y[:3].tolist() == [-4, -3, -1]


def test_loads_with_the_callers_memory(compiled):
    path = compiled(SUBTRACT, input_shape="a:2,3")
    work, weights = c.c_size_t(), c.c_size_t()
    ok(acl.aclmdlQuerySize(bytes(path), c.byref(work), c.byref(weights)))
    memory = [
        argument
        for size in (work.value, weights.value)
        for argument in (out(c.c_void_p, acl.aclrtMalloc, ..., size, 0), size)
    ]
    data = path.read_bytes()
    for model in (
        out(c.c_uint32, acl.aclmdlLoadFromFileWithMem, bytes(path), ..., *memory),
        out(c.c_uint32, acl.aclmdlLoadFromMemWithMem, data, len(data), ..., *memory),
    ):
        a, step, y = random(2, 3), random(3), zeros(2, 3)
        ok(acl.aclmdlExecute(model, dataset(a, step), dataset(y)))
        np.testing.assert_array_equal(y, a - step)


def test_a_loaded_operator_matches_on_attributes_of_every_kind(tmp_path, stream):
    def port(shape):
        return [{"format": "NCHW", "shape": shape, "type": "float"}]

    attributes = [
        {"name": "ksize", "type": "list_int", "value": [1, 1, 1, 2]},
        {"name": "strides", "type": "list_int", "value": [1, 1, 1, 2]},
        {"name": "ceil_mode", "type": "bool", "value": True},
        {"name": "data_format", "type": "string", "value": "NCHW"},
    ]
    shapes = [[1, 1, 1, 3], [1, 1, 1, 2]]
    entry = {"op": "MaxPoolV3", "input_desc": port(shapes[0]), "output_desc": port(shapes[1])}
    (tmp_path / "ops.json").write_text(json.dumps([{**entry, "attr": attributes}]))
    subprocess.run(["atc", "--singleop=ops.json", "--output=."], cwd=tmp_path, check=True)
    data = next(tmp_path.glob("*.om")).read_bytes()
    ok(acl.aclopLoad(data, len(data)))

    x, y = np.float32([1, 5, 3]), zeros(2)
    handles = [b.tensor_desc(shapes[0]), b.buffer(x), b.tensor_desc(shapes[1]), b.buffer(y)]
    lists = [b.array_of(c.c_void_p, [handle]) for handle in handles]
    attrs = acl.aclopCreateAttr()
    for name in (b"ksize", b"strides"):
        ok(acl.aclopSetAttrListInt(attrs, name, 4, b.array_of(c.c_int64, [1, 1, 1, 2])))
    ok(acl.aclopSetAttrString(attrs, b"data_format", b"NCHW"))
    for ceil_mode, code in ((0, b.OP_ATTR_NOT_MATCH), (1, 0)):
        ok(acl.aclopSetAttrBool(attrs, b"ceil_mode", ceil_mode))
        assert acl.aclopExecute(b"MaxPoolV3", 1, *lists[:2], 1, *lists[2:], attrs, stream) == code
    ok(acl.aclrtSynchronizeStream(stream))
    assert y.tolist() == [5, 3]
