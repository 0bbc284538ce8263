"""An output replaces only an earlier output, keeps what the user set on it, and leaves no mix."""

import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import openatc
from error_helpers import refused
from onnx_helpers import parse, random

NET = parse("g (float[n,2] x) => (y) { t = Add(x, w) y = Relu(t) }", initializers={"w": random(2)})
SPLIT = parse("g (float[n,2] x) => (seq(float) y) { y = SplitToSequence(x) }")
PORT = {"shape": [2], "type": "float"}
OPERATOR = {"op": "Relu", "input_desc": [PORT], "output_desc": [PORT]}
ATC = "atc --model=net.onnx --output=new"
INT8 = f"{ATC} --precision=int8 --calibration_data"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx.save(NET, "net.onnx")
    openatc.compile(NET, "net")
    np.save("x.npy", random(3, 2))
    return tmp_path


def run(command, status=0):
    words = command.replace("DUMP", f"{sys.executable} -m openatc.dump").split()
    done = subprocess.run(words, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stderr


def contents(folder="."):
    return {str(path): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("atc --model=net.onnx --mode=3 --check_report=./net.onnx", "an input"),
        ("atc --mode=1 --om=net.om --json=net.om", "an input"),
        ("atc --mode=1 --om=net.onnx --json=hard.json", "an input"),
        ("atc --model=net.onnx --output=soft", "an input"),
        ("atc --config=config.json --check_report=config.json", "an input"),
        ("atc --model=absent.onnx --mode=3 --keep_dtype=t.json --check_report=t.json", "an input"),
        ("atc --model=split.onnx --output=weights", "an input"),
        ("atc --model=split.onnx --mode=3 --check_report=weights.om", "not a JSON report"),
        (f"{INT8}=x.npy --accuracy_report=x.npy", "an input"),
        (f"{INT8}=data --accuracy_report=data/0.npy", "not a JSON report"),
        (f"{INT8}=x.npy --accuracy_report=r.json --check_report=data/../r.json", "two outputs"),
        (f"{ATC} --check_report=new.om", "two outputs"),
        (f"{ATC} --save_original_model --check_report=new_original.om", "two outputs"),
        ("omtool profile net.om --runs=1 --trace x.npy", "not a JSON report"),
        ("omtool profile net.om --runs=1 --trace=net.om", "an input"),
        ("omtool view net.om --output=net.om", "an input"),
        ("omtool view net.om --output=net.onnx", "not an HTML page"),
        ("omtool run net.om data/output_0.npy --output=data", "an input"),
        ("omtool run net.om x.npy --dump=site", "not the index of a dump"),
        ("opptool test Relu x.npy --expect=data/output_0.npy --output=data", "an input"),
        ("DUMP net.onnx x.npy --output=site", "not the index of a dump"),
    ],
)
def test_no_file_is_lost(folder, command, phrase):
    os.link("net.onnx", "hard.json")
    os.symlink("net.onnx", "soft.om")
    split = parse("g () => (y) { y = Neg(w) }", initializers={"w": np.ones(64, np.float32)})
    onnx.save(
        split, "split.onnx", save_as_external_data=True, location="weights.om", size_threshold=0
    )
    Path("config.json").write_text('{"model": "net.onnx", "output": "new"}')
    Path("t.json").write_text("OpType::Add\n")
    for name in ("data", "site"):
        os.mkdir(name)
    Path("site/index.json").write_text('{"pages": []}')
    for name in ("0", "output_0"):
        np.save(f"data/{name}.npy", random(3, 2))
    before = contents()
    assert phrase in run(command, status=1)
    assert contents() == before


def test_a_model_in_memory_does_not_replace_its_source(folder):
    os.symlink("net.onnx", "link.om")
    with refused("net.onnx", "not an offline model"):
        openatc.compile(NET, "link.om")
    assert onnx.load("net.onnx") == NET


def test_an_earlier_report_of_any_name_is_replaced(folder):
    Path("report").touch()
    for _ in range(2):
        run("atc --mode=1 --om=net.om --json=report")
        assert json.loads(Path("report").read_text())


def test_a_report_may_go_to_standard_output_in_a_file(folder):
    Path("log").write_text("earlier\n")
    with open("log", "a") as log:
        command = ["omtool", "profile", "net.om", "--runs=1", "--trace=/proc/self/fd/1"]
        subprocess.run(command, stdout=log, check=True)
    text = Path("log").read_text()
    assert text.startswith("earlier\nthreads") and "traceEvents" in text


@pytest.mark.parametrize("mode", [0o600, 0o444, 0o666])
def test_a_replaced_file_keeps_its_mode_and_its_links(folder, mode):
    os.mkdir("links")
    os.symlink("../net.om", "links/first.om")
    os.symlink("first.om", "links/second.om")
    os.chmod("net.om", mode)
    if os.geteuid() == 0:
        os.chown("net.om", 123, 456)
    before = os.stat("net.om")
    openatc.compile(SPLIT, "links/second.om")
    after = os.stat("net.om")
    assert stat.S_IMODE(after.st_mode) == mode
    assert (after.st_uid, after.st_gid) == (before.st_uid, before.st_gid)
    assert [os.readlink(path) for path in sorted(Path("links").iterdir())] == [
        "../net.om",
        "first.om",
    ]
    assert len(openatc.Model("net.om").run([random(5, 2)])[0]) == 5


def test_a_link_may_lead_to_no_file_yet(folder):
    os.symlink("later.om", "link.om")
    openatc.compile(NET, "link.om")
    assert (
        os.path.islink("link.om") and Path("later.om").read_bytes() == Path("net.om").read_bytes()
    )


def test_only_the_outputs_of_an_earlier_run_are_removed(folder):
    def names_after(rows):
        np.save("x.npy", random(rows, 2))
        warnings = run("omtool run split.om x.npy --output=out")
        return sorted(os.listdir("out")), warnings

    openatc.compile(SPLIT, "split")
    names_after(5)
    assert names_after(4) == ([f"output_0_{i}.npy" for i in range(4)], "")
    os.rename("out/output_0_3.npy", "out/output_7.npy")
    np.save("out/output_0_2.npy", random(9))
    Path("out/notes.txt").touch()
    names, warnings = names_after(0)
    assert names == ["notes.txt", "output_0_2.npy", "output_7.npy"]
    assert "out/output_0_2.npy, like 1 more," in warnings


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"{ATC} --dump_passes=FOLDER", f"{ATC} --optimize=false --dump_passes=FOLDER"),
        ("DUMP net.onnx x.npy --output=FOLDER", "omtool run split.om x.npy --dump=FOLDER"),
        ("omtool run split.om x.npy --dump=FOLDER", "DUMP net.onnx x.npy --output=FOLDER"),
        ("omtool run split.om x.npy --output=FOLDER", "opptool test Relu x.npy --output=FOLDER"),
    ],
)
def test_a_used_folder_ends_as_a_fresh_one(folder, first, second):
    openatc.compile(SPLIT, "split")
    for name in ("used", "fresh"):
        os.mkdir(name)
        for own in ("01-notes.txt", "2024_photo.npy", "output_final.npy"):
            Path(name, own).write_text("mine")
    run(first.replace("FOLDER", "used"))
    earlier = set(os.listdir("used"))
    for name in ("used", "fresh"):
        run(second.replace("FOLDER", name))
    assert earlier - set(os.listdir("used"))
    assert {key[5:]: value for key, value in contents("used").items()} == {
        key[6:]: value for key, value in contents("fresh").items()
    }
    assert list(contents("used").values()).count(b"mine") == 3


@pytest.mark.parametrize(
    "command", ["omtool run net.om {} --dump=d", "DUMP net.onnx {} --output=d"]
)
def test_a_dump_that_holds_the_input_stays(folder, command):
    run(command.format("x.npy"))
    before = contents()
    assert "an input" in run(command.format("d/input_0000_x.npy"), status=1)
    assert contents() == before


def test_a_second_dump_keeps_the_modes_of_the_first(folder):
    run("omtool run net.om x.npy --dump=d")
    for file in Path("d").iterdir():
        file.chmod(0o600)
    run("omtool run net.om x.npy --dump=d")
    assert {file.stat().st_mode & 0o777 for file in Path("d").iterdir()} == {0o600}


def test_each_single_operator_has_its_own_dumps(folder):
    Path("ops.json").write_text(json.dumps([OPERATOR, OPERATOR | {"op": "Abs"}]))
    run("atc --singleop=ops.json --output=ops --dump_passes=passes")
    assert "Relu" in Path("passes/0/00-import.txt").read_text()
    assert "Abs" in Path("passes/1/00-import.txt").read_text()
