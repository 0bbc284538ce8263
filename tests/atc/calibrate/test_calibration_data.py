"""The files of --calibration_data. A Python operator shows what reaches the model."""

import numpy as np
import onnx
import pytest
from PIL import Image, ImageOps

import openatc
from error_helpers import refused
from onnx_helpers import parse, random

SEEN = []


@openatc.operator
class CalibrationSpy:
    def infer_shape(self, x):
        return x

    def compute(self, x):
        SEEN.append(x.copy())
        return x


def spying(inputs):
    """A model that passes on its inputs, which are given as in ONNX's text syntax."""
    names = [text.split()[-1] for text in inputs]
    nodes = "\n".join(f"{name}_seen = my.CalibrationSpy({name})" for name in names)
    outputs = ", ".join(f"{name}_seen" for name in names)
    header = '<ir_version: 10, opset_import: ["": 22, "my": 1]>'
    return parse(f"{header} g ({', '.join(inputs)}) => ({outputs}) {{ {nodes} }}")


@pytest.fixture
def seen(calibrate):
    """The distinct arrays that reach a model with these inputs, in order, and the sample count."""

    def look(*inputs, **flags):
        SEEN.clear()
        _, report = calibrate(spying(inputs), **flags)
        return list({(x.shape, x.tobytes()): x for x in SEEN}.values()), report["samples"]

    return look


def assert_same(actual, expected):
    assert len(actual) == len(expected)
    for pair in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(*pair, strict=True)


X = random(6, 40, 30)
ROWS = list(X[:, None])


def test_each_format_in_the_order_of_names(seen, data):
    np.save(data / "a.npy", X[:1])
    np.save(data / "b.npy", np.asfortranarray(X[1].astype(">f8")))
    np.savez(data / "c.npz", x=X[2:3], label=np.arange(3))
    np.savez_compressed(data / "d.npz", X[3:4])
    X[4].tofile(data / "e.rgb")
    (data / "f").mkdir()
    onnx.save_tensor(onnx.numpy_helper.from_array(X[5:]), data / "f" / "g.pb")
    for litter in (".DS_Store", "labels.txt", "Thumbs.db"):
        (data / litter).write_text("no data")
    arrays, count = seen("float[1, 40, 30] x")
    assert_same(arrays, ROWS)
    assert count == 6


def test_only_a_suffix_makes_a_file_a_sample(seen, data, caplog):
    np.save(data / "a.npy", X.ravel())
    onnx.save_tensor(onnx.numpy_helper.from_array(X[0, 0]), data / "b.PB", "protobuf")
    strays = ["README", "a.npy:Zone.Identifier", "labels.tsv", *(f"n{i}.lab" for i in range(9))]
    for name in strays:
        (data / name).write_text("12345678")
    with caplog.at_level("INFO", "openatc"):
        assert_same(seen("float[n] x")[0], [X.ravel(), X[0, 0]])
    assert all(name in caplog.text for name in [*strays[:10], "2 more *.lab"])
    with refused("labels.tsv", "suffix", ".bin"):
        seen("float[n] x", calibration_data=data / "labels.tsv")
    for name in ("a.npy", "b.PB"):
        (data / name).unlink()
    with refused("only", "README", ".bin"):
        seen("float[n] x")


@pytest.mark.parametrize(
    ("shape", "saved", "flags", "expected"),
    [
        ("1, 40, 30", X, {}, ROWS),
        ("n, 40, 30", X, {}, ROWS),
        ("n, h, w", X[:, None], {}, ROWS),
        ("40, 30", X, {}, list(X)),
        ("3, 40, 30", X, {}, [X[:3], X[3:]]),
        ("2, 40, 30", X[0], {}, [X[[0, 0]]]),
        ("n, 40, 30", X, {"input_shape": "x:3~4,40,30"}, [X[:3], X[3:]]),
        ("n, 40, 30", X, {"input_shape": "x:-1,40,30", "dynamic_batch_size": "4,6"}, [X]),
        ("n", X.ravel(), {}, [X.ravel()]),
    ],
)
def test_one_file_may_hold_many_samples(seen, data, shape, saved, flags, expected):
    np.save(data / "x.npy", saved)
    assert_same(seen(f"float[{shape}] x", calibration_data=data / "x.npy", **flags)[0], expected)


def test_rows_that_depend_on_each_other_stay_together(calibrate):
    text = "g (float[n, 40, 30] x) => (y) { y, i = TopK<axis=0>(x, k) }"
    _, report = calibrate(parse(text, initializers={"k": [5]}), X)
    assert report["outputs"][0]["cosine"] == 1


@pytest.mark.parametrize("layout", ["archives", "numbered", "subfolders", "list"])
def test_several_inputs_of_free_lengths(seen, data, layout):
    samples = [(np.arange(n, dtype=np.int32)[None], random(1, n)) for n in (3, 5)]
    folders = [data / "ids", data / "mask"] if layout == "subfolders" else [data / "z", data / "a"]
    for i, (ids, mask) in enumerate(samples):
        if layout == "archives":
            np.savez(data / f"{i}.npz", mask=mask, ids=ids)
        elif layout == "numbered":
            np.savez(data / f"{i}.npz", ids, mask)
        else:
            for folder, array in zip(folders, (ids, mask), strict=True):
                folder.mkdir(exist_ok=True)
                np.save(folder / f"{i}.npy", array)
    location = ";".join(map(str, folders)) if layout == "list" else data
    arrays, _ = seen("int64[n, t] ids", "float[n, t] mask", calibration_data=location)
    assert_same(arrays, [x for ids, mask in samples for x in (ids.astype(np.int64), mask)])


def test_one_input_may_be_empty_and_another_a_scalar(seen, data):
    arrays = {"x": random(2, 3), "past": random(2, 0), "rate": np.array(8)}
    np.savez(data / "a.npz", **arrays)
    actual, _ = seen("float[n, 3] x", "float[n, t] past", "int64 rate")
    assert_same([x for x in actual if x.size], [arrays["x"], arrays["rate"]])


def resized(image, width, height):
    return np.float32(image.resize((width, height), Image.Resampling.BILINEAR))


@pytest.mark.parametrize("suffix", ["png", "JPG", "bmp", "jfif", "webp", "ppm"])
@pytest.mark.parametrize(
    ("declared", "flags", "prepare"),
    [
        ("float[1, 3, 8, 10]", {}, lambda i: resized(i, 10, 8).transpose(2, 0, 1)),
        (
            "uint8[n, 8, 10, 3]",
            {"calibration_color": "bgr"},
            lambda i: resized(i, 10, 8)[..., ::-1],
        ),
        ("float[1, 1, h, w]", {}, lambda i: np.float32(i.convert("L"))[None]),
        ("float[1, 8, 8, 3]", {"calibration_resize": "crop"}, lambda i: resized(i, 12, 8)[:, 2:10]),
        ("float[1, 8, 8, 3]", {"calibration_resize": 12}, lambda i: resized(i, 18, 12)[2:10, 5:13]),
        (
            "float[1, 20, 30, 3]",
            {"calibration_mean": (10, 20, 30), "calibration_scale": "100, 200 1/0.0025"},
            lambda i: (np.float32(i) - [10, 20, 30]) * [100, 200, 400],
        ),
    ],
)
def test_images_arrive_as_pillow_prepares_them(seen, data, suffix, declared, flags, prepare):
    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save(data / f"a.{suffix}")
    ((actual,), _) = seen(f"{declared} x", **{"calibration_scale": 1, **flags})
    # Pillow rounds between its two passes.
    np.testing.assert_allclose(actual, prepare(Image.open(data / f"a.{suffix}"))[None], atol=1)


PIXELS = np.random.default_rng(0).integers(0, 256, (6, 8, 3), np.uint8)


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp"])
@pytest.mark.parametrize("endian", "<>")
def test_photographs_are_turned_upright(seen, data, suffix, endian):
    expected = []
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian, exif[0x0112] = endian, orientation
        path = data / f"{orientation}.{suffix}"
        Image.fromarray(np.roll(PIXELS, orientation)).save(path, exif=exif)
        expected.append(np.asarray(ImageOps.exif_transpose(Image.open(path)))[None])
    assert expected[6].shape == (1, 8, 6, 3)
    assert_same(seen("uint8[1, h, w, 3] x")[0], expected)


@pytest.mark.parametrize("flags", [{}, {"calibration_resize": "crop", "calibration_color": "bgr"}])
def test_images_for_floats_need_a_mean_or_a_scale(seen, data, flags):
    Image.fromarray(PIXELS).save(data / "a.png")
    with refused(
        "a.png", "--calibration_scale=1/255", "123.675", "0 to 255  --calibration_scale=1"
    ):
        seen("float[1, 6, 8, 3] x", **flags)


def test_a_config_file_says_what_images_become(seen, data, tmp_path):
    Image.fromarray(PIXELS).save(data / "a.png")
    config = tmp_path / "convert.yaml"
    config.write_text("input_type_train: bgr\ninput_layout_train: NHWC\nscale_value: 0.5")
    assert_same(
        seen("float[1, 6, 8, 3] x", config=config)[0], [np.float32(PIXELS[None, ..., ::-1] / 2)]
    )
    config.write_text("input_type_train: yuv444\ninput_layout_train: NHWC\nscale_value: 0.5")
    with refused("a.png", "takes YUV"):
        seen("float[1, 6, 8, 3] x", config=config)


def test_an_image_is_not_taken_for_the_planes_of_yuv(seen, data, tmp_path):
    Image.fromarray(PIXELS).save(data / "a.png")
    (tmp_path / "aipp").write_text("aipp_op { aipp_mode: static input_format: YUV420SP_U8 }")
    with refused("a.png", "takes YUV"):
        seen("float[1, 3, 6, 8] x", insert_op_conf=tmp_path / "aipp")


def test_flags_for_images_are_refused_for_arrays(seen, data):
    np.save(data / "a.npy", np.float32(PIXELS))
    with refused("apply to image files"):
        seen("float[1, 6, 8, 3] x", calibration_scale="1/255")


def spoiled(value, dtype=np.float32):
    array = X.astype(dtype)
    array[4, 0, 7] = value
    return array


def cut_short(save):
    def write(path):
        save(path, X)
        path.write_bytes(path.read_bytes()[:-100])

    return write


def with_a_flipped_byte(path):
    np.savez(path, X)
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "write", "phrase"),
    [
        ("bad.bin", lambda p: p.touch(), "is empty"),
        ("bad.npy", lambda p: p.touch(), "is empty"),
        ("bad.npy", lambda p: np.save(p, X[:0]), "is empty"),
        ("bad.npz", lambda p: np.savez(p), "archive"),
        ("bad.npy", lambda p: np.save(p, X.transpose(0, 2, 1)), "f32[2,40,30], got f32[6,30,40]"),
        ("bad.npy", lambda p: np.save(p, X[:5]), "got f32[5,40,30]"),
        ("bad.npy", lambda p: np.save(p, X.ravel()), "got f32[7200]"),
        ("bad.npy", lambda p: np.save(p, np.ones((2, 40, 30), np.uint8)), "got u8[2,40,30]"),
        ("bad.bin", lambda p: X[0].tofile(p), "takes 9600 bytes"),
        ("bad.npy", lambda p: np.save(p, spoiled(np.nan)), "element 4807 is not finite"),
        ("bad.npz", lambda p: np.savez(p, spoiled(-np.inf)), "not finite"),
        ("bad.npy", lambda p: np.save(p, spoiled(1e300, np.float64)), "not finite"),
        ("bad.npy", cut_short(np.save), "bytes follow"),
        ("bad.npz", cut_short(np.savez), "not a whole"),
        ("bad.npz", with_a_flipped_byte, "not a whole"),
        ("bad.npz", lambda p: np.savez(p, a=X, b=X), 'no array "x", only "a", "b"'),
        ("bad.png", lambda p: Image.new("RGB", (30, 40)).save(p), "an image cannot stand for"),
    ],
)
def test_a_bad_file_is_refused_by_name(seen, data, tmp_path, name, write, phrase):
    np.save(data / "a_good_one.npy", X)
    write(data / name)
    with refused(str(data / name), phrase):
        seen("float[2, 40, 30] x")
    assert SEEN == [] and not (tmp_path / "model.om").exists()


def test_bad_folders_and_images_are_refused_by_name(seen, data):
    with refused(str(data), "empty"):
        seen("float[2] x")
    with refused(str(data / "absent"), code="IO_ERROR"):
        seen("float[2] x", calibration_data=data / "absent")
    (data / "a.jpg").write_text("not a picture")
    with refused("a.jpg", "cannot be decoded"):
        seen("float[1, 3, 4, 4] x")
    with refused("a.jpg", "2 numbers, for 3 channels"):
        seen("float[1, 3, 4, 4] x", calibration_mean=(1, 2))
    with refused("a.jpg", "2 inputs"):
        seen("float[2] x", "float[2] y")


def test_inputs_that_do_not_match_are_refused(seen, data):
    for name, count in (("x", 2), ("y", 3)):
        (data / name).mkdir()
        for i in range(count):
            np.save(data / name / f"{i}.npy", np.full((1, count), 1000))
    with refused(str(data / "y"), "3 files"):
        seen("int64[1, t] x", "int64[1, u] y")
    (data / "y" / "2.npy").unlink()
    with refused("0.npy", "dim t is 3 here"):
        seen("int64[1, t] x", "int64[1, t] y")
    with refused("0.npy", "1000 does not fit in i8"):
        seen("int8[1, t] x", "int64[1, u] y")


def halving_and_doubling():
    return parse(
        """g (float[n,3,h,w] x) => (float[] y) {
            a = Conv(x, k)  small = MaxPool<kernel_shape=[2,2], strides=[2,2]>(a)
            b = Resize(small, , twice)  y = Concat<axis=1>(a, b) }""",
        initializers={"k": random(4, 3, 1, 1), "twice": np.float32([1, 1, 2, 2])},
    )


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_an_image_on_whose_size_the_model_fails_gets_a_remedy_that_works(
    calibrate, data, precision
):
    Image.new("RGB", (20, 12), "red").save(data / "even.png")
    Image.new("RGB", (20, 13), "red").save(data / "odd.png")
    flags = {"calibration_scale": 1, "precision": precision}
    clash = "[1,4,13,20] and [1,4,12,20] along axis 1"
    with refused("odd.png", clash, "such as --calibration_resize=224x224"):
        calibrate(halving_and_doubling(), **flags)
    _, report = calibrate(halving_and_doubling(), calibration_resize="224x224", **flags)
    assert report["samples"] == 2


def test_an_image_outside_the_range_of_a_free_size(calibrate, data):
    Image.new("RGB", (20, 12)).save(data / "a.png")
    with refused("a.png", "4~16", "--calibration_resize=HEIGHTxWIDTH"):
        calibrate(halving_and_doubling(), calibration_scale=1, input_shape="x:1,3,4~16,4~16")


@pytest.mark.parametrize(
    ("dims", "shape"),
    [("n,3,h,w", (1, 3, 6, 8)), ("n,h,w,3", (1, 6, 8, 3)), ("n,3,5,w", (1, 3, 5, 8))],
)
def test_a_size_stands_in_for_free_dims(seen, data, dims, shape):
    Image.new("RGB", (20, 12)).save(data / "a.png")
    (sample,), _ = seen(f"float[{dims}] x", calibration_scale=1, calibration_resize="6x8")
    assert sample.shape == shape
