"""Projects that know only CANN's variables, folders and library names, against a copied install."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import openatc
from onnx_helpers import run_onnxruntime
from scripts.sources import ROOT
from tests.networks.test_resnet_shaped import Network, resnet

EXAMPLE = ROOT / "examples/acl_classify"
PROJECT = Path(__file__).with_name("toolkit_project")


@pytest.fixture(scope="module")
def toolkit(install_prefix, tmp_path_factory):
    copy = tmp_path_factory.mktemp("toolkit") / "copy"
    subprocess.run(["cp", "-a", install_prefix, copy], check=True)
    return copy


def shell(toolkit, script, *arguments, check=True):
    cache = {f"CMAKE_{name}_COMPILER_LAUNCHER": "ccache" for name in ("C", "CXX")}
    # Paths relative to this folder let later runs use the cache.
    cache["CCACHE_BASEDIR"] = str(toolkit.parent)
    result = subprocess.run(
        ["bash", "-euc", f'source "$0/set_env.sh"; {script}', toolkit, *arguments],
        env={**os.environ, **(cache if shutil.which("ccache") else {})},
        capture_output=True,
        text=True,
    )
    assert (result.returncode == 0) == check, result.stdout + result.stderr
    return result.stdout if check else result.stderr


def build(toolkit, source):
    folder = toolkit.parent / source.name
    strict = "-DCMAKE_C_FLAGS=-Wall -Wextra -pedantic -Werror"
    shell(toolkit, 'cmake -S "$1" -B "$2" "$3"; cmake --build "$2"', source, folder, strict)
    return folder


@pytest.fixture(scope="module")
def classifier(toolkit):
    return build(toolkit, EXAMPLE) / "acl_classify"


def test_every_link_and_variable_stays_inside(toolkit):
    links = [path for path in toolkit.rglob("*") if path.is_symlink()]
    names = "ASCEND_OPP_PATH ASCEND_AICPU_PATH ASCEND_INSTALL_PATH ASCEND_TENSOR_COMPILER_INCLUDE"
    folders = shell(toolkit, f"printenv {names} DDK_PATH INSTALL_DIR NPU_HOST_LIB TOOLCHAIN_DIR")
    assert links and (toolkit / "opp/vendors").is_dir()
    for path in [*links, *map(Path, folders.splitlines())]:
        assert path.resolve(strict=True).is_relative_to(toolkit), path


def test_each_kind_of_project_builds_and_needs_one_library(toolkit):
    folder = build(toolkit, PROJECT)
    assert shell(toolkit, '"$1"', folder / "graph_builder") == "Relu\n"
    for product in ("graph_builder", "libcust_onnx_parsers.so", "libcust_aicpu_kernels.so"):
        needed = shell(toolkit, 'ldd -r "$1"', folder / product)
        assert not re.search("not found|undefined", needed), needed
        ours = re.findall(rf"(\S+) => {re.escape(str(toolkit))}", needed)
        assert [name for name in ours if name != "libopenatc_compiler.so"] == ["libopenatc.so"]


def test_a_c_program_links_dvpp_under_canns_names(toolkit, tmp_path):
    (tmp_path / "main.c").write_text(
        """#include "acl/ops/acl_dvpp.h"
        int main(void) { void* p; return acldvppMalloc(&p, 8) || aclrtMemset(p, 9, 0, 9) == 0; }"""
    )
    flags = "-std=c99 -Wpedantic -Werror -I$DDK_PATH/runtime/include -L$NPU_HOST_LIB"
    build_it = f"gcc ${{LDFLAGS-}} main.c {flags} -lascendcl -lacl_dvpp"
    script = f'cd "$1" && {build_it} && ./a.out && echo same heap'
    assert shell(toolkit, script, tmp_path).endswith("same heap\n")


def test_the_runtime_is_not_taken_for_a_package(toolkit):
    assert "libopsproto" not in shell(toolkit, "opptool list 2>&1")


def test_python_by_cann_s_name_unless_there_is_one(toolkit, tmp_path, monkeypatch):
    assert shell(toolkit, "python3.7.5 -c 'print(6 * 7)'") == "42\n"
    (tmp_path / "python3.7.5").symlink_to("/bin/echo")
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{tmp_path}")
    assert shell(toolkit, "python3.7.5 real") == "real\n"


def test_stand_ins_hide_real_packages_only_when_asked(toolkit, tmp_path):
    for name in ("acl", "horizon_nn"):
        (tmp_path / f"{name}.py").write_text("is_real = True")
    script = tmp_path / "scripts/show.py"
    script.parent.mkdir()
    script.write_text(
        "import openatc, acl, horizon_nn, sys\n"
        "print(hasattr(acl, 'is_real'), hasattr(horizon_nn, 'is_real'), *sys.argv[1:])"
    )
    lines = """PYTHONPATH=$PYTHONPATH:$3; "$1" "$2"; "$1" -m ais_bench --help >/dev/null
        PYTHONPATH=$0/python:$3; "$1" "$2"; "$1" -m openatc.vendors "$2" --path"""
    printed = shell(toolkit, lines, sys.executable, script, tmp_path)
    assert printed.splitlines() == ["False True", "True True", "False False --path"]


@pytest.mark.parametrize(
    "flags", [{}, {"insert_op_conf": str(EXAMPLE / "aipp.cfg")}], ids=["plain", "aipp"]
)
def test_the_c_example_classifies_an_image(toolkit, classifier, tmp_path, flags):
    net = Network()
    model = net.classify(resnet(net), (1, 3, 224, 224))
    del model.graph.output[1:]
    ramps = np.indices((256, 256, 3)).transpose(1, 2, 3, 0) @ [0.3, 0.4, 20]
    image = np.uint8(ramps + np.random.default_rng(1).uniform(0, 35, ramps.shape))
    (tmp_path / "image.ppm").write_bytes(b"P6\n256 256\n255\n" + image.tobytes())
    normalised = (image[16:240, 16:240] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    scores = run_onnxruntime(model, {"x": np.float32(normalised.transpose(2, 0, 1)[None])})[0][0]

    compiled = openatc.compile(model, tmp_path / "resnet", **flags)
    assert openatc.Model(compiled).inputs[0].dtype == (np.uint8 if flags else np.float32)
    printed = shell(toolkit, '"$@"', classifier, compiled, tmp_path / "image.ppm")
    classes, values = np.float64(re.findall(r"class (\d+): (\S+)", printed)).T
    best = np.argsort(-scores)[:5]
    assert classes.tolist() == best.tolist()
    np.testing.assert_allclose(values, scores[best], rtol=0, atol=1e-4 * np.abs(scores).max())
