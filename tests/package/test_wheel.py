"""The wheel, in a virtual environment of its own outside the checkout."""

import importlib.util
import itertools
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import onnx
import pytest

from onnx_helpers import parse
from scripts.bundle import libraries_of
from scripts.sources import BUILD, ROOT

HERE = Path(__file__).parent
# Builds, loads and calls a plugin, with no flags but those from sysconfig.
PLUGIN_SESSION = """
import subprocess, sys
import numpy as np, openatc
from openatc import sysconfig

subprocess.run(
    ["g++", "-shared", "-fPIC", sys.argv[1], "-o", "libanswer.so", "-DANSWER=42",
     *sysconfig.get_compile_flags(), *sysconfig.get_link_flags()], check=True)
openatc.plugin_manager.load_library("./libanswer.so")
x = np.ones((), np.float32)
print(openatc.ops.Answer(x), *openatc.Model(openatc.compile("net.onnx", "net")).run([x]))
mapped = {line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps")}
assert [file for file in mapped if file.endswith("/libopenatc.so")] == [
    f"{sysconfig.get_lib_dir()}/libopenatc.so"], mapped
"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.site = Path(sysconfig.get_path("platlib", "venv", {"platbase": folder}))
        self.package = self.site / "openatc"

    def run(self, *command, cwd=None, **variables):
        """With nothing of the checkout on any search path."""
        env = {"PATH": f"{self.folder}/bin:{os.defpath}", **variables}
        result = subprocess.run(
            command, cwd=cwd or self.folder, env=env, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "build.sh", "wheel", folder], check=True)
    (file,) = folder.iterdir()
    return file


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("with space")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run([*pip, "install", "--quiet", "--no-compile", wheel], env=env, check=True)
    return Environment(folder)


def test_it_needs_only_libc_and_libstdcxx(wheel, venv):
    assert "manylinux" in wheel.name
    binaries = [*venv.package.glob("*.so"), *venv.package.glob("bin/*")]
    outside = {
        name.partition(".")[0]
        for binary in binaries
        for name, file in libraries_of(binary).items()
        if not file.is_relative_to(venv.package)
    }
    assert outside - {"libpthread"} == {"libc", "libm", "libstdc++", "libgcc_s"}


def test_it_carries_every_header_and_module(venv):
    def files(folder, pattern):
        return {file.relative_to(folder) for file in folder.rglob(pattern)}

    assert files(venv.package / "include", "*.h") == files(ROOT / "include", "*.h")
    stand_ins = {"share/openatc/vendors" / file for file in files(ROOT / "python/vendors", "*.py")}
    assert files(venv.package, "*.py") == files(ROOT / "python/openatc", "*.py") | stand_ins
    assert (venv.package / "py.typed").exists() and (venv.package / "_core.pyi").exists()


def test_the_commands(venv, tmp_path):
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "net.onnx")
    np.save(tmp_path / "x.npy", np.float32([1, -2]))
    venv.run("atc", "--model=net.onnx", "--framework=5", "--output=net", cwd=tmp_path)
    venv.run("omtool", "run", "net.om", "x.npy", "--output=.", cwd=tmp_path)
    assert np.load(tmp_path / "output_0.npy").tolist() == [-1, 2]
    # As after `source set_env.sh` of another install.
    assert "Softmax" in venv.run("opptool", "list", PYTHONPATH=f"{BUILD}/python")


def test_the_stand_ins_are_there_only_on_request(venv, tmp_path):
    look = "import importlib.util as u; print(u.find_spec('acl'), u.find_spec('horizon_nn'))"
    assert venv.run("python", "-c", look) == "None None\n"
    onnx.save(parse("g (float[2] x) => (float[2] y) { y = Neg(x) }"), tmp_path / "net.onnx")
    venv.run("atc", "--model=net.onnx", "--output=net", cwd=tmp_path)
    bench = ["python", "-m", "openatc.vendors", "-m", "ais_bench", "--model=net.om"]
    assert "throughput" in venv.run(*bench, cwd=tmp_path)


def test_a_plugin_binds_to_the_packages_own_library(venv, tmp_path):
    model = parse("g (float x) => (float y) { y = Neg(x) }", opset=13)
    onnx.save(model, tmp_path / "net.onnx")
    session = ["python", "-c", PLUGIN_SESSION, ROOT / "tests/plugins/sources/answer.cc"]
    # As after `source set_env.sh` of another install.
    assert venv.run(*session, cwd=tmp_path, LD_LIBRARY_PATH=f"{BUILD}/lib") == "42.0 42.0\n"


def test_pkg_config_cmake_and_dalis_library_name(venv, tmp_path):
    prefix = venv.run("python", "-c", "import openatc; print(openatc.sysconfig.get_prefix())")[:-1]
    (tmp_path / "main.c").write_text(
        """#include <openatc/model_c.h>
        int main(void) { openatc_model* m; return !openatc_model_load("missing", 0, &m); }"""
    )
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.16)
        project(app C)
        find_package(OpenATC REQUIRED)
        find_package(PkgConfig REQUIRED)
        pkg_check_modules(FROM_PC REQUIRED IMPORTED_TARGET openatc)
        link_directories("${OpenATC_PREFIX}/lib")
        foreach(name cmake pc dali)
          add_executable(by_${name} main.c)
        endforeach()
        target_link_libraries(by_cmake OpenATC::openatc)
        target_link_libraries(by_pc PkgConfig::FROM_PC)
        target_include_directories(by_dali PRIVATE "${OpenATC_PREFIX}/include")
        target_link_libraries(by_dali dali)
        """
    )
    venv.run("cmake", "-S.", "-Bbuild", "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    venv.run("cmake", "--build", "build", cwd=tmp_path)
    for name in ("cmake", "pc", "dali"):
        program = tmp_path / f"build/by_{name}"
        venv.run(program)
        assert libraries_of(program)["libopenatc.so"] == venv.package / "lib/libopenatc.so"


NEIGHBOURS = ["onnx", "onnxruntime", *(["torch"] if importlib.util.find_spec("torch") else [])]
ORDERS = list(itertools.permutations(["openatc", *NEIGHBOURS]))


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_any_order_of_imports(venv, order):
    script = [sys.executable, HERE / "import_order.py", *order]
    venv.run(*script, PYTHONPATH=str(venv.site), ORT_DISABLE_TELEMETRY="1")


def test_the_stubs_name_all_of_the_native_module(venv):
    names = venv.run("python", "-c", "from openatc import _core; print(*dir(_core))").split()
    stubs = (venv.package / "_core.pyi").read_text()
    declared = re.findall(r"^(?:def |class )?([A-Za-z]\w*)[(:]", stubs, re.MULTILINE)
    assert {name for name in names if not name.startswith("_")} == set(declared)
