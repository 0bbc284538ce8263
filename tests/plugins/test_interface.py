"""The installed headers and examples, with each compiler and string layout of a plugin."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from plugin_helpers import (
    PARSERS,
    atc,
    command,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

from example_builds import build_example
from onnx_helpers import node_model, parse

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
OLD_STYLE = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0", "-Dgoogle=ascend_private")
CLANG = shutil.which("clang++-19") or "clang++"
BUILDS = [
    pytest.param("g++", OLD_STYLE, id="gcc-old-abi"),
    pytest.param(CLANG, ("-std=c++11", "-Wpedantic"), id="clang"),
]


@pytest.mark.parametrize(("compiler", "flags"), BUILDS)
def test_the_whole_surface(toolchain, compiler, flags):
    succeeded(command(toolchain.build("surface.cc", *flags, compiler=compiler, shared=False)))


@pytest.mark.parametrize(("compiler", "flags"), BUILDS)
def test_a_parser_plugin_reads_its_attributes(toolchain, libraries, tmp_path, compiler, flags):
    parsers = toolchain.build("parsers.cc", *flags, compiler=compiler)
    packages = [make_package(tmp_path / "package", {**libraries, PARSERS: parsers})]
    long = "longer than a string keeps in place"
    model, _ = node_model("Describe", [floats(1)], domain="test", alpha=0.5, words=["a", long])
    succeeded(atc(model, tmp_path, packages=packages))
    succeeded(omtool_run(tmp_path, floats(1), packages=packages))
    assert output(tmp_path).tobytes().decode().endswith(f"alpha=0.500000 words=a,{long},")


def test_no_public_symbol_carries_a_string(install_prefix):
    listing = subprocess.check_output(
        ["nm", "-DC", "--defined-only", install_prefix / "lib/libopenatc.so"], text=True
    )
    public = [line for line in listing.splitlines() if line.endswith("@OPENATC_1")]
    assert any("ge::Operator::SetAttr" in line for line in public)
    assert [line for line in public if "basic_string" in line or "cxx11" in line] == []


def test_the_package_of_the_reference(install_prefix, tmp_path):
    page = (EXAMPLES.parent / "docs/plugin-reference.md").read_text()
    for name, source in re.findall(r"`(\w+\.cc)`:\n\n```cpp\n(.*?)```", page, re.S):
        (tmp_path / name).write_text(source)
    model, _ = node_model("Scale", [floats(1, 2)], domain="com.example", factor=2.5)
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString())
    np.save(tmp_path / "x.npy", floats(1, 2))
    script = re.findall(r"```sh\n(.*?)```", page, re.S)[0]
    script += "atc --model=net.onnx --framework=5 --output=net\n"
    script += "omtool run net.om x.npy --output=results"
    set_up = 'cd "$1"; source "$2/set_env.sh"\n'
    succeeded(command("bash", "-ec", set_up + script, "tutorial", tmp_path, install_prefix))
    assert output(tmp_path / "results").tolist() == [2.5, 5]


def test_the_demo(install_prefix):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    result = command("bash", EXAMPLES / "demo.sh", install_prefix, PATH=path)
    succeeded(result)
    assert "agree with NumPy" in result.stdout
    assert "ok    round trip" in result.stdout and "ok    in place" in result.stdout
    assert "f32[?]" not in result.stdout


def test_the_expansion_and_application_examples(install_prefix, tmp_path):
    package = build_example("swish", install_prefix, tmp_path) / "package"
    build_example("run_model", install_prefix, tmp_path)
    model = parse("""<ir_version: 10, opset_import: ["": 22, "com.example": 1]>
        g (float[N] x) => (float[N] y) { y = com.example.Swish<beta = 1.5>(x) }""")
    succeeded(atc(model, tmp_path, packages=[package]))

    x = floats(-1, 0.5, 2)
    result = command(tmp_path / "run_model/run_model", tmp_path / "model.om", *map(str, x))
    succeeded(result)
    np.testing.assert_allclose(
        floats(*result.stdout.split()), x / (1 + np.exp(-1.5 * x)), rtol=1e-5
    )
