"""Archives and images as omtool's inputs, and files of expected values for omtool diff."""

import json
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image, ImageOps

import openatc
from onnx_helpers import assert_close, parse, random

A, B = random(2, 3), random(3, seed=1)
SUM, RATIO = np.tanh(A + B), np.exp(A) / 2
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 6, 3), np.uint8)


def omtool(line, status=0):
    result = subprocess.run(["omtool", *line.split()], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    assert status == 0 or "fix:" in result.stderr
    return result.stdout + result.stderr


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse("""g (float[N,3] a, float[3] b) => (float[N,3] y, float[N,3] z) {
        two = Constant<value_float=2.0>() t = Add(a, b) y = Tanh(t) e = Exp(a) z = Div(e, two) }""")
    for node in model.graph.node:
        node.name = node.op_type
    openatc.compile(model, "net", optimize=False)
    for name, value in {"a": A, "b": B, "y": SUM, "z": RATIO, "t": A + B}.items():
        np.save(name, value)
    np.savez("in", b=B, a=A)
    Image.fromarray(PIXELS).save("photo.png")


def fed(input_type, arguments, **flags):
    """What a model with this input gets from omtool."""
    text = f"g ({input_type} x) => ({input_type} y) {{ y = Identity(x) }}"
    openatc.compile(parse(text), "through", **flags)
    omtool(f"run through.om {arguments} --output=out")
    return np.load("out/output_0.npy")


@pytest.mark.parametrize(
    "arguments",
    [
        "in.npz",
        "numbered.NPZ",
        "wide.npz",
        "b.npy only_a.npz",
        "a=in.npz b=numbered.NPZ",
        "stale.npz b=b.npy",
    ],
)
def test_archives(arguments):
    np.savez_compressed("numbered", A, B)
    Path("numbered.npz").rename("numbered.NPZ")
    np.savez("wide", a=A.astype(float), b=B.astype(float), label=3)
    np.savez("only_a", a=A)
    np.savez("stale", a=A, b=-B)
    omtool(f"run net.om {arguments} --output=out")
    assert_close(np.load("out/output_0.npy"), SUM)


def test_an_archive_may_be_a_sample_for_calibration():
    np.savez("sample", ids=np.int64([1, 2, 3]))
    assert fed("int32[N,3]", "sample.npz").tolist() == [[1, 2, 3]]
    assert fed("int32[2,3]", "sample.npz").tolist() == [[1, 2, 3]] * 2
    assert "taking its i64[3] as i32[2,3]" in omtool("bench through.om sample.npz --runs=1")


def test_images_take_the_layout_type_and_batch_of_the_input():
    planes = PIXELS.transpose(2, 0, 1)
    assert_close(fed("uint8[1,4,6,3]", "photo.png"), PIXELS[None], 0, 0)
    assert_close(fed("uint8[3,H,W]", "x=photo.png --image_color=bgr"), planes[::-1], 0, 0)
    gears = {"input_shape": "x:-1,3,4,6", "dynamic_batch_size": "4,2"}
    assert_close(fed("uint8[N,3,4,6]", "photo.png", **gears), np.stack([planes] * 2), 0, 0)
    flags = "--image_mean=1,2,3 --image_scale=1/4"
    scaled = (planes - np.float16([1, 2, 3])[:, None, None]) / 4
    assert_close(fed("float16[2,3,4,6]", f"photo.png {flags}"), np.stack([scaled] * 2), 0, 0)


def test_a_photo_is_turned_scaled_and_cropped_as_by_pillow():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(PIXELS).resize((60, 40), Image.BICUBIC).save("photo.JPG", exif=exif)
    upright = ImageOps.exif_transpose(Image.open("photo.JPG"))
    wanted = np.asarray(upright.resize((20, 30), Image.BILINEAR))[7:23, 2:18]
    found = fed("uint8[1,16,16,3]", "photo.JPG --image_resize=20")
    assert np.abs(found[0].astype(int) - wanted).max() <= 1


def test_a_model_that_decodes_gets_the_file_itself():
    assert fed("uint8[N]", "photo.png").tobytes() == Path("photo.png").read_bytes()


def test_an_image_follows_what_the_config_file_recorded():
    onnx.save(parse("g (float[1,3,4,6] x) => (float[1,3,4,6] y) { y = Neg(x) }"), "neg.onnx")

    def compile_for(pixels):
        keys = {"input_type_train": "rgb", "input_layout_train": "NCHW", "input_type_rt": pixels}
        Path("c.yaml").write_text(json.dumps({"input_parameters": keys}))
        openatc.compile("neg.onnx", "neg", config="c.yaml")

    compile_for("bgr")
    omtool("run neg.om photo.png --output=out")
    assert np.array_equal(-np.load("out/output_0.npy")[0], PIXELS.transpose(2, 0, 1))
    compile_for("nv12")
    assert "takes YUV" in omtool("run neg.om photo.png --output=out", status=1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("bench image.om photo.png", "--image_scale=1/255"),
        ("bench image.om photo.png --image_mean=1,2", "--image_mean has 2 numbers"),
        ("bench image.om photo.png --image_scale=half", '"half" is not a number'),
        ("bench image.om photo.png --image_resize=0", "--image_resize"),
        ("bench image.om cut.png --image_scale=1", "cut.png"),
        ("bench net.om photo.png --image_scale=1", "an image cannot stand for f32[N,3]"),
        ("bench net.om in.npz --image_scale=1", "there are none"),
        ("bench net.om other.npz", 'only "p", "q"'),
        ("bench net.om in.npz in.npz", "given twice"),
        ("bench net.om in.npz a.npy", "no input is left"),
        ("bench net.om cut.npz", "not a whole .npz"),
        ("diff net.om y.npy", 'input "a"'),
        ("diff net.om in.npz", "no array for an output"),
        ("diff net.om in.npz --expect=tt=t.npy", 'tensor "tt"'),
        ("diff net.om in.npz --expect=y=y.npy --expect=y=z.npy", "given twice"),
        ("diff net.om in.npz --expect=y.npy --expect=z.npy --expect=t.npy", "no output is left"),
        ("diff net.om b.npy in.npz", "should be f32[3]"),
        ("diff net.om . in.npz", "no output_0.npy"),
    ],
)
def test_errors(line, message):
    openatc.compile(parse("g (float[1,3,4,6] x) => (float[1,3,4,6] y) { y = Neg(x) }"), "image")
    np.savez("other", p=A, q=B)
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:60])
    Path("cut.npz").write_bytes(Path("in.npz").read_bytes()[:-30])
    assert message in omtool(line, status=1)


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        ("y.npy a.npy b.npy", "y"),
        ("z=z.npy in.npz", "z"),
        ("in.npz --expect=y.npy --expect z.npy", "yz"),
        ("in.npz --expect=z.npy --expect=y=y.npy --expect=t=t.npy", "tyz"),
        ("in.npz --expect=t=t.npy", "t"),
        ("numbered.npz in.npz", "yz"),
        ("all.npz", "tyz"),
        ("saved in.npz", "yz"),
        ("test_data_set_0", "yz"),
    ],
)
def test_diff_with_expected_values(arguments, names):
    np.savez("numbered", SUM, RATIO.astype(float))
    np.savez("all", a=A, b=B, t=A + B, y=SUM, z=RATIO)
    for folder in ("saved", "test_data_set_0"):
        Path(folder).mkdir()
    for i, (given, result) in enumerate([(A, SUM), (B, RATIO)]):
        np.save(f"saved/output_{i}", result)
        onnx.save_tensor(numpy_helper.from_array(given), f"test_data_set_0/input_{i}.pb")
        onnx.save_tensor(numpy_helper.from_array(result), f"test_data_set_0/output_{i}.pb")
    report = subprocess.check_output(["omtool", "diff", "net.om", *arguments.split(), "--json"])
    assert json.loads(report) == [{"name": name, "mismatch": ""} for name in names]
    np.save("a", A + 1)
    assert "diverge" in omtool(f"diff net.om {arguments.replace('a.npy', '')} a=a.npy", status=1)


def test_an_earlier_tensor_narrows_a_difference_down():
    np.save("y", np.tanh(A - B))
    np.save("t", A - B)
    error = omtool("diff net.om y.npy in.npz", status=1)
    assert 'node "Tanh"' in error and 'to compare: "Add"' in error and "--expect=NAME=" in error
    assert 'node "Add"' in omtool("diff net.om in.npz --expect=y.npy --expect=t=t.npy", status=1)


def test_integers_must_be_equal_even_if_saved_as_floats():
    np.save("x", np.int64([5000, 1]))
    fed("int64[2]", "x.npy")
    np.save("y", [5000.0, 1.0])
    omtool("diff through.om y.npy x.npy")
    np.save("y", [5000.0, 2.0])
    assert "1 of 2 elements" in omtool("diff through.om y.npy x.npy", status=1)


def test_an_output_is_compared_as_the_caller_gets_it():
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    openatc.compile(model, "cast", output_type="INT32")
    np.save("x", np.float32([1.25, -2.25]))
    np.save("y", np.int32([-1, 2]))
    assert "all 1 tensors agree" in omtool("diff cast.om y.npy x.npy")


def test_a_sequence_is_compared_with_an_earlier_run():
    text = "g (float[2,3] a) => (seq(float[1,3]) s) { s = SplitToSequence(a) }"
    openatc.compile(parse(text), "split")
    omtool("run split.om a.npy --output=out")
    assert "all 3 tensors agree" in omtool("diff split.om out a.npy")
    Path("out/output_0_1.npy").unlink()
    assert '"s[length]"' in omtool("diff split.om out a.npy", status=1)
