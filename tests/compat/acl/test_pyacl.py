"""The Python module `acl`, called as Ascend's samples call it."""

import gc
import threading

import acl_binding as b
import numpy as np
import pytest

import openatc
from onnx_helpers import parse, random
from vendor_packages import import_stand_in

acl = import_stand_in("ascend", "acl")
NPY_FLOAT32 = 11
SUBTRACT = "g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }"

pytestmark = pytest.mark.usefixtures("device")


def result(pair):
    assert pair[1] == 0, acl.get_recent_err_msg()
    return pair[0]


def on_device(array):
    address = result(acl.rt.malloc(array.nbytes, 0))
    source = acl.util.bytes_to_ptr(array.tobytes())
    assert acl.rt.memcpy(address, array.nbytes, source, array.nbytes, 1) == 0
    return acl.create_data_buffer(address, array.nbytes)


def dataset(*arrays):
    handle = acl.mdl.create_dataset()
    for array in arrays:
        assert acl.mdl.add_dataset_buffer(handle, on_device(array)) == (handle, 0)
    return handle


def output(outputs, shape):
    address = acl.get_data_buffer_addr(acl.mdl.get_dataset_buffer(outputs, 0))
    return acl.util.ptr_to_numpy(address, shape, NPY_FLOAT32)


@pytest.fixture
def load(tmp_path):
    def compile_and_load(text, **flags):
        model = result(
            acl.mdl.load_from_file(openatc.compile(parse(text), tmp_path / "m", **flags))
        )
        desc = acl.mdl.create_desc()
        assert acl.mdl.get_desc(desc, model) == 0
        return model, desc

    return compile_and_load


def test_describes_and_runs_a_model_with_gears(load):
    model, desc = load(SUBTRACT, input_shape="a:-1,3", dynamic_batch_size="2,4")
    assert acl.mdl.get_input_dims(desc, 0) == ({"name": "a", "dimCount": 2, "dims": [-1, 3]}, 0)
    assert acl.mdl.get_dynamic_batch(desc) == ({"batchCount": 2, "batch": [2, 4]}, 0)
    assert acl.mdl.get_output_size_by_index(desc, 0) == 48
    assert acl.mdl.get_output_name_by_index(desc, np.int64(0)) == "y"
    index = result(acl.mdl.get_input_index_by_name(desc, "ascend_mbatch_shape_data"))
    a, step = random(2, 3), random(3)
    inputs, outputs = dataset(a, step, np.zeros(1, np.int64)), dataset(b.zeros(4, 3))
    assert acl.mdl.set_dynamic_batch_size(model, inputs, index, 3) == b.BATCH_SIZE_INVALID
    assert acl.mdl.set_dynamic_batch_size(model, inputs, index, 2) == 0
    assert acl.mdl.execute(model, inputs, outputs) == 0
    dims = result(acl.mdl.get_cur_output_dims(desc, 0))["dims"]
    np.testing.assert_array_equal(output(outputs, dims), a - step)


def test_lists_and_chooses_the_other_gears(load):
    text = "g (float[1,1,H,W] x) => (float[1,1,H,W] y) { y = Neg(x) }"
    _, desc = load(text, input_shape="x:1,1,-1,-1", dynamic_image_size="2,3;4,5")
    assert acl.mdl.get_dynamic_hw(desc, -1) == ({"hwCount": 2, "hw": [[2, 3], [4, 5]]}, 0)
    model, desc = load(text, input_shape="x:1,1,-1,-1", dynamic_dims="2,3;4,5")
    gears = result(acl.mdl.get_input_dynamic_dims(desc, -1, 2))
    assert [gear["dims"] for gear in gears] == [[1, 1, 2, 3], [1, 1, 4, 5]]
    assert acl.mdl.get_input_dynamic_dims(desc, -1, 1) == ([], b.INVALID_PARAM)
    inputs = dataset(b.zeros(20), b.zeros(4))
    assert acl.mdl.set_input_dynamic_dims(model, inputs, 1, gears[1]) == 0
    assert result(acl.mdl.get_cur_output_dims(desc, 0))["dims"] == [1, 1, 4, 5]
    assert acl.mdl.set_input_dynamic_dims(model, inputs, 1, {"dims": [1] * 200}) == b.INVALID_PARAM


def test_mistakes_give_codes(load):
    model, _ = load(SUBTRACT, input_shape="a:2,3")
    inputs = dataset(random(2, 3), random(3))
    assert acl.mdl.execute(model, inputs, dataset(b.zeros(5))) == b.OUTPUT_NOT_MATCH
    assert acl.mdl.execute(model, inputs, 12345) == b.INVALID_PARAM
    assert acl.mdl.execute(model + 1, inputs, inputs) == b.INVALID_MODEL_ID
    assert acl.mdl.load_from_file("missing.om") == (0, b.INVALID_FILE)
    assert acl.get_data_buffer_addr(None) == 0
    address = result(acl.rt.malloc(8, 0))
    assert acl.rt.memset(address, 64, 0, 64) == b.INVALID_PARAM
    with pytest.raises(RuntimeError, match="needs 9 bytes"):
        acl.util.ptr_to_bytes(address, 9)
    with pytest.raises(RuntimeError, match="is null"):
        acl.util.ptr_to_numpy(0, (1,), NPY_FLOAT32)
    with pytest.raises(TypeError):
        acl.rt.malloc(8)


def test_addresses_outlive_their_owners():
    count = 1 << 20  # so large that freeing unmaps it
    first = acl.util.bytes_to_ptr(np.full(count, 1, np.float32).tobytes())
    second = acl.util.numpy_to_ptr(np.full(2 * count, 2, np.float32)[::2])
    address = result(acl.rt.malloc_host(4 * count))
    view = acl.util.ptr_to_numpy(address, (count,), NPY_FLOAT32)
    for source, expected in ((first, 1), (second, 2)):
        assert acl.rt.memcpy(address, 4 * count, source, 4 * count, 0) == 0
        assert (view == expected).all()
    assert acl.rt.free_host(address) == 0
    gc.collect()
    assert (view == 2).all()


def test_a_callback_runs_on_the_started_thread(load, stream):
    model, _ = load(SUBTRACT, input_shape="a:1,3")
    a, step, seen, ended = random(1, 3), random(3), [], threading.Event()

    def serve(arguments):
        try:
            while True:
                acl.rt.process_report(*arguments)
        finally:
            ended.set()

    def look(outputs):
        seen.append((threading.get_ident(), output(outputs, (1, 3)).copy()))

    thread, outputs = result(acl.util.start_thread(serve, [10])), dataset(b.zeros(3))
    assert acl.rt.launch_callback(look, outputs, 1, stream) == b.NO_SUBSCRIBER
    assert acl.rt.subscribe_report(thread, stream) == 0
    assert acl.mdl.execute_async(model, dataset(a, step), outputs, stream) == 0
    assert acl.rt.launch_callback(look, outputs, 1, stream) == 0
    assert acl.rt.synchronize_stream(stream) == 0
    assert acl.util.stop_thread(thread) == 0
    assert ended.wait(60) and seen[0][0] == thread
    np.testing.assert_array_equal(seen[0][1], a - step)
    assert acl.util.stop_thread(thread) == b.INVALID_PARAM


def test_single_operators(tmp_path, stream):
    (tmp_path / "ops.json").write_text(
        """[{"op": "TransposeD", "attr": [{"name": "perm", "type": "list_int", "value": [1, 0]}],
             "input_desc": [{"shape": [2, 3], "type": "float"}],
             "output_desc": [{"shape": [3, 2], "type": "float"}]}]"""
    )
    openatc.compile(None, tmp_path, singleop=tmp_path / "ops.json")
    assert acl.op.set_model_dir(tmp_path) == 0
    x, attrs = random(2, 3), acl.op.create_attr()
    assert acl.op.set_attr_list_int(attrs, "perm", np.array([1, 0])) == 0
    descs = [[acl.create_tensor_desc(b.FLOAT, dims, b.ND)] for dims in ([2, 3], [3, 2])]
    handle = result(acl.op.create_handle("TransposeD", *descs, attrs))
    for submit in (
        lambda i, o: acl.op.execute_v2("TransposeD", descs[0], i, descs[1], o, attrs, stream),
        lambda i, o: acl.op.execute_with_handle(handle, i, o, stream),
    ):
        outputs = dataset(b.zeros(6))
        assert submit([on_device(x)], [acl.mdl.get_dataset_buffer(outputs, 0)]) == 0
        assert acl.rt.synchronize_stream(stream) == 0
        np.testing.assert_array_equal(output(outputs, (3, 2)), x.T)
    assert acl.op.execute_with_handle(handle, [], [], stream) == b.INVALID_PARAM
    acl.op.destroy_handle(handle)
    assert acl.op.execute_with_handle(handle, [0], [0], stream) == b.INVALID_PARAM


def test_the_log_names_the_caller(capfd):
    acl.app_log(3, "100%s sure")
    assert "test_the_log_names_the_caller: 100%s sure" in capfd.readouterr().err


@pytest.mark.unsanitized("its allocator keeps freed blocks mapped")
def test_a_large_block_that_was_freed_is_refused():
    size = 64 << 20
    target, source = (result(acl.rt.malloc(size, 0)) for _ in range(2))
    assert acl.rt.free(source) == 0
    assert acl.rt.memcpy(target, size, source, size, 3) == b.INVALID_PARAM
    assert "free it only after its last use" in acl.get_recent_err_msg()
    assert acl.rt.free(target) == 0
