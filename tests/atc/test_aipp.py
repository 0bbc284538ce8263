"""Static AIPP, against the same preprocessing in NumPy."""

import cv2
import numpy as np
import pytest

from error_helpers import refused
from onnx_helpers import assert_close, load, parse

YUV_TO_RGB = np.array([[256, 0, 359], [256, -88, -183], [256, 454, 0]])
MEAN, MINIMUM, SCALE = [104, 117, 123], [0.5, 1.5, 2.5], [0.25, 0.5, 0.125]


def numbered(stem, values):
    return "".join(f"{stem}{i}: {value}\n" for i, value in enumerate(values))


NORMALIZE = numbered("mean_chn_", MEAN) + numbered("min_chn_", MINIMUM)
NORMALIZE += numbered("var_reci_chn_", SCALE)
MATRIX = "".join(numbered(f"matrix_r{r}c", row) for r, row in enumerate(YUV_TO_RGB))


def pixels(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def normalized(image):
    return (image.astype(np.float64) - MEAN - MINIMUM) * SCALE


def planar(image):
    return [image.transpose(0, 3, 1, 2).astype(np.float32)]


@pytest.fixture
def with_aipp(tmp_path):
    def build(fields, dims="n, 3, 4, 6", encode=str.encode, **flags):
        text = f"# images\naipp_op {{\n  aipp_mode: static\n  input_format : {fields}\n}}\n"
        (tmp_path / "aipp.cfg").write_bytes(encode(text))
        model = parse(f"g (float[{dims}] x) => (y) {{ y = Identity(x) }}")
        return load(model, insert_op_conf=tmp_path / "aipp.cfg", **flags)

    return build


@pytest.mark.parametrize("swapped", [False, True])
def test_yuv_with_crop_conversion_and_padding(with_aipp, swapped):
    model = with_aipp(
        f"""YUV420SP_U8 src_image_size_h: 8 src_image_size_w: 10 rbuv_swap_switch: {swapped}
        crop: true load_start_pos_h: 3 load_start_pos_w: 2
        csc_switch: true {MATRIX} input_bias_1: 128 input_bias_2: 128 output_bias_0: 3 {NORMALIZE}
        padding: true top_padding_size: 1 right_padding_size: 2 padding_value: 7"""
    )
    data = pixels(2, 12, 10, 1)
    uv = data[:, 8:].reshape(2, 4, 5, 2).repeat(2, axis=1).repeat(2, axis=2)
    yuv = np.concatenate([data[:, :8], uv[..., ::-1] if swapped else uv], axis=3)[:, 3:6, 2:6]
    rgb = np.clip(np.rint((yuv - np.array([0, 128, 128])) @ YUV_TO_RGB.T / 256 + [3, 0, 0]), 0, 255)
    padded = np.pad(normalized(rgb), [(0, 0), (1, 0), (0, 2), (0, 0)], constant_values=7)
    assert_close(model.run([data]), planar(padded))


@pytest.mark.parametrize(
    ("fields", "channels", "order"),
    [
        ("RGB888_U8", 3, [0, 1, 2]),
        ("RGB888_U8 rbuv_swap_switch: true", 3, [2, 1, 0]),
        ("XRGB8888_U8", 4, [0, 1, 2]),
        ("XRGB8888_U8 ax_swap_switch: true rbuv_swap_switch: true", 4, [3, 2, 1]),
    ],
)
def test_packed_pixels(with_aipp, fields, channels, order):
    data = pixels(2, 4, 6, channels)
    result = with_aipp(f"{fields} {NORMALIZE}").run([data])
    assert_close(result, planar(normalized(data[..., order])))


def test_gray_for_a_channels_last_model(with_aipp):
    data = pixels(1, 4, 6, 1)
    model = with_aipp("YUV400_U8 mean_chn_0: 128", "1, 4, 6, 1", input_format="NHWC")
    assert_close(model.run([data]), [data.astype(np.float32) - 128])


def test_resize(with_aipp):
    data = pixels(1, 8, 12, 3)
    model = with_aipp("RGB888_U8 src_image_size_h: 8 src_image_size_w: 12 resize: true")
    assert_close(model.run([data]), planar(data.reshape(1, 4, 2, 6, 2, 3).mean(axis=(2, 4))))


def test_image_gears(with_aipp):
    model = with_aipp("RGB888_U8", input_shape="x:1,3,-1,-1", dynamic_image_size="2,4;6,8")
    assert_close(model.run([pixels(1, 6, 8, 3)]), planar(pixels(1, 6, 8, 3)))
    with refused("gears"):
        model.run([pixels(1, 8, 6, 3)])


@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n"])
def test_files_as_editors_save_them(with_aipp, line_end):
    def encode(text):
        return text.replace("\n", line_end).encode("utf-8-sig")

    data = pixels(1, 4, 6, 3)
    model = with_aipp(f"RGB888_U8 {NORMALIZE}", encode=encode)
    assert_close(model.run([data]), planar(normalized(data)))


@pytest.mark.parametrize(
    ("fields", "line", "phrase"),
    [
        ("RGB888_U8\nmean_chn0: 1", 5, "mean_chn0"),
        ("RGB888_U8 src_image_size_w: 8", 2, "width of 8, but the model takes 6"),
        ("RGB888_U8 crop: true load_start_pos_h: 1", 2, "the crop ends at 5"),
        ("RGB888_U8 related_input_rank: 1", 2, "has 1 inputs"),
        ('RGB888_U8 related_input_name: "z"', 2, 'no input "z"'),
        ("RGB888_U8 csc_switch: true", 2, "no matrix"),
        ("YUV400_U8", 2, "has 3 channels"),
        ("YUV420SP_U8 crop: true src_image_size_h: 7", 2, "even"),
        ("RGB888_U8 }\naipp_op { aipp_mode: static input_format: RGB888_U8", 5, "already"),
    ],
)
def test_mistakes(with_aipp, fields, line, phrase):
    with refused(f"aipp.cfg:{line}", phrase):
        with_aipp(fields)


def test_yuv_without_a_matrix_is_video_range_and_becomes_rgb(with_aipp):
    data = np.clip(pixels(1, 6, 6, 1), 16, 235)
    rgb = cv2.cvtColor(data[0], cv2.COLOR_YUV2RGB_NV12)[None]
    assert_close(with_aipp("YUV420SP_U8 csc_switch: true").run([data]), planar(rgb), atol=1)


def test_dynamic_aipp_needs_a_size(with_aipp):
    with refused("aipp.cfg:2", "max_src_image_size"):
        with_aipp("RGB888_U8", encode=lambda text: text.replace("static", "dynamic").encode())
