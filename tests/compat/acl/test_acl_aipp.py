"""AIPP through `acl.mdl`, against the same preprocessing in NumPy."""

import numpy as np
import pytest

import openatc
from onnx_helpers import parse
from vendor_packages import import_stand_in

acl = import_stand_in("ascend", "acl")
mdl = acl.mdl

INVALID, MISMATCH, NOT_SUPPORTED = 100000, 100017, 200001
YUV420SP, XRGB, RGB = 1, 2, 3
TO_RGB = np.array([[298, 0, 409], [298, -100, -208], [298, 516, 0]])


def pixels(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def dataset(arrays):
    handle = mdl.create_dataset()
    for array in arrays:
        mdl.add_dataset_buffer(handle, acl.create_data_buffer(array.ctypes.data, array.nbytes))
    return handle


def settings(batch, format, width, height):
    aipp = mdl.create_aipp(batch)
    assert mdl.set_aipp_input_format(aipp, format) == 0
    assert mdl.set_aipp_src_image_size(aipp, width, height) == 0
    return aipp


class Model:
    """It gives back what AIPP has made."""

    def __init__(self, folder, image, type="float[2,3,4,6]", **flags):
        (folder / "aipp.cfg").write_text("aipp_op { aipp_mode: dynamic max_src_image_size: 999 }")
        source = parse(f"g ({type} x) => (y) {{ y = Cast<to=1>(x) }}")
        path = openatc.compile(source, folder / "net", insert_op_conf=folder / "aipp.cfg", **flags)
        self.id, _ = mdl.load_from_file(str(path))
        self.desc = mdl.create_desc()
        mdl.get_desc(self.desc, self.id)
        count = mdl.get_num_inputs(self.desc)
        sizes = [mdl.get_input_size_by_index(self.desc, i) for i in range(count)]
        assert sizes[0] == 999
        self.arrays = [image, *(np.zeros(size, np.uint8) for size in sizes[1:])]
        self.inputs = dataset(self.arrays)
        self.index, _ = mdl.get_input_index_by_name(self.desc, "ascend_dynamic_aipp_data")
        self.result = np.zeros(mdl.get_output_size_by_index(self.desc, 0) // 4, np.float32)

    def run(self, aipp=None):
        if aipp:
            assert mdl.set_input_aipp(self.id, self.inputs, self.index, aipp) == 0
            assert mdl.destroy_aipp(aipp) == 0
        return mdl.execute(self.id, self.inputs, dataset([self.result]))


def test_each_image_has_its_own_crop_padding_and_mean(device, tmp_path):
    data = pixels(2, 12, 10)
    model = Model(tmp_path, data)
    assert [mdl.get_aipp_type(model.id, i) for i in (0, 1)] == [(2, 1, 0), (3, 2**32 - 1, 0)]
    aipp = settings(2, YUV420SP, 10, 8)
    mdl.set_aipp_csc_params(aipp, 1, *TO_RGB.flat, 0, 0, 0, 16, 128, 128)
    mdl.set_aipp_crop_params(aipp, 1, 2, 3, 6, 4, 0)
    mdl.set_aipp_crop_params(aipp, 1, 5, 0, 4, 3, 1)
    mdl.set_aipp_padding_params(aipp, 1, 1, 0, 0, 2, 1)
    mdl.set_aipp_dtc_pixel_mean(aipp, 104, 117, 123, 0, 1)
    mdl.set_aipp_dtc_pixel_min(aipp, 0.5, 1.5, 2.5, 0, 1)
    mdl.set_aipp_pixel_var_reci(aipp, 0.25, 0.5, 2, 1, 1)
    assert model.run(aipp) == 0

    uv = data[:, 8:].reshape(2, 4, 5, 2).repeat(2, axis=1).repeat(2, axis=2)
    yuv = np.concatenate([data[:, :8, :, None], uv], axis=3)
    rgb = np.clip(np.rint((yuv - np.array([16, 128, 128])) @ TO_RGB.T / 256), 0, 255)
    second = (rgb[1, :3, 5:9] - [104.5, 118.5, 125.5]) * [0.25, 0.5, 2]
    expected = np.stack([rgb[0, 3:7, 2:8], np.pad(second, [(1, 0), (0, 2), (0, 0)])])
    np.testing.assert_array_equal(model.result, expected.transpose(0, 3, 1, 2).ravel())


def test_gears_half_floats_and_new_settings_for_the_next_run(device, tmp_path):
    data = pixels(2, 4, 6, 4)
    flags = {"input_format": "NHWC", "dynamic_batch_size": "2,4"}
    model = Model(tmp_path, data, "float16[n,4,6,3]", **flags)
    assert mdl.set_dynamic_batch_size(model.id, model.inputs, 1, 2) == 0
    for swaps, order in [(0, [0, 1, 2]), (1, [3, 2, 1])]:
        aipp = settings(4, XRGB, 6, 4)
        mdl.set_aipp_ax_swap_switch(aipp, swaps)
        mdl.set_aipp_rbuv_swap_switch(aipp, swaps)
        assert model.run(aipp) == 0
        np.testing.assert_array_equal(model.result[:144], data[..., order].ravel())


def test_a_static_yuv_input_has_the_images_dims_and_in_v2_those_of_its_bytes(device, tmp_path):
    (tmp_path / "aipp.cfg").write_text("aipp_op { aipp_mode: static input_format: YUV420SP_U8 }")
    source = parse("g (float[2,3,4,8] x) => (y) { y = Neg(x) }")
    path = openatc.compile(source, tmp_path / "net", insert_op_conf=tmp_path / "aipp.cfg")
    desc = mdl.create_desc()
    assert mdl.get_desc(desc, mdl.load_from_file(str(path))[0]) == 0
    assert mdl.get_input_dims(desc, 0)[0]["dims"] == [2, 4, 8, 3]
    assert mdl.get_input_dims_v2(desc, 0)[0]["dims"] == [2, 6, 8, 1]


def test_mistakes(device, tmp_path):
    model = Model(tmp_path, pixels(2, 4, 6, 3))
    outside = settings(2, RGB, 6, 4)
    mdl.set_aipp_crop_params(outside, 1, 2**31 - 1, 0, 6, 4, 0)
    for aipp, code, phrase in [
        (None, INVALID, "aclmdlSetInputAIPP"),
        (mdl.create_aipp(2), INVALID, "no format"),
        (settings(1, RGB, 6, 4), INVALID, "batch of 2"),
        (settings(2, RGB, 4, 4), INVALID, "width of 4, but the model takes 6"),
        (settings(2, YUV420SP, 6, 3), INVALID, "even"),
        (settings(2, XRGB, 6, 4), MISMATCH, "take 192 bytes"),
        (outside, INVALID, "the crop goes"),
    ]:
        assert model.run(aipp) == code
        assert phrase in acl.get_recent_err_msg()
    aipp = settings(2, RGB, 6, 4)
    assert mdl.set_aipp_scf_params(aipp, 1, 6, 4, 3, 2, 0) == NOT_SUPPORTED
    assert mdl.set_aipp_dtc_pixel_mean(aipp, 0, 0, 0, 0, 2) == INVALID
    assert mdl.set_input_aipp(model.id, model.inputs, 0, aipp) == INVALID
    assert mdl.set_input_aipp(model.id, model.inputs, 1, outside) == INVALID
    short = [model.arrays[0], model.arrays[1][:-1]]
    assert mdl.set_aipp_by_input_index(model.id, dataset(short), 0, aipp) == INVALID
    assert mdl.set_aipp_by_input_index(model.id, model.inputs, 0, aipp) == 0
    assert model.run() == 0
    with pytest.raises(openatc.Error, match="float32 or float16"):
        Model(tmp_path, None, "uint8[2,3,4,6]")
