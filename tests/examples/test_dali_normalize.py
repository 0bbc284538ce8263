"""The DALI example, built out of tree and loaded as a user would."""

import os
import pydoc
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from device_helpers import needs_gpu, needs_nvcc
from error_helpers import refused
from example_builds import build_example
from onnx_helpers import assert_close, load, node_model
from openatc import ops
from scripts.sources import ROOT

IMAGES = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), np.uint8)
MEAN, STD = [123.5, 116.25, 103.0], [58.5, 57.0, 57.25]
PLANES = ((IMAGES - np.float32(MEAN)) / np.float32(STD)).transpose(0, 3, 1, 2)


def model_of(images=IMAGES, **options):
    return node_model("NormalizeImage", [images], domain="dali", mean=MEAN, std=STD, **options)[0]


@pytest.fixture(scope="module")
def package(install_prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("normalize")
    return build_example("dali_normalize", install_prefix, folder) / "package"


@pytest.fixture(autouse=True)
def with_package(package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=[needs_nvcc, needs_gpu])])
def test_it_matches_numpy(device, dtype):
    images = IMAGES.astype(dtype)
    plain = load(model_of(images, free_dims=True), threads=2, device=device)
    for count in (5, 0, 1):
        assert_close(plain.run([images[:count]]), [PLANES[:count]])
    mirrored = load(model_of(images, mirror=1), device=device)
    assert_close(mirrored.run([images]), [PLANES[..., ::-1]])


def test_from_atc_and_omtool(install_prefix, tmp_path):
    (tmp_path / "net.onnx").write_bytes(model_of().SerializeToString())
    np.save(tmp_path / "images.npy", IMAGES)
    for program, *arguments in (
        ["atc", "--model=net.onnx", "--framework=5", "--output=net"],
        ["omtool", "run", "net.om", "images.npy", "--output=."],
    ):
        subprocess.run([install_prefix / "bin" / program, *arguments], cwd=tmp_path, check=True)
    assert_close(np.load(tmp_path / "output_0.npy"), PLANES)


def test_from_python():
    assert_close(ops.NormalizeImage(IMAGES, mean=MEAN, std=STD), PLANES)
    assert_close(
        ops.normalize_image(IMAGES, mean=1.0), IMAGES.transpose(0, 3, 1, 2) - np.float32(1)
    )
    text = pydoc.render_doc(ops.NormalizeImage)
    for phrase in ("CHW planes", "mean", "std", "Swaps left and right", "cpu"):
        assert phrase in text


@needs_nvcc
def test_the_cuda_kernel_is_linked_and_registered():
    assert "cuda" in pydoc.render_doc(ops.NormalizeImage)


@pytest.mark.parametrize(
    ("images", "phrase"),
    [
        (IMAGES[0], "input 0 has 2 axes after the batch, and NormalizeImage takes HWC"),
        (IMAGES[..., :2], '"mean" has 3 values; give 1 or 2'),
        (IMAGES.astype(np.int32), "images are uint8 or float, not int32"),
    ],
)
def test_other_images_are_refused(images, phrase):
    with refused(phrase, code="PLUGIN_FAILED"):
        load(model_of(images))


def test_the_manuals_cmake_file_links_dali(install_prefix, tmp_path):
    (listing,) = re.findall(r"```cmake\n(.*?)```", (ROOT / "docs/dali.md").read_text(), re.S)
    shutil.copytree(ROOT / "examples/dali_normalize", tmp_path, dirs_exist_ok=True)
    (tmp_path / "CMakeLists.txt").write_text(listing)
    np.save(tmp_path / "images.npy", IMAGES)
    script = """
import numpy as np
from nvidia.dali import ops, plugin_manager
plugin_manager.load_library("build/libnormalize.so")
np.save("planes.npy", ops.NormalizeImage(mean=0)(np.load("images.npy")))
"""
    env = os.environ | {
        "ASCEND_CUSTOM_OPP_PATH": "",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{install_prefix}/python:{install_prefix}/share/openatc/vendors/dali",
        "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "",
        "CCACHE_BASEDIR": str(tmp_path.parent),
    }
    for command in (
        ["cmake", "-B", "build", "-GNinja"],
        ["ninja", "-C", "build"],
        ["python", "-c", script],
    ):
        subprocess.run(command, cwd=tmp_path, env=env, check=True)
    assert_close(np.load(tmp_path / "planes.npy"), np.float32(IMAGES.transpose(0, 3, 1, 2)))
