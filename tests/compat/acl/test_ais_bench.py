"""`ais_bench` and `aclruntime`, against NumPy."""

import json
import sys

import acl_binding
import numpy as np
import pytest

import openatc
from onnx_helpers import parse, random
from vendor_packages import import_stand_in

aclruntime = import_stand_in("ascend", "aclruntime")
InferSession = import_stand_in("ascend", "ais_bench.infer.interface").InferSession
main = import_stand_in("ascend", "ais_bench.infer.command").main

TWO = """g (float[N,3] a, int64[N] k) => (float[N,3] y, int64[1,N] m) <int64[1] zero = {0}>
         { y = Neg(a) m = Unsqueeze(k, zero) }"""
SUM = "g (float[N,3] a, float[N,3] b) => (float[N,3] y) { y = Add(a, b) }"
IMAGE = "g (float[N,1,H,W] x) => (float[N,1,H,W] y) { y = Neg(x) }"
NON_ZERO = "g (float[N] x) => (int64[1,?] y) { y = NonZero(x) }"


@pytest.fixture(autouse=True)
def _in_a_folder_and_then_finalized(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    acl_binding.acl.aclFinalize()


@pytest.fixture
def ais_bench(monkeypatch, capsys):
    def run(line):
        monkeypatch.setattr(sys, "argv", ["ais_bench", "--model", "m.om", *line.split()])
        main()
        return capsys.readouterr().out

    return run


def compiled(text, **flags):
    return openatc.compile(parse(text), "m", **flags)


def save(folder, arrays):
    folder.mkdir()
    for name, array in arrays.items():
        np.save(folder / name, array) if name.endswith(".npy") else array.tofile(folder / name)


def test_files_are_batched_in_natural_order_and_split_again(tmp_path, ais_bench):
    compiled(SUM, input_shape="a:2,3;b:2,3")
    a, other = random(3, 3), random(3, 3, seed=1)
    save(tmp_path / "a", {"p1.jpg.bin": a[0], "p2.bin": a[1], "p10.BIN": a[2], "notes.txt": a})
    save(tmp_path / "b", {f"{i}.npy": other[i] for i in range(3)})
    printed = ais_bench("--input a,b -o out --output_dir bs2 --loop 2 --batchsize 2 --device 1")
    names = ["p1_0.bin", "p2_0.bin", "p10_0.bin"]
    assert {path.name for path in (tmp_path / "out/bs2").iterdir()} == set(names)
    results = [np.fromfile(f"out/bs2/{name}", np.float32) for name in names]
    np.testing.assert_array_equal(results, a + other)
    summary = json.loads((tmp_path / "out/bs2_summary.json").read_text())
    files = {"infiles": ["a/p10.BIN", "b/2.npy"], "outfiles": ["out/bs2/p10_0.bin"]}
    assert summary["filesinfo"]["2"] == files
    assert summary["NPU_compute_time"]["count"] == 4
    assert summary["throughput"] == 2000 / summary["NPU_compute_time"]["mean"]
    assert f"): {summary['throughput']}\n" in printed


def test_text_and_a_gear(tmp_path, ais_bench):
    compiled(TWO, input_shape="a:-1,3;k:-1", dynamic_batch_size="2,4")
    save(
        tmp_path / "in", {"x.bin": np.float32([[1, 2, 3], [-0.5, 5, 6]]), "k.bin": np.int64([7, 8])}
    )
    ais_bench("--input in/x.bin,in/k.bin --dymBatch 2 --output . --outfmt TXT")
    (folder,) = tmp_path.glob("????_??_??-??_??_??")
    rows = "-1.000000 -2.000000 -3.000000 \n0.500000 -5.000000 -6.000000 \n"
    assert [(folder / f"x_{i}.txt").read_text() for i in range(2)] == [rows, "7 8 \n"]


def test_the_batch_on_another_axis(tmp_path, ais_bench):
    compiled("g (float[2,3] x) => (float[3,2] y) { y = Transpose(x) }")
    x = random(2, 3)
    save(tmp_path / "in", {"s.1.bin": x[0], "s.2.bin": x[1]})
    with pytest.raises(SystemExit, match="--output_batchsize_axis"):
        ais_bench("--input in --output out")
    ais_bench("--input in --output . --output_dirname r --outfmt NPY --output_batchsize_axis 1")
    np.testing.assert_array_equal(np.hstack([np.load(f"r/s.{i}_0.npy") for i in (1, 2)]), x.T)


@pytest.mark.parametrize(
    ("flags", "line"),
    [
        ({"dynamic_image_size": "2,3;4,2"}, "--dymHW 2,3"),
        ({"dynamic_dims": "2,3;4,2"}, "--dymDims x:1,1,2,3"),
        ({"dynamic_dims": "2,3;4,2"}, "--auto_set_dymdims_mode 1"),
        ({}, "--dymShape x:1,1,2,3 --outputSize 1"),
        ({}, "--auto_set_dymshape_mode true"),
    ],
)
def test_choices_of_shape(tmp_path, ais_bench, flags, line):
    compiled(IMAGE, input_shape="x:1,1,-1,-1", **flags)
    x = random(1, 1, 2, 3)
    save(tmp_path / "in", {"x.npy": x} if "auto" in line else {"x.bin": x})
    ais_bench(f"--input in --output . --output_dirname r --outfmt NPY {line}")
    np.testing.assert_array_equal(np.load("r/x_0.npy"), -x, strict=True)


def test_made_up_data_ranges_and_devices(tmp_path, ais_bench):
    compiled(SUM)
    assert "run_count:1 " in ais_bench("--dymShape_range a:2,3;b:2~3~2,3 --pure_data_type random")
    printed = ais_bench("--dymShape a:5,3;b:5,3 --device 0,1 --output . --output_dirname r")
    assert "batchsize.mean(5)" in printed
    for device in (0, 1):
        assert (tmp_path / f"r/device{device}/pure_infer_data_0.bin").read_bytes() == bytes(60)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--input in/odd.bin", "odd.bin has 20 bytes"),
        ("--input in/x.bin,in/odd.bin", "odd.bin: .* takes 12 bytes, but 20"),
        ("--input in/ints.npy", "takes float32, not int32"),
        ("--input in,in", "2 paths for 1 inputs"),
        ("--input nothing", "no file or folder"),
        ("--dymBatch 2", "no gears"),
        ("--dymShape y:1", "is not NAME"),
        ("--input in/x.bin,in/x_0.bin --output . --output_dirname in", "would replace in/x_0.bin"),
        ("--model in/x.bin", "x.bin"),
    ],
)
def test_mistakes(tmp_path, ais_bench, line, message):
    compiled("g (float[3] x) => (float[3] y) { y = Neg(x) }")
    arrays = {"x.bin": random(3), "x_0.bin": random(3), "odd.bin": random(5)}
    save(tmp_path / "in", {**arrays, "ints.npy": np.int32([1, 2, 3])})
    with pytest.raises(SystemExit, match=message):
        ais_bench(line)


def test_the_session(capfd):
    session = InferSession(0, compiled(TWO, input_shape="a:-1,3;k:-1", dynamic_batch_size="2,4"))
    session.set_dynamic_batchsize(2)
    facts = [(p.name, p.datatype.name, p.shape, p.size, p.realsize) for p in session.get_inputs()]
    assert facts == [("a", "float32", [-1, 3], 48, 24), ("k", "int64", [-1], 32, 16)]
    a, k = random(3, 2).T, np.int64([4, 5])
    y, m = session.infer([a, k])
    np.testing.assert_array_equal(y, -a, strict=True)
    assert m.tolist() == [[4, 5]] and len(session.sumary().exec_time_list) == 1
    with pytest.raises(RuntimeError, match="takes 24 bytes, but 12"):
        session.infer([a[:1], k])
    other = InferSession(1, compiled(NON_ZERO), loop=2)
    session.finalize()
    with pytest.raises(RuntimeError, match="no loaded model"):
        session.infer([a, k])
    for x, places in (([0, 3, 4], [1, 2]), ([0], [])):
        assert other.infer([np.float32(x)], "dymshape", custom_sizes=1)[0].tolist() == [places]
    assert capfd.readouterr().err == ""


def test_aclruntime():
    path = compiled(TWO, input_shape="a:1,3;k:1")
    session = aclruntime.InferenceSession(path, 0, aclruntime.session_options())
    a, k = random(1, 3), np.int64([9])
    tensors = [aclruntime.Tensor(a), aclruntime.Tensor(k)]
    tensors[0].to_device(0)
    assert (tensors[0].dtype, tensors[0].device) == (aclruntime.float32, 0)
    raw = [aclruntime.BaseTensor(array.ctypes.data, array.nbytes) for array in (a, k)]
    for feeds in (tensors, raw, {"k": tensors[1], "a": tensors[0]}):
        m, y = session.run(["m", "y"], feeds)
        y.to_host()
        assert y.shape == [1, 3] and np.array(m).tolist() == [[9]]
        np.testing.assert_array_equal(np.array(y), -a)
    with pytest.raises(RuntimeError, match="'z'"):
        session.run(["z"], tensors)
    with pytest.raises(RuntimeError, match="is null"):
        session.run(["y"], [aclruntime.BaseTensor(0, 12), raw[1]])
