"""Marks for the tests that need CUDA's toolkit or a GPU."""

import shutil
import subprocess

import pytest


def _has_gpu():
    program = shutil.which("nvidia-smi")
    return program and b"GPU 0" in subprocess.run([program, "-L"], capture_output=True).stdout


needs_nvcc = pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not on PATH")
needs_gpu = pytest.mark.skipif(not _has_gpu(), reason="nvidia-smi lists no GPU")
