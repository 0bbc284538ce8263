"""The installed files, after a move, as an application's build uses them."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest

import openatc
from onnx_helpers import parse

CHECK = Path(__file__).with_name("model_api_check.cc")
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
C_PROGRAM = """
#include <openatc/model_c.h>
#include <stdio.h>
int main(void) {
  openatc_model* model = NULL;
  openatc_error* error = openatc_model_load("missing.om", NULL, &model);
  puts(openatc_error_code(error));
  openatc_error_free(error);
  return 0;
}
"""


def output_of(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def in_environment(prefix, script):
    return output_of("bash", "-euc", f'source "$0/set_env.sh"; {script}', prefix)


@pytest.fixture(scope="module")
def flags(install_prefix):
    return shlex.split(in_environment(install_prefix, "pkg-config --cflags --libs openatc"))


def test_set_env_finds_the_programs(install_prefix):
    paths = in_environment(install_prefix, "omtool --version >&2; command -v atc omtool")
    assert paths.split() == [f"{install_prefix}/bin/atc", f"{install_prefix}/bin/omtool"]


def test_cpp11_program_with_the_old_string_abi(flags, tmp_path):
    subtract = parse("g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }")
    subtract.producer_name = "maker"
    subtract.metadata_props.add(key="names", value="a\0b")
    ports = "string[2] s, seq(float[2]) q, map(string, float) m"
    models = [
        openatc.compile(subtract, tmp_path / "subtract"),
        openatc.compile(parse(f"g ({ports}) => ({ports}) {{}}"), tmp_path / "through"),
    ]
    program = tmp_path / "check"
    output_of(
        "g++", "-std=c++11", "-D_GLIBCXX_USE_CXX11_ABI=0", *STRICT, CHECK, *flags, "-o", program
    )
    assert output_of(program, *models) == "ok\n"
    assert "libopenatc_compiler" not in output_of("ldd", program)


def test_c99_program_through_cmake(install_prefix, tmp_path):
    (tmp_path / "main.c").write_text(C_PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(app C)
        find_package(OpenATC 0.1 REQUIRED)
        add_executable(app main.c)
        target_compile_options(app PRIVATE -std=c99 {" ".join(STRICT)})
        target_link_libraries(app OpenATC::openatc)
        """
    )
    build = tmp_path / "build"
    output_of("cmake", "-S", tmp_path, "-B", build, f"-DCMAKE_PREFIX_PATH={install_prefix}")
    output_of("cmake", "--build", build)
    assert output_of(build / "app") == "NOT_FOUND\n"


@pytest.mark.parametrize("library", ["libopenatc.so", "libopenatc_compiler.so"])
def test_exports_hide_other_libraries_and_the_string_abi(install_prefix, library):
    path = install_prefix / "lib" / library
    symbols = output_of("nm", "-D", "--defined-only", "--just-symbols", path).split()
    assert any(name.endswith("@OPENATC_PRIVATE") for name in symbols)
    foreign = re.compile(r"_Z[A-Z]*(St|4llvm|6google|3fmt|3hwy|4onnx)")
    assert not [name for name in symbols if foreign.match(name)]
    public = [name for name in symbols if name.endswith("@OPENATC_1")]
    assert not [name for name in public if "cxx11" in name]


@pytest.mark.parametrize("file", ["lib/libopenatc.so", "bin/omtool"])
def test_running_a_model_needs_neither_onnx_nor_all_of_protobuf(install_prefix, file):
    needed = output_of("ldd", "-r", install_prefix / file)
    assert "libprotobuf-lite" in needed
    assert not re.search("libonnx|libprotobuf.so|libLLVM|_compiler|not found|undefined", needed)
