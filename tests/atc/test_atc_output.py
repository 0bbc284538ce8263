"""What atc shows: its summary, its progress and its help."""

import contextlib
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_helpers import parse, random
from scripts.sources import ROOT

COMPILE = ["atc", "--model=net.onnx", "--output=net"]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """g (float[n, 256] x) => (float[n, 256] y) {
        a = Identity(x)  b = CumSum(a, axis)  c = Mul(b, w)  y = CumSum(c, axis) }"""
    constants = {"w": random(256), "axis": np.array(1, np.int64)}
    onnx.save(parse(text, initializers=constants), "net.onnx")


def summary(*flags):
    return subprocess.check_output([*COMPILE, *flags], text=True).splitlines()[1:-1]


def test_the_summary():
    lines = summary("--input_shape=x:4,256")
    assert lines[:3] == [
        f"Wrote net.om ({os.path.getsize('net.om') / 1024:.1f} KiB)",
        "  input  x: f32[4,256]",
        "  output y: f32[4,256]",
    ]
    assert re.fullmatch(r"  nodes  [34] imported, 3 compiled", lines[3])
    # At most two tensors of 4 KiB are alive at once.
    assert lines[4:] == ["  memory 1.0 KiB of weights, and about 8.0 KiB of tensors in a run"]


def test_free_dims_are_sized_by_the_hint():
    assert summary()[-1].endswith("sizes depend on the inputs")
    assert summary("--shape_hint=x:1024,256")[-1].endswith(
        "2.0 MiB of tensors in a run at the hint"
    )


def test_names_can_neither_forge_a_line_nor_drive_a_terminal():
    def save(op):
        text = (
            f"g (float[n_____, 3] x_____) => (float[n_____, 3] y_____) {{ y_____ = {op}(x_____) }}"
        )
        content = parse(text).SerializeToString().replace(b"_____", b"\n\x1b\xff\xc2\x9b")
        Path("net.onnx").write_bytes(content)

    def check(*command, status=0):
        result = subprocess.run(command, capture_output=True)
        assert result.returncode == status, result.stderr
        shown = (result.stdout + result.stderr).decode()
        assert all(line.isprintable() for line in shown.split("\n"))
        assert shown.count(r"\x0a\x1b\xff\xc2\x9b") == shown.count(r"\x1b") > 0

    save("Sin")
    np.save("x.npy", random(2, 3))
    check(*COMPILE)
    check("omtool", "info", "net.om")
    check("omtool", "info", "net.om", "--graph")
    check("omtool", "run", "net.om", "x.npy", "--output=out", "--dump=dump")
    check("omtool", "diff", "net.om", "dump", "--all")
    save("Op_____")
    check(*COMPILE, status=1)


def on_a_terminal(*flags, term="xterm"):
    """All that standard error sent to it."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": term}
    shown = b""
    with subprocess.Popen([*COMPILE, *flags], stderr=theirs, env=environment):
        os.close(theirs)
        with contextlib.suppress(OSError):  # a terminal's end of file
            while piece := os.read(ours, 4096):
                shown += piece
    os.close(ours)
    return shown.decode()


def test_a_terminal_shows_progress_and_keeps_only_the_messages():
    shown = on_a_terminal("--device=cuda")
    for stage in ("Reading the model", "Simplifying", "Lowering", "Compiling operators", "Writing"):
        assert f"\r{stage} [" in shown
    assert re.search(r"Simplifying \[#{25}\] (\d+)/\1", shown)
    left = re.sub(r"(\r[^\r\n\x1b]*)+\x1b\[K", "", shown)
    assert re.fullmatch(r"warning: no node has a kernel for cuda[^\r]*\r\n", left)


def test_a_dumb_terminal_gets_no_progress():
    assert on_a_terminal(term="dumb") == ""


def test_the_help_fits_a_terminal_and_the_manual_has_the_same_flags():
    text = subprocess.check_output(["atc", "--help"], text=True)
    assert max(map(len, text.splitlines())) <= 100
    assert "\nExamples:\n  atc --model" in text and "\nInput shapes:\n  --input_shape=" in text
    manual = (ROOT / "docs/atc.md").read_text()
    section = manual[manual.index("## Flags") : manual.index("## Output and errors")]
    flags = [set(re.findall(r"--([a-z]\w+)", page)) for page in (text, section)]
    assert flags[0] == flags[1]
