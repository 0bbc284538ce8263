"""A file of another kind is called what it is, wherever it is given."""

import gzip
import pickle
import subprocess

import numpy as np
import onnx
import pytest

import caffe_helpers
import openatc
from error_helpers import refused
from file_samples import OTHER_FILES, PLACEHOLDERS
from onnx_helpers import assert_close, load, parse, random

CAFFE_NET = caffe_helpers.inputs(x=(1, 4)) + caffe_helpers.layer("ReLU")
NET = parse("g (float[n] x) => (y) { y = Neg(x) }")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(NET, "net.onnx")
    (tmp_path / "net.prototxt").write_text(CAFFE_NET)
    return tmp_path


def save_with_external_data(location, count=32, offset=0):
    model = parse("g () => (y) { y = Identity(w) }")
    weights = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[count])
    weights.data_location = onnx.TensorProto.EXTERNAL
    weights.external_data.add(key="location", value=location)
    weights.external_data.add(key="offset", value=str(offset))
    onnx.save(model, "split.onnx")
    return "split.onnx"


def compile_with(flag):
    return lambda path: openatc.compile("net.onnx", "net", **{flag: path})


def calibrate(path):
    openatc.compile("net.onnx", "net", precision="int8", calibration_data=path)


# The name under which the file is given, the call, and the files that it must know.
READERS = {
    "onnx": ("given", lambda path: openatc.compile(path, "net", framework=5), OTHER_FILES),
    "prototxt": ("given", lambda path: openatc.compile(path, "net", framework=0), OTHER_FILES),
    "weight": (
        "given",
        lambda path: openatc.compile("net.prototxt", "net", weight=path),
        OTHER_FILES,
    ),
    "external-data": ("given", lambda path: load(save_with_external_data(path)), OTHER_FILES),
    "offline-model": ("given", openatc.Model, OTHER_FILES),
    "yaml": ("given", compile_with("config"), OTHER_FILES),
    "aipp": ("given", compile_with("insert_op_conf"), OTHER_FILES),
    "singleop": ("given", lambda path: openatc.compile(None, "ops", singleop=path), OTHER_FILES),
    "npy": ("given.npy", calibrate, OTHER_FILES),
    "npz": ("given.npz", calibrate, PLACEHOLDERS),
    "pb": ("given.pb", calibrate, OTHER_FILES),
    "raw": ("given.bin", calibrate, OTHER_FILES),
    "image": ("given.png", calibrate, PLACEHOLDERS),
}


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_names_each_file(folder, reader):
    name, read, files = READERS[reader]
    for words, content in files.items():
        (folder / name).write_bytes(content)
        with pytest.raises(openatc.Error, match=f"this is {words}") as caught:
            read(name)
        assert name in str(caught.value) and caught.value.fix, words


@pytest.mark.parametrize("reader", sorted(READERS.keys() - {"external-data", "raw"}))
def test_a_file_of_an_unknown_kind_is_refused(folder, reader):
    name, read, _ = READERS[reader]
    for content in (
        pickle.dumps({"weight": 1}, 4),
        gzip.compress(b"net", mtime=0),
        b"GGUF\3\0\0\0",
    ):
        (folder / name).write_bytes(content)
        with pytest.raises(openatc.Error, match=name) as caught:
            read(name)
        assert caught.value.fix


@pytest.mark.parametrize("reader", ["onnx", "prototxt", "weight", "external-data", "offline-model"])
def test_an_empty_file_and_a_folder(folder, reader):
    name, read, _ = READERS[reader]
    (folder / name).touch()
    with pytest.raises(openatc.Error, match="is empty"):
        read(name)
    (folder / name).unlink()
    (folder / name).mkdir()
    with pytest.raises(openatc.Error, match="Is a directory"):
        read(name)


@pytest.mark.parametrize(
    ("command", "phrases"),
    [
        ("atc --model=net.om --framework=5 --output=o", ["an offline model of OpenATC", "omtool"]),
        ("atc --model=net.om --framework=0 --output=o", ["an offline model of OpenATC"]),
        ("atc --model=net.prototxt --framework=5 --output=o", ["prototxt", "--framework=0"]),
        ("atc --model=net.onnx --framework=0 --output=o", ["an ONNX model", "--framework=5"]),
        ("atc --model=net.prototxt --weight=net.onnx --framework=0 --output=o", ["an ONNX model"]),
        ("atc --mode=1 --om=net.pt --json=o.json", ["a PyTorch checkpoint"]),
        ("omtool info net.onnx", ["an ONNX model", "atc --framework=5"]),
        ("omtool info net.pt", ["a PyTorch checkpoint", "torch.onnx.export", "atc --framework=5"]),
        ("omtool run net.om net.pt --output=o", ["a PyTorch checkpoint", "numpy.save"]),
        ("opptool new --model=net.pt package", ["a PyTorch checkpoint"]),
    ],
)
def test_commands(folder, command, phrases):
    openatc.compile(NET, "net")
    (folder / "net.pt").write_bytes(OTHER_FILES["a PyTorch checkpoint"])
    done = subprocess.run(command.split(), capture_output=True, text=True)
    assert done.returncode != 0
    for phrase in phrases:
        assert phrase in done.stderr


def test_an_offline_model_that_was_sent_as_text(folder):
    openatc.compile(NET, "net")
    with refused("converts line endings", code="CORRUPT_FILE"):
        openatc.Model((folder / "net.om").read_bytes().replace(b"\r\n", b"\n"))


def test_weights_may_lie_inside_another_kind_of_file(folder):
    weights = random(32)
    np.save("w.npy", weights)
    assert_close(load(save_with_external_data("w.npy", offset=128)).run([]), [weights])
    with refused("a .npy array"):
        load(save_with_external_data("w.npy"))


@pytest.mark.parametrize(
    "start", [b"\x80\x02", b"\x1f\x8b\x08", b"\x08\x07", b'e\0\0\0\0\0\0\0{"', b"a" * 128]
)
def test_numbers_may_start_as_other_files_do(folder, start):
    numbers = np.frombuffer(start.ljust(128, b"\0"), np.float32)
    numbers.tofile("w.bin")
    assert load(save_with_external_data("w.bin")).run([])[0].tobytes() == numbers.tobytes()
    openatc.compile(NET, "net")
    subprocess.run(["omtool", "run", "net.om", "w.bin", "--output=."], check=True)
    assert_close(np.load("output_0.npy"), -numbers)
