"""Each way in which each callback of each style of plugin can go wrong."""

import os
import signal
import subprocess
import sys

import onnx
import pytest
from plugin_helpers import (
    OPERATORS,
    SOURCES,
    atc,
    command,
    custom_model,
    floats,
    make_package,
    succeeded,
)

import openatc
from error_helpers import refused
from onnx_helpers import load

PYTHON_FILE = SOURCES / "misbehaving.py"
THROWS = ("throw", "throw int")
FAILS = (*THROWS, "fail")
KERNEL_FAILS = (*FAILS, "unset", "shape")
RAISES = ("throw", "exit")

# By operator: the callback in the source, its name in errors, the stage that it spoils, and how.
CALLBACKS = {
    "BadGe": [
        ("parse", "ParseParamsFn", "compile", FAILS),
        ("constructor", "the constructor", "compile", THROWS),
        ("constructor", "the constructor", "run", THROWS),
        ("types", "InferDataType", "compile", (*FAILS, "shape")),
        ("rule", "InferShape", "run", FAILS),
        ("compile", "Compile", "compile", FAILS),
        ("save", "Serialize", "compile", FAILS),
        ("restore", "Deserialize", "load", FAILS),
        ("run", "Execute", "run", KERNEL_FAILS),
        ("job", "Execute", "run", THROWS),
    ],
    "BadApi": [
        ("rule", "the shape rule", "run", (*FAILS, "shape")),
        ("compile", "Compile", "compile", FAILS),
        ("constructor", "the constructor", "load", FAILS),
        ("prepare", "Prepare", "run", FAILS),
        ("run", "the kernel", "run", KERNEL_FAILS),
        ("job", "the kernel", "run", THROWS),
    ],
    "BadAicpu": [
        ("verifier", "the verifier", "compile", FAILS),
        ("rule", "the infer function", "run", FAILS),
        ("constructor", "the kernel", "run", THROWS),
        ("run", "the kernel", "run", KERNEL_FAILS),
        ("job", "the kernel", "run", THROWS),
    ],
    "BadHorizon": [
        ("constructor", "the constructor", "load", THROWS),
        ("init", "the constructor", "load", FAILS),
        ("run", "the kernel", "run", KERNEL_FAILS),
    ],
    "BadDali": [
        ("constructor", "the shape rule", "compile", THROWS),
        ("rule", "the shape rule", "run", FAILS),
        ("run", "the kernel", "run", KERNEL_FAILS),
    ],
    "BadItex": [
        ("rule", "the shape rule", "run", FAILS),
        ("constructor", "the constructor", "load", FAILS),
        ("run", "the kernel", "run", KERNEL_FAILS),
        ("job", "the kernel", "run", THROWS),
    ],
    "BadPython": [
        ("constructor", "the constructor", "load", RAISES),
        ("types", "the type rule", "compile", (*RAISES, "unset")),
        ("rule", "the shape rule", "compile", (*RAISES, "unset")),
        ("run", "compute", "run", (*RAISES, "unset", "shape")),
    ],
}
ROWS = [(op, *row) for op, rows in CALLBACKS.items() for row in rows]
SIGNALS = {"segv": signal.SIGSEGV, "overflow": signal.SIGSEGV, "abort": signal.SIGABRT}
CRASHES = pytest.mark.unsanitized("the crashes are meant")


@pytest.fixture(scope="module")
def bad_package(toolchain, tmp_path_factory):
    library = toolchain.build("misbehaving.cc", "-Wno-unused-parameter")
    return make_package(tmp_path_factory.mktemp("misbehaving"), {OPERATORS: library})


@pytest.fixture(scope="module")
def python_form():
    openatc.load_operators(PYTHON_FILE)


def model_of(op):
    node = f"test.{op}"
    if op == "BadHorizon":
        node = f"""horizon.bad.PyOp<class_name = "{op}", module = "none", input_types = [1],
            output_types = [1], output_shape = ["2"]>"""
    return custom_model(f"g (float[2] x) => (float[] y) {{ [culprit] y = {node}(x) }}")


@pytest.mark.parametrize(("op", "callback", "name", "stage", "ways"), ROWS)
def test_a_fault_fails_one_call_by_name(
    bad_package, python_form, tmp_path, monkeypatch, op, callback, name, stage, ways
):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(bad_package))
    path = openatc.compile(model_of(op), tmp_path / "model")
    model = openatc.Model(path, threads=2)
    call = {
        "compile": lambda: load(model_of(op)),
        "load": lambda: openatc.Model(path),
        "run": lambda: model.run([floats(1, 2)]),
    }[stage]
    plugin = str(PYTHON_FILE if op == "BadPython" else bad_package)
    for how in ways:
        # A rule runs only until there is a plan.
        model = openatc.Model(path, threads=2)
        monkeypatch.setenv("MISBEHAVE", f"{callback}:{how}")
        for _ in range(2):
            with refused('node "culprit"', f"{name} of {op}", plugin, code="PLUGIN_FAILED"):
                call()
        monkeypatch.delenv("MISBEHAVE")
        call()
        assert model.run([floats(3, 4)])[0].tolist() == [-3, -4]


def crash(program, op, fault, package, folder):
    spoilt = {"packages": [package], "MISBEHAVE": fault}
    if program == "atc":
        return atc(model_of(op), folder, **spoilt)
    succeeded(atc(model_of(op), folder, packages=[package]))
    if program == "opptool":
        return command("opptool", "test", f"--model={folder}/model.onnx", **spoilt)
    return command("omtool", "bench", folder / "model.om", "--threads=2", **spoilt)


@pytest.mark.parametrize(
    ("program", "op", "fault", "name"),
    [
        *[
            ("atc" if stage == "compile" else "omtool", op, f"{callback}:segv", name)
            for op, callback, name, stage, _ in ROWS
            if op != "BadPython"
        ],
        ("atc", "BadGe", "compile:abort", "Compile"),
        ("atc", "BadGe", "compile:overflow", "Compile"),
        ("atc", "BadGe", "destructor:segv", "the destructor"),
        ("omtool", "BadApi", "destructor:segv", "the destructor"),
        ("omtool", "BadGe", "job:abort", "Execute"),
        ("omtool", "BadGe", "job:overflow", "Execute"),
        ("opptool", "BadGe", "parse:abort", "ParseParamsFn"),
        ("opptool", "BadApi", "run:overflow", "the kernel"),
    ],
)
@CRASHES
def test_a_crash_is_reported_by_name(bad_package, tmp_path, program, op, fault, name):
    result = crash(program, op, fault, bad_package, tmp_path)
    number = SIGNALS[fault.partition(":")[2]]
    assert result.returncode in ((1, -number) if program == "opptool" else (-number,))
    assert 'error: node "culprit" (' in result.stderr
    library = bad_package / OPERATORS / "libop_graph.so"
    assert f"{name} of {op}, in {library}, crashed with signal {number:d}" in result.stderr


@pytest.mark.parametrize("program", ["atc", "omtool", "opptool"])
@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("load:segv", "a static initialiser, in {}, crashed"),
        ("load:throw int", "a static initialiser, in {}, crashed with signal 6"),
        ("exit:segv", "in the code of {}"),
    ],
)
@CRASHES
def test_a_librarys_statics_are_named_too(bad_package, tmp_path, program, fault, phrase):
    result = crash(program, "BadGe", fault, bad_package, tmp_path)
    assert result.returncode != 0
    assert phrase.format(bad_package / OPERATORS / "libop_graph.so") in result.stderr


@CRASHES
def test_a_nodes_name_stays_text_in_a_crash_report(bad_package, tmp_path):
    model = model_of("BadGe")
    model.graph.node[0].name = "a\x1b[2J\nb\x9bé"
    result = atc(model, tmp_path, packages=[bad_package], MISBEHAVE="rule:abort")
    assert 'node "a?[2J?b?é"' in result.stderr


def test_the_library_installs_no_signal_handler(bad_package, tmp_path):
    onnx.save(model_of("BadGe"), tmp_path / "model.onnx")
    script = f"""if True:
        import numpy as np
        def caught():
            # The C library keeps the signals past 31 for its threads.
            status = open("/proc/self/status").read()
            return int(status.split("SigCgt:")[1].split()[0], 16) % 2**31
        before = caught()
        import openatc
        path = openatc.compile("{tmp_path}/model.onnx", "{tmp_path}/model")
        openatc.Model(path, threads=2).run([np.float32([1, 2])])
        assert caught() == before"""
    succeeded(command(sys.executable, "-c", script, packages=[bad_package]))


def python_flags(folder):
    onnx.save(model_of("BadPython"), folder / "model.onnx")
    flags = [f"--model={folder}/model.onnx", "--framework=5", f"--output={folder}/model"]
    return [*flags, f"--op_register_files={PYTHON_FILE}", f"--python={sys.executable}"]


@CRASHES
def test_a_python_worker_that_dies_is_named(tmp_path):
    result = command("atc", *python_flags(tmp_path), MISBEHAVE="rule:segv")
    assert result.returncode == 1
    for phrase in ('node "culprit"', f"BadPython ({PYTHON_FILE}:", "signal 11", "in infer_shape"):
        assert phrase in result.stderr


@pytest.mark.parametrize("caller", ["atc", "python"])
def test_an_interrupt_ends_the_compiler_and_its_hanging_worker(tmp_path, caller):
    words = ["atc", *python_flags(tmp_path)]
    if caller == "python":
        call = f"compile('model.onnx', 'model', op_register_files='{PYTHON_FILE}')"
        words = [sys.executable, "-c", f"import openatc; openatc.{call}"]
    with subprocess.Popen(
        words,
        cwd=tmp_path,
        env={**os.environ, "MISBEHAVE": "rule:hang"},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stderr.readline() == "hanging\n"
        process.send_signal(signal.SIGINT)
        # The pipe closes only when the worker has ended too.
        _, error = process.communicate(timeout=60)
    assert process.returncode == -signal.SIGINT
    assert ("KeyboardInterrupt" in error) == (caller == "python")
