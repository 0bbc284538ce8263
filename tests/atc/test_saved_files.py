"""Files as people save them give the clean file's result, or a message that names the cause."""

import io
import itertools
import json
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import openatc
import openatc.dump
from error_helpers import refused
from file_samples import WAYS_TO_SAVE
from onnx_helpers import assert_close, parse, random

NET = parse(
    "g (float[n,3,2,2] x) => (y) { y = Conv(x, w) }", initializers={"w": random(2, 3, 1, 1)}
)
NET.graph.node[0].name = "the stem"
PORT = {"shape": [2], "type": "float"}
SCALE = {"name": "value", "type": "float", "value": 0.5}
OPERATOR = {"op": "Muls", "input_desc": [PORT], "output_desc": [PORT], "attr": [SCALE]}
AIPP = """aipp_op {
  aipp_mode: static
  related_input_name: "x"
  input_format: RGB888_U8
  mean_chn_0: 7
}
"""
PROTOTXT = """input: "x"
input_shape { dim: 1 dim: 4 }
layer { name: "y" type: "Power" bottom: "x" top: "y"
  power_param { scale: -2 } }
"""

# The flag that takes the file, its text, and the other flags.
TEXTS = {
    "config": ('input_parameters:\n  input_shape: "x:2,3,2,2"\noutput_type: FP16\n', {}),
    "insert_op_conf": (AIPP, {}),
    "keep_dtype": ('"the stem"\n', {"precision": "bf16"}),
    "model": (PROTOTXT, {"framework": 0}),
    "singleop": (json.dumps([OPERATOR], indent=2), {"model": None}),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(NET, "net.onnx")
    (tmp_path / "out").mkdir()
    return tmp_path


def compile_with(flag, content):
    """The bytes of the offline model."""
    Path("typed").write_bytes(content)
    flags = {"model": "net.onnx", **TEXTS[flag][1], flag: "typed"}
    openatc.compile(flags.pop("model"), "out/net", **flags)
    (model,) = Path("out").rglob("*.om")
    return model.read_bytes()


@pytest.mark.parametrize("flag", TEXTS)
def test_each_way_to_save_gives_the_same_model(flag):
    text = TEXTS[flag][0]
    clean = compile_with(flag, text.encode())
    for name, save in WAYS_TO_SAVE.items():
        assert compile_with(flag, save(text)) == clean, name
    if flag != "config":
        assert compile_with(flag, text.replace("\n  ", "\n\t").encode()) == clean


@pytest.mark.parametrize("flag", TEXTS)
def test_curly_quotes_are_named(flag):
    text = TEXTS[flag][0].replace('"', "“", 1).replace('"', "”", 1)
    line = text[: text.index("“")].count("\n") + 1
    place = f"at line {line}" if flag == "singleop" else f"typed:{line}"
    sign = "a typographic quote" if flag in ("config", "keep_dtype") else '"“" (U+201C)'
    with refused(sign, "type a plain", place):
        compile_with(flag, text.encode())
    with refused(f"line {line} is not UTF-8", "typed"):
        compile_with(flag, text.encode("cp1252"))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("flag", TEXTS)
def test_utf16_is_refused(flag, encoding):
    with refused("UTF-8"):
        compile_with(flag, TEXTS[flag][0].encode(encoding))


@pytest.mark.parametrize(
    ("flag", "plain", "typed", "phrase"),
    [
        ("config", "output_type: ", "output_type\uff1a", "U+FF1A"),
        ("config", "\n  ", "\n\t", "a tab"),
        ("insert_op_conf", ": 7", "\uff1a7", "U+FF1A"),
        ("model", "-2", "\u22122", "U+2212"),
        ("singleop", ",", "\uff0c", "U+FF0C"),
        ("config", "\n  ", "\n\xa0\xa0", "U+00A0"),
        ("insert_op_conf", ": 7", ":\xa07", "U+00A0"),
        ("model", "layer {", "\u200blayer {", "U+200B"),
    ],
)
def test_characters_that_look_right_are_named(flag, plain, typed, phrase):
    with refused(phrase):
        compile_with(flag, TEXTS[flag][0].replace(plain, typed).encode())


@pytest.mark.parametrize(
    ("more", "phrase"),
    [
        ({"attrs": []}, 'unknown key "attrs"'),
        ({"attr": [SCALE, {**SCALE, "name": "value "}]}, '"value "\n  fix:   did you mean value?'),
    ],
)
def test_a_misspelt_word_of_a_single_operator_is_named(folder, more, phrase):
    (folder / "ops.json").write_text(json.dumps([OPERATOR | more]))
    command = ["atc", "--singleop=ops.json", "--output=out"]
    assert phrase in subprocess.run(command, capture_output=True, text=True).stderr
    assert not list((folder / "out").iterdir())


@pytest.mark.parametrize(
    ("plain", "typed", "phrase"),
    [
        ('"op"', '"op": "Adds", "op"', 'the key "op" twice'),
        ('"name"', '"value": 2, "name"', 'the key "value" twice'),
        ('"Muls"', '"Muls\\u0000"', "a NUL character"),
        ("0.5", "1e99", "too large"),
        ("2", str(2**64 - 1), "too large"),
    ],
)
def test_a_single_operator_is_not_misread(plain, typed, phrase):
    with refused(phrase, "typed"):
        compile_with("singleop", TEXTS["singleop"][0].replace(plain, typed).encode())


def npy_spellings(array):
    for order, endian, version in itertools.product("CF", "<>", [(1, 0), (2, 0), (3, 0)]):
        spelt = array.astype(array.dtype.newbyteorder(endian), order=order)
        np.lib.format.write_array(buffer := io.BytesIO(), spelt, version)
        yield buffer.getvalue()


def test_each_spelling_of_an_input(folder):
    x = random(2, 3, 2, 2)
    openatc.compile(parse("g (float[2,3,2,2] x) => (y) { y = Neg(x) }"), "net")
    for content in npy_spellings(x):
        (folder / "x.npy").write_bytes(content)
        subprocess.run(["omtool", "run", "net.om", "x.npy", "--output=."], check=True)
        assert_close(np.load("output_0.npy"), -x)
    (folder / "x.npy").write_bytes(content[:6] + b"\4" + content[7:])
    done = subprocess.run(["omtool", "run", "net.om", "x.npy", "--output=."], capture_output=True)
    assert b".npy version 4" in done.stderr


def test_each_spelling_of_calibration_data(folder):
    def calibrated(name):
        return Path(
            openatc.compile("net.onnx", "net", precision="int8", calibration_data=name)
        ).read_bytes()

    models = set()
    # Each channel has its own range, so that another order would show.
    samples = random(4, 3, 2, 2) * np.float32([1, 5, 25]).reshape(3, 1, 1)
    for content in npy_spellings(samples):
        (folder / "x.npy").write_bytes(content)
        with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("x.npy", content)
        models |= {calibrated("x.npy"), calibrated("x.npz")}
    assert len(models) == 1
    np.save("x.npy", samples[:, ::-1])
    assert calibrated("x.npy") not in models


def test_each_spelling_of_an_input_to_the_reference_dump(folder):
    x = random(2, 3)
    model = parse("g (float[2,3] x) => (y) { y = Neg(x) }")
    for content in npy_spellings(x):
        openatc.dump.dump(model, {"x": np.load(io.BytesIO(content))}, folder)
        assert_close(np.load("0000_y.npy"), -x)
