"""atc --config: flags as keys, Horizon's keys, and mistakes."""

import re
import subprocess

import cv2
import numpy as np
import onnx
import pytest

import openatc
from caffe_helpers import inputs, layer, write
from error_helpers import refused
from onnx_helpers import assert_close, parse, random

X = random(1, 3, 4, 6)
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 4, 6, 3), np.uint8)
MODEL = "model_parameters:\n  onnx_model: net.onnx\n"


@pytest.fixture
def folder(tmp_path):
    """Not the current one, and with a name that needs care."""
    path = tmp_path / "my: project"
    path.mkdir()
    onnx.save(parse("g (float[n,3,4,6] x) => (y) { t = Neg(x) y = Neg(t) }"), path / "net.onnx")
    two = parse("g (float[n,2] a, float[n,m] b) => (p, q) { p = Abs(a) q = Abs(b) }")
    onnx.save(two, path / "two.onnx")
    return path


@pytest.fixture
def convert(folder):
    def call(text, **flags):
        (folder / "convert.yaml").write_text(text)
        return openatc.Model(openatc.compile(config=folder / "convert.yaml", **flags), threads=1)

    return call


def atc(*arguments):
    return subprocess.run(["atc", *arguments], capture_output=True, text=True)


def test_a_horizon_file(folder):
    weights = {"y": [random(3)]}
    write(folder, inputs(data=[10, 3, 8, 8]) + layer("Bias", bottoms="data"), weights)
    text = """
model_parameters:
  caffe_model: './net.caffemodel'
  prototxt: './net.prototxt'
  march: "bernoulli2"  # 芯片
  layer_out_dump: False
  working_dir: 'out/put'
  output_model_file_prefix: 'net_4x6'
  remove_node_type: ""
input_parameters:
  input_name: ""
  input_type_rt: 'featuremap'
  input_shape: '1x3x4x6'
  norm_type: 'no_preprocess'
  mean_value: None
  scale_value:
calibration_parameters:
  cal_data_dir: './none'
  calibration_type: 'skip'
compiler_parameters:
  compile_mode: 'latency'
  debug: False
"""
    for encoding, end in (("utf-8", "\n"), ("utf-8-sig", "\r\n")):
        (folder / "convert.yaml").write_bytes(text.replace("\n", end).encode(encoding))
        result = atc(f"--config={folder}/convert.yaml")
        assert result.returncode == 0, result.stderr
        (note,) = result.stderr.splitlines()
        assert note.startswith("note: ignoring march, compile_mode, debug:")
        model = openatc.Model(folder / "out/put/net_4x6.om")
        assert_close(model.run([X]), [X + weights["y"][0][:, None, None]])
        (folder / "out/put/net_4x6.om").unlink()


def test_every_flag_has_a_key(folder):
    flags = set(re.findall(r"^ +--(\w+)=", atc("--help").stdout, re.MULTILINE)) - {"config"}
    assert len(flags) > 30
    keys = "".join(f"{flag}:\n" for flag in flags - {"model", "output"})
    (folder / "convert.yaml").write_text(f"{keys}model: net.onnx\noutput: net\n")
    assert openatc.compile(config=folder / "convert.yaml") == str(folder / "net.om")


def test_keys_give_what_flags_give(folder, convert):
    convert(
        """
model: two.onnx
output: by_keys
input_shape: {a: [-1, 2], b: [-1, 5]}
dynamic_batch_size: [1, 4]
out_nodes: [q, p]
compiler_parameters:
  strict_math: yes
  dump_passes: dumps
"""
    )
    flags = {"input_shape": "a:-1,2;b:-1,5", "dynamic_batch_size": "1,4", "out_nodes": "q;p"}
    openatc.compile(folder / "two.onnx", folder / "by_flags", strict_math=True, **flags)
    assert (folder / "by_keys.om").read_bytes() == (folder / "by_flags.om").read_bytes()
    assert (folder / "dumps/00-import.txt").exists()


def test_the_command_line_wins(folder, convert, tmp_path):
    text = MODEL + "  output_nodes: t\n  input_shape: 2x3x4x6\n  disable_passes: none-such\n"
    model = convert(text, disable_passes="", input_shape="x:1,3,4,6")
    assert_close(model.run([X]), [-X])
    assert (folder / "model_output/model.om").exists()
    convert(MODEL, working_dir=tmp_path / "elsewhere")
    assert (tmp_path / "elsewhere/model.om").exists()
    model = convert("prototxt: none", model=folder / "two.onnx", output=tmp_path / "two")
    assert len(model.inputs) == 2 and (tmp_path / "two.om").exists()


def test_several_inputs(convert):
    model = convert(
        """
onnx_model: two.onnx
input_name: b; a
input_shape: 1x3; 1x2
input_batch: 2
norm_type: data_scale; data_mean
mean_value: ; 1 2
scale_value: 0.5;
"""
    )
    a, b = random(2, 2), random(2, 3)
    assert [port.shape for port in model.inputs] == [(2, 2), (2, 3)]
    assert_close(model.run([a, b]), [abs(a - np.float32([1, 2])), abs(b / 2)])


def planar(images):
    return images.transpose(0, 3, 1, 2).astype(np.float32)


@pytest.mark.parametrize(
    ("keys", "fed", "expected"),
    [
        ("input_type_rt: bgr\ninput_layout_rt: NHWC", PIXELS, PIXELS),
        ("input_type_rt: rgb", PIXELS.transpose(0, 3, 1, 2), PIXELS[..., ::-1]),
        ("input_type_rt: featuremap\ninput_layout_rt: NHWC", np.float32(PIXELS), PIXELS),
    ],
)
def test_mean_and_scale_apply_to_the_models_own_channels(convert, keys, fed, expected):
    text = f"{MODEL}input_type_train: bgr\nmean_value: [10, 20, 30]\n{keys}\n"
    expected = planar((expected - [10, 20, 30]) / [2, 4, 8])
    assert_close(convert(text + "scale_value: 0.5 0.25 0.125").run([fed]), [expected])
    assert_close(convert(text + "std_value: 2, 4, 8").run([fed]), [expected])


def test_yuv_is_converted_as_in_opencv(convert):
    text = f"{MODEL}input_layout_rt: NHWC\n"
    full = convert(text + "input_type_rt: yuv444\ninput_type_train: rgb").run([PIXELS])
    expected = cv2.cvtColor(PIXELS[0][..., [0, 2, 1]].copy(), cv2.COLOR_YCrCb2RGB)
    assert_close(full, [planar(expected[None])], atol=1)

    frame = np.random.default_rng(0).integers(16, 236, (6, 6), np.uint8)
    text += "input_type_rt: nv12\ninput_type_train: bgr\ninput_space_and_range: bt601_video"
    expected = cv2.cvtColor(frame, cv2.COLOR_YUV2BGR_NV12)
    assert_close(convert(text).run([frame[None, ..., None]]), [planar(expected[None])], atol=1)


@pytest.mark.parametrize("keys", ["precision: int8", "precision: bf16", "cal_data_dir: x.npy"])
def test_colours_are_converted_exactly_in_any_precision(folder, convert, keys):
    np.save(folder / "x.npy", planar(PIXELS))
    text = f"{MODEL}input_layout_rt: NHWC\ninput_type_rt: yuv444\ninput_type_train: rgb\n"
    assert_close(convert(text + keys).run([PIXELS]), convert(text).run([PIXELS]), 0, 0)


def test_gray_is_the_luma_at_full_range(folder, convert):
    onnx.save(parse("g (float[1,1,4,6] x) => (y) { y = Abs(x) }"), folder / "net.onnx")
    text = f"{MODEL}input_type_train: gray\nmean_value: -1\ninput_type_rt: "
    luma = PIXELS[None, ..., 0].clip(16, 235)
    frame = np.concatenate([luma[0, 0], np.full((2, 6), 128, np.uint8)])
    fed = frame[None, ..., None]
    for keys, pixels in [("gray", luma), ("nv12", fed), ("yuv444", np.tile(luma, (1, 3, 1, 1)))]:
        assert_close(convert(text + keys).run([pixels]), [np.float32(luma) + 1])
    with refused("video nv12 cannot be converted to gray", code="UNSUPPORTED"):
        convert(text + "nv12\ninput_space_and_range: bt601_video")


@pytest.mark.parametrize(
    ("text", "line", "phrase"),
    [
        ("  onnx_modle: a", 3, "did you mean onnx_model?"),
        ("input_paramters:\n  input_name: x", 3, "did you mean input_parameters?"),
        ("strict_mat: true", 3, "did you mean strict_math?"),
        ("  custom_op:\n    custom_op_method: register", 3, "inside another"),
        ("  onnx_model: two.onnx", 3, "line 2 has this key too"),
        ("  prototxt: a", 3, "onnx_model is given too"),
        ("\tmarch: a", 3, "tab"),
        ("   march: a", 3, "not YAML"),
        ("---\n, march: a", 4, "stray comma"),
        ("  march: 'a\nmean_value: 1\n", 3, "not closed"),
        ("custom_op: register", 3, "a key with a colon"),
        ("config: convert.yaml", 3, "include"),
        ("optimize: maybe", 3, "true or false"),
        ("out_nodes: z", 3, '"z"'),
        ("input_name: z", 3, 'choosing from "x"'),
        ("input_shape: 1x3x4", 3, "3 dims"),
        ("input_shape: 1*3*4*6", 3, "not a size"),
        ("input_shape: 'z:1'", 3, 'no input "z"'),
        ("mean_value: 1 2", 3, "2 numbers"),
        ("mean_value: 103,94 116", 3, "decimal"),
        ("mean_value: 1; 2", 3, "2 values"),
        ("scale_value: 1/255", 3, "not a number"),
        ("norm_type: data_mean", 3, "needs a mean_value"),
        ("norm_type: data_mean\nmean_value: 1\nscale_value: 2", 5, "would ignore"),
        ("input_type_rt: rbg", 3, "rgb"),
        ("input_type_train: gray\ninput_type_rt: gray", 4, "1 channels"),
    ],
)
def test_a_mistake_gives_file_line_and_cause(convert, text, line, phrase):
    with refused(f"convert.yaml:{line}", phrase):
        convert(MODEL + text)


@pytest.mark.parametrize(
    "text",
    [
        "input_type_rt: rgb\ninput_type_train: yuv444",
        "input_type_rt: nv12",
        "remove_node_type: Quantize; Neg",
        "layer_out_dump: True",
        "preprocess_on: True",
        "custom_op_method: other",
    ],
)
def test_what_would_change_the_numbers_is_not_ignored(convert, text):
    with refused("convert.yaml:3", code="UNSUPPORTED"):
        convert(MODEL + text)


def test_nodes_are_removed_only_from_the_ends(folder, convert):
    body = "[a] t = Neg(x) [b] u = Transpose(t) [c] v = Softmax(u) [d] y = QuantizeLinear(v, s)"
    source = parse(f"g (float[2,3] x) => (y) {{ {body} }}", initializers={"s": np.float32(0.1)})
    onnx.save(source, folder / "net.onnx")
    for keys in (
        "remove_node_type: Dequantize;Transpose;Cast",
        "remove_node_name: b;y_HzDequantize",
    ):
        assert convert(MODEL + keys).outputs[0].shape == (3, 2)
    for keys in ("remove_node_type: Quantize", "remove_node_name: d"):
        with refused("convert.yaml:3", 'node "d"', code="UNSUPPORTED"):
            convert(MODEL + keys)


def test_16_bits_in_every_node_leave_the_model_in_float(convert):
    keys = "cal_data_dir: none\ncalibration_type: max\nmax_percentile: 0.999\n"
    model = convert(MODEL + keys + "optimization: set_Softmax_input_int8,set_all_nodes_int16")
    np.testing.assert_array_equal(model.run([X])[0], X)


def test_nodes_that_a_key_takes_out_of_8_bits_stay_in_float(folder, convert):
    k = random(6, 6)
    source = parse("g (float[n,3,4,6] x) => (y) { [last] y = MatMul(x, k) }", initializers={"k": k})
    onnx.save(source, folder / "net.onnx")
    text = MODEL + "precision: int8\n"
    assert abs(convert(text).run([X])[0] - X @ k).max() > 1e-3
    for keys in (
        "run_on_cpu: last",
        "node_info: 'last:int16;'",
        "node_info: {last: {'ON': CPU}}",
        "set_node_data_type: {last: int16}",
    ):
        assert_close(convert(text + keys).run([X]), [X @ k], atol=1e-5)
    with refused("convert.yaml:4", 'did you mean "last"'):
        convert(text + "run_on_cpu: lest")
    for keys in ("quant_config: q.json", "optimization: set_all_nodes_int16", "modify_mixlist: m"):
        convert(MODEL + keys)
        with refused("convert.yaml:4", "--keep_dtype", code="UNSUPPORTED"):
            convert(text + keys)


def test_a_missing_file_is_traced_to_its_key(convert):
    with refused("convert.yaml:2: onnx_model", "none.onnx", code="NOT_FOUND"):
        convert(MODEL.replace("net", "none"))


def test_calibration_samples_are_in_the_trained_form(folder, convert):
    weights = random(8, 3, 3, 3)
    conv = "convolution_param { num_output: 8 kernel_size: 3 bias_term: false }"
    write(folder, inputs(x=[1, 3, 4, 6]) + layer("Convolution", conv), {"y": [weights]})
    (folder / "samples").mkdir()
    planar(PIXELS[..., ::-1]).tofile(folder / "samples/0.bin")
    text = """
prototxt: net.prototxt
caffe_model: net.caffemodel
input_type_train: bgr
input_type_rt: rgb
input_layout_rt: NHWC
mean_value: 100 120 140
cal_data_dir: samples
max_percentile: 0.99999
calibration_type: """
    (exact,) = convert(text + "skip").run([PIXELS])
    for method in ("default", "max"):
        (quantized,) = convert(text + method, save_original_model=True).run([PIXELS])
        assert 1e-4 < abs(quantized - exact).max() / abs(exact).max() < 0.03
    original = openatc.Model(folder / "model_output/model_original.om")
    assert_close(original.run([PIXELS]), [exact], atol=1e-3)


def test_pixel_conversion_after_calibration_is_optimised_and_keeps_the_gears(folder, convert):
    source = "g (float[1,3,h,w] x) => (y) { y = Conv(x, k) }"
    onnx.save(parse(source, initializers={"k": random(8, 3, 1, 1)}), folder / "net.onnx")
    np.save(folder / "samples.npy", planar(PIXELS))
    text = f"""{MODEL}input_type_train: rgb\ninput_type_rt: bgr\ninput_layout_rt: NHWC
dynamic_image_size: [[4, 6], [2, 2]]\n"""
    (exact,) = convert(text).run([PIXELS])
    model = convert(text + "cal_data_dir: samples.npy", dump_passes=folder / "dumps")
    assert 1e-4 < abs(model.run([PIXELS])[0] - exact).max() / abs(exact).max() < 0.03
    with refused("gears"):
        model.run([PIXELS[:, :2]])
    # The conversion subtracts 0, multiplies by 1, and transposes what lowering transposes back.
    (added,) = (folder / "dumps").glob("*-convert-pixels.txt")
    last = max((folder / "dumps").iterdir(), key=lambda file: int(file.name.split("-")[0]))
    steps = [re.findall(r'= (\w+)\(.* at "x"', file.read_text()) for file in (added, last)]
    assert {"Sub", "Mul", "Transpose"} <= set(steps[0])
    assert "Gather" in steps[1] and not {"Sub", "Mul", "Transpose"} & set(steps[1])
