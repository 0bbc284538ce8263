"""DVPP's image calls, through `acl.media`, against Pillow and OpenCV."""

import ctypes
import io
import re
import subprocess

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from scripts.sources import BUILD, ROOT
from vendor_packages import import_stand_in

acl = import_stand_in("ascend", "acl")
media = acl.media

INVALID, NOT_SUPPORTED = 100000, 200001
GRAY, NV12, NV21, YUV422, YUV444, YVU444, RGB, RGBA, OWN = 0, 1, 2, 3, 5, 6, 12, 16, 10000
PACKED = {11: "YUV", RGB: "RGB", 13: "BGR", 14: "ARGB", 15: "ABGR", RGBA: "RGBA", 17: "BGRA"}
FIELDS = ("format", "width", "height", "width_stride", "height_stride")


@pytest.fixture
def channel(device):
    handle = media.dvpp_create_channel_desc()
    assert media.dvpp_create_channel(handle) == 0
    return handle


def noise(*shape):
    return np.random.default_rng(shape).integers(0, 256, shape, np.uint8)


def photo(width, height):
    return cv2.resize(noise(4, 5, 3), (width, height), interpolation=cv2.INTER_CUBIC)


def saved(pixels, kind="JPEG", mode=None, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, kind, **options)
    return np.frombuffer(file.getvalue(), np.uint8)


def opened_as_yuv(file):
    image = Image.open(io.BytesIO(file))
    image.draft("YCbCr", image.size)
    return np.asarray(ImageOps.exif_transpose(image))


def describe(memory, *values, desc=None):
    desc = desc or media.dvpp_create_pic_desc()
    media.dvpp_set_pic_desc_data(desc, memory.ctypes.data)
    media.dvpp_set_pic_desc_size(desc, memory.nbytes)
    for field, value in zip(FIELDS, values, strict=False):
        assert getattr(media, f"dvpp_set_pic_desc_{field}")(desc, value) == 0
    return desc


def layout(desc):
    return tuple(getattr(media, f"dvpp_get_pic_desc_{field}")(desc) for field in FIELDS)


def dense(pixels, format, desc=None):
    """Describes an array of rows, which for NV12 has both planes."""
    height = len(pixels) * 2 // 3 if format in (NV12, NV21) else len(pixels)
    return describe(pixels, format, pixels.shape[1], height, pixels.strides[0], height, desc=desc)


def finish(code):
    return code or acl.rt.synchronize_stream(0)


def decode(channel, file, format, *values, kind="jpeg"):
    size, code = getattr(media, f"dvpp_{kind}_predict_dec_size")(
        file.ctypes.data, file.size, format
    )
    assert code == 0
    memory = np.zeros(size, np.uint8)
    desc = describe(memory, format, *values)
    call = getattr(media, f"dvpp_{kind}_decode_async")
    return memory, desc, finish(call(channel, file.ctypes.data, file.size, desc, 0))


def planes(memory, desc, step):
    """Y, and the pairs of U and V, of which each serves `step` columns and rows."""
    _, width, height, stride, rows = layout(desc)
    pairs = memory[stride * rows :].reshape(-1, stride // step[0], 2)
    luma = memory[: stride * rows].reshape(rows, stride)
    return luma[:height, :width], pairs[: height // step[1], : width // step[0]]


def resize(channel, source, target, interpolation=0):
    config = media.dvpp_create_resize_config()
    assert media.dvpp_set_resize_config_interpolation(config, interpolation) == 0
    return finish(media.dvpp_vpc_resize_async(channel, source, target, config, 0))


def assert_within(actual, expected, levels):
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(float) - expected).max() <= levels


def assert_refused(code, phrase):
    assert code == INVALID
    assert phrase in acl.get_recent_err_msg()


@pytest.mark.parametrize("progressive", [False, True])
def test_a_jpeg_keeps_its_samples_in_the_hardwares_strides(channel, progressive):
    file = saved(photo(130, 18), subsampling="4:4:4", progressive=progressive)
    assert media.dvpp_jpeg_get_image_info_v2(file.ctypes.data, file.size) == (130, 18, 3, 0, 0)
    memory, desc, code = decode(channel, file, OWN)
    assert (code, layout(desc), memory.size) == (0, (YVU444, 130, 18, 256, 32), 256 * 32 * 3)
    luma, pairs = planes(memory, desc, (1, 1))
    np.testing.assert_array_equal(np.dstack([luma, pairs[..., ::-1]]), opened_as_yuv(file))


@pytest.mark.parametrize("sampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize(("width", "height"), [(96, 80), (97, 81)])
def test_any_jpeg_becomes_nv12_of_an_even_size(channel, sampling, width, height):
    file = saved(photo(width, height), subsampling=sampling, quality=95)
    memory, desc, code = decode(channel, file, NV12)
    expected = np.pad(opened_as_yuv(file), [(0, height % 2), (0, width % 2), (0, 0)], "edge")
    assert (code, layout(desc)[:4]) == (0, (NV12, *expected.shape[1::-1], 128))
    luma, pairs = planes(memory, desc, (2, 2))
    np.testing.assert_array_equal(luma, expected[..., 0])
    # Pillow has smoothed the chroma as it enlarged it.
    means = expected[..., 1:].reshape(len(pairs), 2, -1, 2, 2).mean(axis=(1, 3))
    assert_within(pairs, means, 0.5 if sampling == "4:4:4" else 3)


@pytest.mark.parametrize("sampling", ["4:2:2", "4:2:0"])
@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_the_chroma_of_an_odd_size_is_not_stretched(channel, sampling, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(photo(33, 19), subsampling=sampling, exif=exif)
    memory, desc, _ = decode(channel, file, YUV444)
    assert_within(np.dstack(planes(memory, desc, (1, 1))), opened_as_yuv(file), 1)


def test_one_description_serves_a_landscape_and_then_a_portrait(channel):
    memory = np.zeros(128 * 48 * 3 // 2, np.uint8)
    desc = describe(memory, NV12)
    for size in [(40, 24), (24, 40), (40, 24)]:
        file = saved(photo(*size))
        assert (
            finish(media.dvpp_jpeg_decode_async(channel, file.ctypes.data, file.size, desc, 0)) == 0
        )
        assert layout(desc)[1:3] == size
    describe(memory, NV12, 24, 40, desc=desc)
    code = finish(media.dvpp_jpeg_decode_async(channel, file.ctypes.data, file.size, desc, 0))
    assert_refused(code, "upright image is 40x24")


def test_a_gray_jpeg_has_no_color_and_a_later_chips_stride_is_heeded(channel):
    file = saved(photo(40, 16), mode="L")
    memory, desc, code = decode(channel, file, NV12, 40, 16, 64, 16)
    assert (code, layout(desc)) == (0, (NV12, 40, 16, 64, 16))
    luma, pairs = planes(memory, desc, (2, 2))
    np.testing.assert_array_equal(luma, opened_as_yuv(file))
    assert (pairs == 128).all()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_jpeg_is_turned_upright(channel, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    file = saved(photo(24, 10), subsampling="4:4:4", exif=exif)
    expected = opened_as_yuv(file)
    assert media.dvpp_jpeg_get_image_info(file.ctypes.data, file.size)[:2] == expected.shape[1::-1]
    memory, desc, _ = decode(channel, file, YUV444)
    np.testing.assert_array_equal(np.dstack(planes(memory, desc, (1, 1))), expected)
    if orientation > 4:
        assert_refused(decode(channel, file, YUV444, 24, 10)[2], "upright image is 10x24")


def test_png(channel):
    pixels = noise(5, 7, 4)
    file = saved(pixels, "PNG")
    assert media.dvpp_png_get_image_info(file.ctypes.data, file.size) == (7, 5, 4, 0)
    for asked, format, channels in [(RGB, RGB, 3), (OWN, RGBA, 4)]:
        memory, desc, code = decode(channel, file, asked, kind="png")
        assert (code, layout(desc)) == (0, (format, 7, 5, 128 * channels, 16))
        np.testing.assert_array_equal(memory.reshape(16, 128, -1)[:5, :7], pixels[..., :channels])
    assert_refused(decode(channel, file[:-60], RGB, kind="png")[2], "no sound PNG")


def encode(channel, desc, level=100, room=None):
    config = media.dvpp_create_jpege_config()
    assert media.dvpp_set_jpege_config_level(config, level) == 0
    size = ctypes.c_uint32(room or media.dvpp_jpeg_predict_enc_size(desc, config)[0])
    file = np.zeros(size.value, np.uint8)
    addresses = file.ctypes.data, ctypes.addressof(size)
    return finish(media.dvpp_jpeg_encode_async(channel, desc, *addresses, config, 0)), file[
        : size.value
    ]


def test_encoding(channel):
    frame = np.zeros((33, 48), np.uint8)
    frame[:22] = noise(22, 48)
    frame[22:] = [90, 200] * 24
    desc = describe(frame, NV12, 37, 21, 48, 22)
    code, file = encode(channel, desc)
    assert code == 0
    assert_within(opened_as_yuv(file), np.dstack(np.broadcast_arrays(frame[:21, :37], 90, 200)), 2)
    assert encode(channel, desc, 20)[1].size < file.size * 0.7
    code, untouched = encode(channel, desc, room=file.size - 1)
    assert_refused(code, f"takes {file.size} bytes")
    assert not untouched.any()
    assert_refused(encode(channel, dense(noise(8, 8, 3), RGB))[0], "RGB")


@pytest.mark.parametrize("size", [(20, 12), (45, 27), (15, 9), (120, 72), (97, 50), (1, 1)])
def test_resizing_agrees_with_opencv(channel, size):
    source, target = noise(36, 60, 3), np.zeros((*size[::-1], 3), np.uint8)
    for number, method, levels in [(0, cv2.INTER_LINEAR, 1), (2, cv2.INTER_NEAREST, 0)]:
        assert resize(channel, dense(source, RGB), dense(target, RGB), number) == 0
        assert_within(target, cv2.resize(source, size, interpolation=method), levels)


def test_the_nearest_pixel_on_a_border_is_opencvs(channel):
    source, target = noise(2, 1080), np.zeros((2, 608), np.uint8)
    assert resize(channel, dense(source, GRAY), dense(target, GRAY), 2) == 0
    assert_within(target, cv2.resize(source, (608, 2), interpolation=cv2.INTER_NEAREST), 0)


def test_tensorflows_bilinear_starts_at_the_corner(channel):
    source, target = np.uint8([[0, 100, 200]]), np.zeros((1, 6), np.uint8)
    assert resize(channel, dense(source, GRAY), dense(target, GRAY), 3) == 0
    assert target.tolist() == [[0, 50, 100, 150, 200, 200]]


def test_crop_and_paste_changes_only_its_area(channel):
    source, target = noise(60, 64), np.full((48, 48), 7, np.uint8)
    areas = media.dvpp_create_roi_config(10, 49, 4, 33), media.dvpp_create_roi_config(16, 39, 2, 13)
    descs = describe(source, NV12, 50, 36, 64, 40), describe(target, NV21, 40, 30, 48, 32)
    assert finish(media.dvpp_vpc_crop_and_paste_async(channel, *descs, *areas, 0)) == 0
    pairs = cv2.resize(source[40:].reshape(20, 32, 2)[2:17, 5:25], (12, 6))
    assert_within(target[2:14, 16:40], cv2.resize(source[4:34, 10:50], (24, 12)), 1)
    assert_within(target[33:39, 16:40], pairs[..., ::-1].reshape(6, 24), 1)
    target[2:14, 16:40] = target[33:39, 16:40] = 7
    assert (target == 7).all()


@pytest.mark.parametrize("format", PACKED)
def test_packed_pixels_and_color_conversion(channel, format):
    rgba = noise(6, 10, 4)
    yuv = np.asarray(Image.fromarray(rgba[..., :3]).convert("YCbCr"))
    channels = dict(zip("RGBAYUV", np.dstack([rgba, yuv]).transpose(2, 0, 1), strict=True))
    expected = np.dstack([channels[name] for name in PACKED[format]])
    packed, back = np.zeros_like(expected), np.zeros((6, 10, 3), np.uint8)
    convert = media.dvpp_vpc_convert_color_async
    assert finish(convert(channel, dense(rgba, RGBA), dense(packed, format), 0)) == 0
    assert finish(convert(channel, dense(packed, format), dense(back, RGB), 0)) == 0
    levels = 1 if PACKED[format] == "YUV" else 0
    assert_within(packed, expected, levels)
    assert_within(back, rgba[..., :3], levels)


@pytest.mark.parametrize(("format", "order"), [(7, "YUYV"), (8, "UYVY"), (9, "YVYU"), (10, "VYUY")])
def test_packed_422(channel, format, order):
    packed, split, back = noise(6, 10, 2), np.zeros((12, 10), np.uint8), np.zeros((6, 10, 2), "u1")
    middle = describe(split, YUV422, 10, 6, 10, 6)
    assert resize(channel, dense(packed, format), middle) == 0
    assert resize(channel, middle, dense(back, format)) == 0
    pairs = packed.reshape(6, 5, 4)[..., [order.index("U"), order.index("V")]].reshape(6, 10)
    np.testing.assert_array_equal(split, np.vstack([packed[..., order.index("Y")], pairs]))
    np.testing.assert_array_equal(back, packed)


def test_a_batch_of_crops_whose_sizes_the_call_chooses(channel):
    sources, targets = noise(2, 20, 30), np.zeros((3, 6, 16), np.uint8)
    inputs, outputs = map(media.dvpp_create_batch_pic_desc, (2, 3))
    for i, source in enumerate(sources):
        dense(source, GRAY, media.dvpp_get_pic_desc(inputs, i))
    descs = [
        describe(t, GRAY, desc=media.dvpp_get_pic_desc(outputs, i)) for i, t in enumerate(targets)
    ]
    areas = [media.dvpp_create_roi_config(i, i + 9, 2 * i, 2 * i + 4) for i in range(3)]
    crop = media.dvpp_vpc_batch_crop_async
    assert_refused(crop(channel, inputs, [2, 2], outputs, areas, 0)[1], "add up to 4")
    assert_refused(crop(channel, inputs, [1, 2], outputs, areas[:2], 0)[1], "area is null")
    assert finish(crop(channel, inputs, [1, 2], outputs, areas, 0)[1]) == 0
    for i, source in enumerate(sources[[0, 1, 1]]):
        assert layout(descs[i]) == (GRAY, 10, 5, 16, 6)
        np.testing.assert_array_equal(targets[i, :5, :10], source[2 * i : 2 * i + 5, i : i + 10])
    assert media.dvpp_destroy_batch_pic_desc(outputs) == 0
    assert_refused(media.dvpp_set_pic_desc_width(descs[0], 1), "destroyed")


@pytest.mark.parametrize(
    ("values", "phrase"),
    [
        ((NV12, 16, 8, 16, 10), "takes 240 bytes"),
        ((NV12, 16, 8, 14, 8), "width stride of 14"),
        ((RGB, 8, 8, 16, 8), "rows of 24 bytes"),
        ((NV12, 16, 8, 2**32 - 1, 2**32 - 1), "at most"),
        ((NV12, 2**31, 8, 16, 8), "8192"),
        ((18, 16, 8, 16, 8), "format 18"),
    ],
)
def test_a_picture_that_does_not_hold_together(channel, values, phrase):
    memory = noise(12, 16)
    assert_refused(resize(channel, describe(memory, *values), dense(memory, NV12)), phrase)
    assert_refused(resize(channel, dense(memory, NV12), describe(memory, *values)), phrase)


def test_any_formats_sizes_and_areas_stay_within_their_memory(channel):
    rng = np.random.default_rng(0)
    guard, level = 4096, 128  # mid-gray has this value in every channel of every format

    def picture(fill):
        format = int(rng.choice([*range(18), 1000, 1001]))
        width, height = map(int, rng.integers(1, 20, 2))
        row = (width + width % 2) * (len(PACKED.get(format, "")) or (2 if 7 <= format <= 10 else 1))
        stride, rows = row + int(rng.integers(3)), height + int(rng.integers(3))
        pairs = {1: 1, 2: 1, 1000: 2, 1001: 2}.get(format, 0) * ((rows + 1) // 2)
        pairs += {3: 1, 4: 1, 5: 2, 6: 2}.get(format, 0) * rows
        memory = np.pad(np.full(stride * (rows + pairs), fill, np.uint8), guard)
        edges = [*sorted(rng.integers(0, width, 2)), *sorted(rng.integers(0, height, 2))]
        desc = describe(memory[guard:-guard], format, width, height, stride, rows)
        return memory, desc, media.dvpp_create_roi_config(*edges)

    for _ in range(500):
        (_source, taken, crop), (target, filled, paste) = picture(level), picture(1)
        assert (
            finish(media.dvpp_vpc_crop_and_paste_async(channel, taken, filled, crop, paste, 0)) == 0
        )
        assert not target[:guard].any() and not target[-guard:].any()
        assert {level} <= set(target[guard:-guard]) <= {1, level, 255}


def test_bad_handles_areas_and_buffers(channel):
    memory = noise(12, 16)
    desc = dense(memory, NV12)
    for edges in [(0, 16, 0, 7), (0, 15, 0, 8), (8, 7, 0, 7), (0, 2**32 - 1, 0, 7)]:
        area = media.dvpp_create_roi_config(*edges)
        assert_refused(media.dvpp_vpc_crop_async(channel, desc, desc, area, 0), "the crop area")
    assert_refused(media.dvpp_vpc_crop_async(channel, desc, desc, desc, 0), "the area was")
    assert_refused(resize(channel, 0, desc), "is null")
    assert_refused(resize(media.dvpp_create_channel_desc(), desc, desc), "acldvppCreateChannel")
    assert_refused(media.dvpp_vpc_convert_color_async(channel, desc, desc, 12345), "stream")

    address, _ = media.dvpp_malloc(100)
    assert address % 128 == 0
    media.dvpp_set_pic_desc_data(desc, address)
    assert_refused(resize(channel, desc, desc), "allocation ends after 100")
    assert [media.dvpp_free(address), media.dvpp_free(address)] == [0, INVALID]
    assert [media.dvpp_destroy_pic_desc(desc), media.dvpp_destroy_pic_desc(desc)] == [0, INVALID]


def test_jpegs_that_cannot_be_decoded(channel):
    memory = np.zeros(128 * 64 * 3 // 2, np.uint8)

    def attempt(file, room=memory):
        desc = describe(room, NV12)
        return finish(media.dvpp_jpeg_decode_async(channel, file.ctypes.data, file.size, desc, 0))

    file = saved(noise(64, 64, 3))
    assert_refused(attempt(file, memory[:-1]), "takes 12288 bytes")
    assert_refused(attempt(file[:-200]), "Premature end")
    assert_refused(attempt(saved(noise(8, 8, 3), "PNG")), "Not a JPEG")
    assert_refused(attempt(saved(noise(8, 8, 3), mode="CMYK")), "CMYK")
    assert_refused(attempt(saved(noise(1, 8193))), "8193x1")
    assert_refused(media.dvpp_jpeg_get_image_info(file.ctypes.data, 50)[-1], "no sound JPEG")
    assert not memory.any()

    rng, codes = np.random.default_rng(0), set()
    for _ in range(300):
        damaged = file.copy()
        damaged[rng.integers(0, 700, 2)] = rng.integers(0, 256, 2)
        codes.add(attempt(damaged))
    assert codes == {0, INVALID}
    assert attempt(np.append(file, np.zeros(8, np.uint8))) == 0


def test_video_calls_fail_by_name(device):
    assert media.vdec_create_channel_desc() == 0
    assert re.search("(?s)aclvdecCreateChannelDesc.*video.*FFmpeg", acl.get_recent_err_msg())
    assert media.venc_set_channel_desc_callback(0, print) == NOT_SUPPORTED


def test_every_declared_call_links_and_the_runtime_loads_no_image_library_for_them():
    text = "".join(path.read_text() for path in (ROOT / "include/acl/ops").glob("acl_dvpp*.h"))
    library = ctypes.CDLL(BUILD / "lib/libacl_dvpp.so")
    names = re.findall(r"\b(acl(?:dvpp|vdec|venc)\w+)\(", text)
    assert names and [name for name in names if not hasattr(library, name)] == []
    assert "libyuv" not in subprocess.check_output(["ldd", BUILD / "lib/libopenatc.so"], text=True)
