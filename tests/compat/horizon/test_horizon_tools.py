"""Horizon as its users drive it: hb_mapper, and then image inputs from C++ and from Python."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest

from caffe_helpers import inputs, layer, write
from onnx_helpers import parse
from scripts.sources import BUILD
from vendor_packages import import_stand_in

dnn = import_stand_in("horizon", "hobot_dnn.pyeasy_dnn")

FRAME = np.random.default_rng(0).integers(16, 236, (6, 6), np.uint8)
RGB = cv2.cvtColor(FRAME, cv2.COLOR_YUV2RGB_NV12).transpose(2, 0, 1)[None]
NV12 = "input_type_rt: nv12\ninput_type_train: rgb\ninput_space_and_range: bt601_video\n"


def hb_mapper(folder, words):
    return subprocess.run(["hb_mapper", *words.split()], cwd=folder, capture_output=True, text=True)


def convert(folder, keys, graph="g (float[1,3,4,6] x) => (y) { y = Abs(x) }"):
    onnx.save(parse(graph), folder / "net.onnx")
    (folder / "net.yaml").write_text("onnx_model: net.onnx\nmarch: bayes-e\n" + keys)
    result = hb_mapper(folder, "makertbin --model-type onnx --config net.yaml")
    assert result.returncode == 0, result.stderr
    return folder / "model_output/model.bin"


def test_nv12_from_python(tmp_path):
    (model,) = dnn.load(convert(tmp_path, NV12))
    log = (tmp_path / "hb_mapper_makertbin.log").read_text()
    assert "march" in log and "model.bin" in log
    given = model.inputs[0].properties
    assert (model.name, model.inputs[0].name) == ("model", "x")
    assert (given.tensor_type, given.layout, given.shape) == ("NV12", "NCHW", (1, 3, 4, 6))
    (result,) = model.forward(FRAME.ravel())
    assert (result.properties.dtype, len(result.properties.scale_data)) == ("float32", 0)
    model.forward(np.zeros_like(FRAME))
    np.testing.assert_allclose(result.buffer, RGB, atol=1)
    with pytest.raises(ValueError, match="36 values"):
        model.forward(RGB)
    with pytest.raises(TypeError, match="uint8"):
        model.forward(np.float32(FRAME))


def test_samples_as_horizons_scripts_name_them(tmp_path):
    (tmp_path / "samples").mkdir()
    np.float32(RGB).tofile(tmp_path / "samples/cat.jpg.rgbchw")
    (model,) = dnn.load(convert(tmp_path, NV12 + "cal_data_dir: samples"))
    np.testing.assert_allclose(model.forward(FRAME)[0].buffer, RGB, atol=1)


def test_several_inputs_from_python(tmp_path):
    keys = "input_name: a;b\ninput_type_rt: bgr;featuremap\ninput_type_train: rgb;featuremap"
    graph = "g (float[1,3,4,6] a, float[6] b) => (y) { y = Add(a, b) }"
    (model,) = dnn.load([convert(tmp_path, keys, graph)])
    assert [port.properties.tensor_type for port in model.inputs] == ["BGR", "float32"]
    b = np.arange(6, dtype=np.float32)
    np.testing.assert_array_equal(model.forward([RGB[:, ::-1], b])[0].buffer, RGB + b)
    with pytest.raises(ValueError, match=r"not \(4, 6, 3\)"):
        model.forward([RGB[0].transpose(1, 2, 0), b])
    with pytest.raises(ValueError, match="2 inputs"):
        model.forward(RGB)
    with pytest.raises(RuntimeError, match="-6000006"):
        dnn.load(tmp_path / "none.bin")


@pytest.mark.unsanitized
def test_nv12_from_a_program_that_links_libdnn(tmp_path):
    source = Path(__file__).with_name("nv12_program.c")
    flags = [f"-I{BUILD}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-ldnn"]
    subprocess.run(["gcc", "-std=c99", source, *flags, "-o", tmp_path / "program"], check=True)
    command = [tmp_path / "program", convert(tmp_path, NV12)]
    run = subprocess.run(command, input=FRAME.tobytes(), capture_output=True)
    assert run.returncode == 0, run.stderr
    results = np.frombuffer(run.stdout, np.float32).reshape(4, 3, 4, 6)
    np.testing.assert_allclose(results, RGB.repeat(4, axis=0), atol=1)


def test_checker(tmp_path):
    graph = "g (float[n,m] x) => (y) { [first] t = Abs(x) [second] y = %s }"
    onnx.save(parse(graph % "Concat<axis=0>(t, x)"), tmp_path / "net.onnx")
    words = "checker --model-type onnx --march bayes-e --model net.onnx"
    result = hb_mapper(tmp_path, words + " --input-shape x 2x3")
    assert result.returncode == 0, result.stderr
    assert [line.split()[:2] for line in result.stdout.splitlines()[1:3]] == [
        ["first", "CPU"],
        ["second", "CPU"],
    ]
    assert hb_mapper(tmp_path, words + " --input-shape x 2x3x4").returncode == 1

    model = parse(graph % "Neg(t)")
    model.graph.node[1].op_type = "Unheard"
    onnx.save(model, tmp_path / "net.onnx")
    assert hb_mapper(tmp_path, words).returncode == 1
    assert "Unheard" in (tmp_path / "hb_mapper_checker.log").read_text()

    write(
        tmp_path,
        inputs(data=[1, 3, 8, 8]) + layer("Bias", bottoms="data"),
        {"y": [np.ones(3, "f4")]},
    )
    words = "checker --model-type caffe --proto net.prototxt --model net.caffemodel"
    assert "Bias" in hb_mapper(tmp_path, words).stdout


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        ("makertbin --config net.yaml", "--model-type is missing"),
        ("makertbin --model-type onnx --config none.yaml", "none.yaml"),
        ("checker --model-type torch --model net.pt", "caffe"),
        ("checker --model-type onnx --model net.onnx --input-shape x", "1x3x224x224"),
    ],
)
def test_mistaken_command_lines(tmp_path, words, phrase):
    result = hb_mapper(tmp_path, words)
    assert result.returncode == 1 and phrase in result.stderr
