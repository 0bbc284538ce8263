"""Loaded operators as functions. Nothing can be unloaded, so each script has its own process."""

import pydoc
import shutil
import sys
import textwrap

import numpy as np
import pytest
from plugin_helpers import OPERATORS, PARSERS, SOURCES, command, floats, make_package, succeeded

from error_helpers import refused
from onnx_helpers import assert_close
from openatc import ops, plugin_manager, sysconfig

X = floats(-1, 0, 2)
PRELUDE = """
import os, pickle, shutil, sys, warnings
import numpy as np
import openatc
from openatc import ops
from openatc.plugin_manager import load_library, loaded_libraries
x = np.float32([-1, 0, 2])
"""


def python(script, *arguments, **environment):
    program = PRELUDE + textwrap.dedent(script)
    return succeeded(command(sys.executable, "-c", program, *arguments, **environment))


@pytest.fixture
def answers(toolchain, tmp_path):
    """Two packages with equal class and file names."""
    return [
        make_package(tmp_path / str(n), {OPERATORS: toolchain.build("answer.cc", f"-DANSWER={n}")})
        for n in (1, 2)
    ]


def test_a_library_adds_functions_and_takes_the_names_of_built_in_ones(toolchain):
    script = """
        built_in = ops.Gelu
        assert not hasattr(ops, "Affine2D")
        load_library(sys.argv[1])
        assert {"Affine2D", "affine2d"} <= set(dir(ops))
        assert ops.affine2d(x, factor=3, negate=True).tolist() == [4, 1, -5]
        assert ops.Gelu(x).tolist() == ops.gelu(x).tolist() == [-1, 1, 5]
        assert abs(ops.onnx.Gelu(x)[2] - 1.9545) < 1e-4 and abs(built_in(x)[2] - 1.9545) < 1e-4
        assert pickle.loads(pickle.dumps(ops.Affine2D)) is ops.Affine2D
        assert loaded_libraries() == [os.path.realpath(sys.argv[1])]"""
    python(script, toolchain.build("schemas.cc"))


def test_packages_with_equal_names_stay_separate_and_the_last_one_wins(answers):
    script = """
        first, second = sys.argv[1:]
        answer = ops.Answer
        assert answer(x) == 2
        for package, expected in [(first, 1), (second, 2), (first, 1)]:
            load_library(package)
            assert answer(x) == ops.answer(x) == expected
        assert loaded_libraries() == [second, first]"""
    warnings = python(script, *answers, packages=answers[1:])
    assert "clash: Answer is implemented by both" in warnings


ASK_EACH = """
    for path, expected in zip(sys.argv[1:], [1, 2, 1, 2]):
        load_library(path)
        assert ops.Answer(x) == expected"""


def test_plugins_keep_their_own_statics_however_they_were_built(tmp_path):
    """In two steps, with the compile flags alone, and side by side in one folder."""
    libraries = [tmp_path / "one.so", tmp_path / "two.so"]
    unit = tmp_path / "answer.o"
    for n, library in enumerate(libraries, 1):
        flags = [f"-DANSWER={n}", *sysconfig.get_compile_flags()]
        succeeded(command("g++", "-c", "-fPIC", SOURCES / "answer.cc", "-o", unit, *flags))
        succeeded(command("g++", "-shared", unit, "-o", library, *sysconfig.get_link_flags()))
    python(ASK_EACH, *libraries, *libraries)


def test_a_rebuilt_library_starts_with_its_own_statics(toolchain, tmp_path):
    unique = f"-specs={SOURCES}/gnu_unique.specs"
    builds = [toolchain.build("answer.cc", f"-DANSWER={n}", unique) for n in (1, 2)]
    installed = next(make_package(tmp_path, {OPERATORS: builds[0]}).rglob("*.so"))
    script = """
        installed, *builds = sys.argv[1:]
        for size, (build, expected) in enumerate(zip(2 * builds, [1, 2, 1, 2]), 1):
            os.remove(installed)
            shutil.copy(build, installed)
            assert ops.Answer(np.ones(size, "f4")) == expected
            os.utime(installed, (size, size))
            assert ops.Answer(np.ones([size, 1], "f4")) == expected"""
    python(script, installed, *builds, packages=[tmp_path])


def test_packages_keep_their_own_dependencies_of_one_name(toolchain, tmp_path):
    def make(value):
        root = tmp_path / str(value)
        (root / "lib").mkdir(parents=True)
        helper = toolchain.build("answer_helper.cc", f"-DVALUE={value}")
        shutil.copy(helper, root / "lib/libhelper.so")
        flags = [f"-include{SOURCES}/answer_helper.h", "-DANSWER=HelperValue()"]
        link = [f"-L{root}/lib", "-lhelper", "-Wl,-rpath,$ORIGIN/../../../../lib"]
        return make_package(root, {OPERATORS: toolchain.build("answer.cc", *flags, libraries=link)})

    python(ASK_EACH, *2 * [make(1), make(2)])


def test_a_changed_file_says_to_restart(answers):
    script = """
        first, second = sys.argv[1:]
        load_library(first)
        os.replace(shutil.copy(first, first + ".same"), first)
        load_library(first)
        os.replace(second, first)
        try:
            load_library(first)
            sys.exit("it loaded")
        except openatc.PluginError as error:
            assert "has changed" in error.cause and "restart" in error.fix
        assert ops.Answer(x) == 1
        os.remove(first)
        assert ops.Answer(x[:1]) == 1"""
    python(script, *(next(package.rglob("*.so")) for package in answers))


def test_python_operators(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import openatc\n@openatc.operator\nclass Cube:\n  def compute(self, x): return x**3\n"
    )
    script = """
        load_library(sys.argv[1])
        assert ops.cube(x).tolist() == [-1, 0, 8]
        for exponent in (1, 2):
            @openatc.operator
            class Cube:
                "Defined again."
                power = exponent
                def __init__(self, by: float = 1.5):
                    self.by = by
                def compute(self, x):
                    return self.by * x**self.power
            assert ops.Cube(x, by=2)[2] == 2 * 2**exponent
        assert ops.Cube.__doc__.startswith("Defined again.") and "Float = 1.5" in ops.Cube.__doc__
        open(sys.argv[1], "w").close()
        try:
            load_library(sys.argv[1])
            sys.exit("it loaded")
        except openatc.PluginError as error:
            assert "restart" in error.fix"""
    python(script, tmp_path / "mine.py")


def test_what_cannot_load_is_refused(toolchain, tmp_path):
    with refused("no such file or folder", code="NOT_FOUND"):
        plugin_manager.load_library(tmp_path / "absent.so")
    with refused("the folder has no libraries", "op_graph", code="NOT_FOUND"):
        plugin_manager.load_library(tmp_path)
    shutil.copy(toolchain.build("answer.cc", "-DMISSING_SYMBOL"), tmp_path / "broken.so")
    with refused("broken.so", "undefined symbol", code="PLUGIN_FAILED"):
        plugin_manager.load_library(tmp_path / "broken.so")
    assert plugin_manager.loaded_libraries() == [] and not hasattr(ops, "Answer")


def test_ge_operators_need_no_parser_plugin(libraries, tmp_path, monkeypatch):
    make_package(tmp_path, {OPERATORS: libraries[OPERATORS]})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))
    assert_close(ops.probe(X, alpha=2), 2 * X)
    assert_close(ops.positives(X), floats(2))
    assert_close(ops.old_iota(3, step=2), np.int32([0, 2, 4]))
    sums = ops.ports(None, floats(1), floats(2), floats(3), num_outputs=2)
    assert_close(sums, [floats(12), floats(13)])
    assert ops.echo(X, rows=[[4], [5, 3]]).size == 0
    with refused("did you mean alpha?"):
        ops.probe(X, alhpa=2)


@pytest.mark.filterwarnings("ignore:.*but no library declares it")
def test_ai_cpu_kernels(toolchain, tmp_path, monkeypatch):
    strict = ("-std=c++11", "-Wpedantic")
    old_abi = ("-D_GLIBCXX_USE_CXX11_ABI=0", "-Dgoogle=ascend_private")
    pieces = {
        "op_proto": toolchain.build("aicpu_prototypes.cc", *strict),
        "op_impl/cpu/aicpu_kernel/impl": toolchain.build("aicpu_kernels.cc", *strict, *old_abi),
    }
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(make_package(tmp_path, pieces)))
    assert_close(ops.bytes(X), X, 0, 0)


def test_a_parser_plugin_is_reached_by_its_onnx_name(with_package):
    assert_close(ops.find("test::Probe")(X, alpha=3.0), 3 * X)
    assert PARSERS in ops.find("test::Probe").__doc__


def test_help_shows_the_schema(toolchain, tmp_path, monkeypatch):
    make_package(tmp_path, {OPERATORS: toolchain.build("schemas.cc")})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path))
    text = pydoc.render_doc(ops.Gelu, renderer=pydoc.plaintext)
    for phrase in ["adds the terms", "x  T (f32)", "Bool = false", "Float = 2", "Devices: cpu"]:
        assert phrase in text
