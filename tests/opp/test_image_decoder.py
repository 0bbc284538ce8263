"""ImageDecoder gives Pillow's pixels, for files as programs and cameras write them."""

import functools
import io
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest
import sklearn.datasets
from PIL import Image

from error_helpers import refused
from onnx_helpers import load, parse

PIXELS = np.random.default_rng(0).integers(0, 256, (13, 21, 3), np.uint8)
GRAY = PIXELS[..., 0]


@functools.cache
def decoder(pixel_format):
    text = f'g (uint8[n] f) => (y) {{ y = ImageDecoder<pixel_format="{pixel_format}">(f) }}'
    return load(parse(text))


def decode(file, pixel_format="RGB"):
    return decoder(pixel_format).run([np.frombuffer(file, np.uint8)])[0]


def saved(kind, mode="RGB", **options):
    Image.fromarray(PIXELS).convert(mode).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def check(file):
    image = Image.open(io.BytesIO(file)).convert("RGB")
    np.testing.assert_array_equal(decode(file), np.asarray(image), strict=True)
    np.testing.assert_array_equal(decode(file, "BGR"), np.asarray(image)[..., ::-1])
    np.testing.assert_array_equal(decode(file, "Grayscale")[..., 0], image.convert("L"))


@pytest.mark.parametrize(
    ("kind", "modes"),
    [
        ("JPEG", "RGB L CMYK"),
        ("PNG", "RGB RGBA L LA P 1"),
        ("BMP", "RGB RGBA L P 1"),
        ("PPM", "RGB L 1"),
        ("WEBP", "RGB RGBA"),
        ("GIF", "P L"),
    ],
)
def test_each_mode_of_each_format(kind, modes):
    for mode in modes.split():
        check(saved(kind, mode))


def test_photographs():
    files = list((Path(sklearn.datasets.__file__).parent / "images").glob("*.jpg"))
    assert files
    for file in files:
        check(file.read_bytes())


@pytest.mark.parametrize("factors", [0x111111, 0x211111, 0x121111, 0x221111, 0x411111])
@pytest.mark.parametrize("is_progressive", [0, 1])
def test_jpeg_sampling(factors, is_progressive):
    options = [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, factors]
    _, file = cv2.imencode(".jpg", PIXELS, [*options, cv2.IMWRITE_JPEG_PROGRESSIVE, is_progressive])
    check(file.tobytes())


def test_jpeg_with_stray_bytes_or_odd_headers():
    file = saved("JPEG")
    table, frame, scan = (file.index(mark) for mark in (b"\xff\xdb", b"\xff\xc0", b"\xff\xda"))
    check(file[:table] + b"\0\0" + file[table:])
    check(file[:-2] + bytes(16) + file[-2:])
    check(file + b"a trailer")
    check(file[: scan + 12] + b"\0" + file[scan + 13 :])
    check(file[: frame + 11] + b"\x14" + file[frame + 12 :])  # luma sampled 1x4


def test_jpeg_with_black_ink():
    inks = np.dstack([PIXELS, GRAY[::-1]])
    Image.frombytes("CMYK", (21, 13), inks.tobytes()).save(file := io.BytesIO(), "JPEG")
    check(file.getvalue())
    transform = file.getvalue().index(b"Adobe") + 11
    check(file.getvalue()[:transform] + b"\2" + file.getvalue()[transform + 1 :])  # YCCK


def test_exif_does_not_turn_the_image():
    exif = Image.Exif()
    exif[0x0112] = 6
    check(saved("JPEG", exif=exif))


@pytest.mark.parametrize("white", [1, 15, 100, 255, 256, 1023, 65535])
@pytest.mark.parametrize("kind", [2, 3, 5, 6])
def test_pnm_samples_are_shares_of_the_largest_value(kind, white):
    samples = np.random.default_rng(0).integers(0, white + 1, (5, 7, 3 if kind % 3 == 0 else 1))
    text = " ".join(map(str, samples.flat)).encode()
    binary = samples.astype(">u2" if white > 255 else "u1").tobytes()
    file = b"P%d\r\n# a comment\r\n7\t5 # another\n%d\n" % (kind, white)
    expected = np.broadcast_to(np.rint(samples / white * 255), (5, 7, 3))
    np.testing.assert_array_equal(decode(file + (text if kind < 4 else binary)), expected)


def test_pnm_pixels_that_look_like_its_syntax():
    check(b"P5 2 2 255\n\n# 1")
    check(b"P1\n3 2\n010\n1 1 # a comment\n0")


def test_gif_keeps_the_colour_of_transparent_pixels():
    file = saved("GIF", "P", transparency=Image.fromarray(PIXELS).convert("P").getpixel((0, 0)))
    check(file)
    check(file.removesuffix(b";"))
    check(file[:6] + struct.pack("<HH", 30, 20) + file[10:])  # a screen larger than the frame


def test_png_of_16_bits():
    Image.fromarray(GRAY * np.uint16(257)).save(file := io.BytesIO(), "PNG")
    np.testing.assert_array_equal(decode(file.getvalue(), "Grayscale")[..., 0], GRAY)


@pytest.mark.parametrize(
    "file",
    [
        b"",
        b"\xff\xd8\xff\0",
        b"no image at all",
        b"P5 2000000000 2000000000 255\n1",
        b"P5 1 1 0\n1",
        b"P2 2 1 255\n7 x",
        *(saved(kind)[:-40] for kind in ("JPEG", "PNG", "BMP", "PPM", "WEBP", "GIF")),
        saved("JPEG", progressive=True)[:-40],
    ],
    ids=lambda file: repr(file[:12]),
)
def test_a_damaged_file_gives_an_empty_image(file):
    assert decode(file).shape == (0, 0, 3)


@pytest.mark.parametrize(
    ("file", "name"),
    [
        (saved("TIFF"), "TIFF"),
        (saved("JPEG2000"), "JPEG 2000"),
        (saved("BMP", "P")[:30] + struct.pack("<I", 1) + saved("BMP", "P")[34:], "compressed BMP"),
    ],
    ids=["tiff", "jpeg2000", "rle"],
)
def test_a_sound_file_that_is_not_read_is_refused(file, name):
    with refused("cannot be decoded", name, code="UNSUPPORTED"):
        decode(file)
