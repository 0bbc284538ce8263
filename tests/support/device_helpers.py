"""Marks for the tests that need CUDA's toolkit or a GPU."""

import re
import shutil
import subprocess

import pytest


def _has_gpu():
    program = shutil.which("nvidia-smi")
    return program and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout


def _nvcc_version():
    text = shutil.which("nvcc") and subprocess.check_output(["nvcc", "--version"], text=True)
    return tuple(map(int, re.search(r"release (\d+)\.(\d+)", text).groups())) if text else ()


needs_nvcc_12_8 = pytest.mark.skipif(
    _nvcc_version() < (12, 8), reason="nvcc 12.8 or later is not on PATH"
)
needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
needs_gpu = pytest.mark.skipif(not _has_gpu(), reason="nvidia-smi lists no GPU")
