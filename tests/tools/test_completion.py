"""Types into an interactive bash that has sourced set_env.sh."""

import os
import re
import subprocess

import pytest

from scripts.sources import BUILD

# Readline's keys to insert every completion, to go back a character, and ours to show the line.
ALL, LEFT, SHOW = "\x1b*", "\x02", "\x14"

LINES = {
    "omtool pro\t": "omtool profile ",
    f"omtool d{ALL}": "omtool diff ",
    "omtool --v\t": "omtool --version ",
    "omtool run n\t": "omtool run net.om ",
    "omtool run --threads 2 --copy n\t": "omtool run --threads 2 --copy net.om ",
    "omtool run sa\t": "omtool run samples/",
    "omtool run my\t": r"omtool run my\ \$\(model\).om ",
    "omtool run 'my\t": "omtool run 'my $(model).om' ",
    "omtool run net.om sample.\t": "omtool run net.om sample.npy ",
    "omtool run net.om ids=samples/\t": "omtool run net.om ids=samples/x.npy ",
    "omtool run net.om --out\tsam\t": "omtool run net.om --output=samples/",
    "omtool run net.om --output sam\t": "omtool run net.om --output samples/",
    "omtool run net.om --stop-a\t": "omtool run net.om --stop_at_nan ",
    "omtool run net.om --threads=\t": "omtool run net.om --threads=",
    "omtool run net.om --image-color=b\t": "omtool run net.om --image-color=bgr ",
    "omtool run net.om -- --th\t": "omtool run net.om -- --th",
    "omtool info net.om --r\t": "omtool info net.om --r",
    "omtool diff net.om --expect=y=samples/\t": "omtool diff net.om --expect=y=samples/x.npy ",
    f"omtool bench --ru net.om{LEFT * 7}\t": "omtool bench --runs= net.om",
    "opptool te\t--pack\tsamples\t": "opptool test --package=samples/",
    "opptool new --style=da\t": "opptool new --style=dali ",
    "atc --calibration_m\t": "atc --calibration_me",
    "atc --model=net.on\t--precision=i\t": "atc --model=net.onnx --precision=int8 ",
    "atc --model ~/net.on\t": "atc --model ~/net.onnx ",
    "atc --input_shape=x:1,3 --precision b\t": "atc --input_shape=x:1,3 --precision bf16 ",
    'atc --input_shape="x:1;y:2" --emb\t': 'atc --input_shape="x:1;y:2" --embed_opp ',
    "atc --optimize=f\t": "atc --optimize=false ",
    "atc --out_nodes=n\t": "atc --out_nodes=n",
    f"{BUILD}/bin/atc --strict\t": f"{BUILD}/bin/atc --strict_math ",
    "./atc net.on\t": "./atc net.onnx ",
}


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    return result.stdout + result.stderr


def after_typing(lines, folder):
    script = f"set -u; source '{BUILD}/set_env.sh'\n"
    script += """bind -x '"\\C-t": echo "$READLINE_LINE"; READLINE_LINE='\n"""
    result = subprocess.run(
        ["bash", "--norc", "--noprofile", "-i"],
        input=script + "".join(line + SHOW for line in lines),
        env={**os.environ, "HOME": str(folder), "INPUTRC": os.devnull, "TERM": "dumb"},
        cwd=folder,
        start_new_session=True,
        capture_output=True,
        text=True,
    )
    return dict(zip(lines, result.stdout.splitlines(), strict=True))


def test_what_the_tab_key_does(tmp_path):
    (tmp_path / "samples").mkdir()
    for name in ("net.om", "net.onnx", "my $(model).om", "sample.npy", "samples/x.npy"):
        (tmp_path / name).touch()
    # Another vendor's program of that name.
    (tmp_path / "atc").write_text("#!/bin/sh\necho unknown flag\n")
    (tmp_path / "atc").chmod(0o755)
    assert after_typing(LINES, tmp_path) == LINES


@pytest.mark.parametrize("program", ["atc", "omtool", "opptool"])
def test_every_command_and_flag_of_the_help_is_offered(program, tmp_path):
    starts = [program]
    if program != "atc":
        listed = output_of(program, "--help").partition("Subcommands:")[2]
        starts = [f"{program} {name}" for name in re.findall(r"^  (\w+)  ", listed, re.M)]
        (line,) = after_typing([f"{program} {ALL}"], tmp_path).values()
        assert sorted(f"{program} {name}" for name in line.split()[1:]) == sorted(starts)
    lines = after_typing([f"{start} --{ALL}" for start in starts], tmp_path)
    for start, line in zip(starts, lines.values(), strict=True):
        rows = re.findall(r"^  (?:-h,)?((?:--\w+ ?)+)", output_of(*start.split(), "--help"), re.M)
        documented = set(" ".join(rows).split()) | {"--help"}
        assert len(documented) > 2
        assert set(re.findall(r"--\w+", line)) - {"--version"} == documented


def test_the_choices_of_a_flag_are_those_that_atc_takes():
    checked = 0
    for row in output_of("atc", "--completions").splitlines():
        flag, kind, *choices = row.split()
        if kind != "value":
            continue
        error = output_of("atc", f"{flag}=?")
        if listed := re.search(r"not one of its values\n.*use ((?:\w+, )*\w+ or \w+)\n", error):
            assert choices == re.split(", | or ", listed[1])
            checked += 1
        for choice in [] if listed else choices:
            assert f"error: {flag}" not in output_of("atc", f"{flag}={choice}")
    assert checked >= 8


def test_the_choices_of_a_style_are_those_that_opptool_takes(tmp_path):
    error = output_of("opptool", "new", "--model=net.onnx", "--style=?", tmp_path / "package")
    styles = re.findall(r"styles are: (.*)", error)[0].replace(",", "")
    assert f"--style value {styles}\n" in output_of("opptool", "--completions", "new")
