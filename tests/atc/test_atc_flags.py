"""The flags for a model's inputs and outputs, the modes, and the lines that scripts look for."""

import json
import subprocess

import numpy as np
import onnx
import pytest

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, parse, random


def chain(tail="Neg"):
    model = parse(
        f"""g (float[n, 4] x, float[n, 1] b) => (y, t) {{
            s = Add(x, b)
            p, q = Split<axis=1, num_outputs=2>(s)
            y = {tail}(p)
            t = Abs(q)
        }}"""
    )
    for node, name in zip(model.graph.node, ["sum", "halves", "tail", "size"], strict=True):
        node.name = name
    return model


X, B = random(2, 4) * 10, random(2, 1)
P, Q = np.split(X + B, 2, axis=1)


@pytest.fixture
def atc(tmp_path):
    onnx.save(chain(), tmp_path / "net.onnx")
    onnx.save(chain("Mystery"), tmp_path / "odd.onnx")

    def call(line, succeeds=True):
        command = ["atc", *line.split()]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == (0 if succeeds else 1), result.stderr
        return result

    return call


@pytest.mark.parametrize("names", ["halves:1;sum:0", "q; s;", "q:0;s", ["q", "sum:0"]])
def test_out_nodes_cut_off_an_unknown_operator(names):
    model = load(chain("Mystery"), out_nodes=names)
    assert [port.name for port in model.outputs] == ["q", "s"]
    assert_close(model.run([X, B]), [Q, X + B])


@pytest.mark.parametrize(
    ("text", "types"),
    [
        ("FP16", [np.float16, np.float16]),
        ("tail:0:FP16", [np.float16, np.float32]),
        ("y:0:FP32;t:UINT8", [np.float32, np.uint8]),
    ],
)
def test_output_type(text, types):
    expected = [value.astype(dtype) for value, dtype in zip([-P, abs(Q)], types, strict=True)]
    assert_close(load(chain(), output_type=text).run([X, B]), expected, 0, 0)


def test_fp16_input_that_is_also_an_output():
    model = load(parse("g (float[2, 4] x) => (x, y) { y = Mul(x, x) }"), input_fp16_nodes="x")
    wide = X.astype(np.float16).astype(np.float32)
    assert_close(model.run([X.astype(np.float16)]), [wide, wide * wide], 0, 0)


def test_a_list_is_read_by_the_type_of_its_flag():
    model = load(chain(), input_shape=["x:2,4", "b:2,1"], output_type=["y:FP16", "t:INT32"])
    assert_close(model.run([X, B]), [np.float16(-P), np.int32(abs(Q))], 0, 0)
    with refused("--precision", "one value, not a list of 2"):
        load(chain(), precision=["bf16", "int8"])


def test_a_bad_value_is_refused_before_the_model_is_read(tmp_path):
    for flag in ("shape_hint", "output_type", "calibration_method", "accuracy_floor"):
        with refused(f"--{flag}", '"odd"'):
            openatc.compile(tmp_path / "absent.onnx", tmp_path / "out", **{flag: "odd"})


def test_input_shape_range():
    model = load(chain(), input_shape_range="x:[2~-1,4];b:[1~3, 1]")
    assert_close(model.run([X, B]), [-P, abs(Q)])
    with refused("outside the range 2~3"):
        model.run([X[:1], B[:1]])


@pytest.mark.parametrize(
    ("shape", "gears", "good", "bad", "listed"),
    [
        ("a:-1,2,2", {"dynamic_batch_size": [1, 4]}, [(1, 2, 2), (4, 2, 2)], (2, 2, 2), "[4,4]"),
        (
            "a:1,-1,-1",
            {"dynamic_image_size": [(2, 3), (4, 4)]},
            [(1, 2, 3), (1, 4, 4)],
            (1, 2, 4),
            "[2,3,2,3]",
        ),
        ("a:1,-1,-1", {"dynamic_image_size": "2,2;4,4"}, [(1, 4, 4)], (1, 2, 4), "[4,4,4,4]"),
        (
            "b:-1,2,-1;a:-1,2,-1",
            {"dynamic_dims": "1,5,1,5;3,7,3,7"},
            [(1, 2, 5), (3, 2, 7)],
            (1, 2, 7),
            "[3,7,3,7]",
        ),
    ],
)
def test_gears(shape, gears, good, bad, listed):
    source = parse("g (float[n, h, w] a, float[n, h, w] b) => (y) { y = Sub(a, b) }")
    model = load(source, input_shape=shape, **gears)
    for dims in good:
        a, b = random(*dims), random(*dims, seed=1)
        assert_close(model.run([a, b]), [a - b])
    with refused("none of the model's gears", listed):
        model.run([random(*bad), random(*bad)])


def test_gears_follow_the_order_of_the_flag_and_may_part_a_name():
    source = parse("g (float[n] a, float[n] b) => (y) { y = Concat<axis=0>(a, b) }")
    model = load(source, input_shape="b:-1;a:-1", dynamic_dims="1,2;3,4")
    assert model.run([random(4), random(3)])[0].shape == (7,)
    with refused("gears"):
        model.run([random(3), random(4)])


def test_gears_share_the_weights(tmp_path):
    weights = {"w": random(256, 256)}
    source = parse("g (float[1, 256] x) => (y) { y = MatMul(x, w) }", initializers=weights)
    openatc.compile(source, tmp_path / "m", input_shape="x:-1,256", dynamic_batch_size="1,2,4,8")
    assert (tmp_path / "m.om").stat().st_size < 1.2 * weights["w"].nbytes


@pytest.mark.parametrize(
    ("flags", "code", "phrase"),
    [
        ("--model=", "E10004", "no model"),
        ("--model=odd.onnx", "E19010", "Mystery"),
        ("--dynamic_batch_size=2", "E10035", "fewer than 2"),
        ("--dynamic_batch_size=" + ",".join(map(str, range(1, 102))), "E10036", "more than 100"),
        ("--dynamic_batch_size=1,0", "E10001", '"0" is not a positive size'),
        ("--dynamic_batch_size=1,1", "E10001", "given twice"),
        ("--dynamic_batch_size=1,2 --dynamic_dims=1;2", "E10001", "is given too"),
        ("--dynamic_batch_size=1,2 --input_shape=x:1,4", "E10001", "0 dims of -1"),
        ("--dynamic_batch_size=1,2 --input_shape=x:-1,4;b:m,1", "E10001", "no gear fills"),
        ("--dynamic_batch_size=1,2 --input_shape=x:1~2,4", "E10001", "exclude each other"),
        ("--dynamic_image_size=1,2;3,4 --input_shape=x:-1,4", "E10001", '"x" has 1 dims of -1'),
        ("--dynamic_dims=1,2;3", "E10001", "has 1 sizes, not 2"),
        ("--out_nodes=halves:2", "E10001", '"halves:2"'),
        ("--output_type=FP8", "E10001", "FP32, FP16"),
        ("--output_type=sum:0:FP16", "E10001", '"tail:0" "size:0"'),
        ("--input_fp16_nodes=z", "E10001", 'no input "z"'),
        ("--input_format=NC1HWC0", "E10001", "NCHW"),
        ("--is_input_adjust_hw_layout=true", "E10001", "NC1HWC0"),
        ("--compression_optimize_conf=f", "E10001", "quantise"),
        ("--precision_mode=fast", "E10001", "force_fp16"),
        ("--log=loud", "E10001", "debug"),
        ("--mode=5", "E10001", "--dump_passes"),
        ("--mode=1 --om=net.onnx", "E10004", "--json"),
        ("--framework=0 --weight=w", "E10001", "not the text of a Caffe"),
    ],
)
def test_refusals(atc, flags, code, phrase):
    result = atc(f"--model=net.onnx --output=out {flags}", succeeds=False)
    assert result.stdout.splitlines()[-1].startswith(f"{code}: ")
    assert phrase in result.stderr and "fix:" in result.stderr


def test_npu_flags_get_one_note_and_change_nothing(atc, tmp_path):
    assert atc("--model net.onnx --output a --precision_mode force_fp32 --log error").stderr == ""
    result = atc(
        "--model net.onnx --output b --precision_mode=force_fp16 --aicore_num 2 --weight=w "
        "--enable_small_channel 1 --is_output_adjust_hw_layout=false"
    )
    (note,) = result.stderr.splitlines()
    assert "--precision_mode" in note and "--aicore_num" in note
    assert (tmp_path / "a.om").read_bytes() == (tmp_path / "b.om").read_bytes()


def test_log_and_the_original_model(atc, tmp_path):
    result = atc("--model net.onnx --output out --save_original_model true --log info")
    assert "4 imported nodes" in result.stderr
    assert_close(openatc.Model(tmp_path / "out_original.om").run([X, B]), [-P, abs(Q)])


@pytest.mark.parametrize("model", ["out.om", "net.onnx"])
def test_json_and_info(atc, tmp_path, model):
    atc("--model=net.onnx --output=out --optimize=false")
    atc(f"--mode=1 --om={model} --json=out.json")
    ops = json.loads((tmp_path / "out.json").read_text())["graph"][0]["op"]
    named = {op["name"]: op for op in ops}
    assert named["size"]["input"] == [f"{named['halves']['id']}:1"]
    assert named["halves"]["attr"]["axis"] == 1
    assert named["x"]["output_desc"] == ["f32[n,4]"]
    assert "output y: f32[n,2]" in atc(f"--mode 6 --om {model}").stdout


def test_check_report(atc, tmp_path):
    atc("--mode=3 --model=net.onnx")
    report = json.loads((tmp_path / "check_result.json").read_text())
    assert (report["result"], report["pass"], report["fail"]) == ("success", 4, 0)
    assert not list(tmp_path.glob("*.om"))
    atc("--model=odd.onnx --output=out --check_report=r.json", succeeds=False)
    report = json.loads((tmp_path / "r.json").read_text())
    assert report["result"] == "failed"
    assert [op["name"] for op in report["op"] if op["result"] == "failed"] == ["tail"]
