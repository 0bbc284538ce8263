"""The folder of `./build.sh gpu-check`, with the case that needs no nvcc, on the mock driver."""

import subprocess

import numpy as np
import pytest

from scripts.gpu_check import cases
from scripts.gpu_check.folder import CheckError, write_folder
from scripts.sources import ROOT

pytestmark = pytest.mark.unsanitized


def test_every_cuda_example_has_a_case():
    with_cuda = {file.parent for file in (ROOT / "examples").glob("*/*.cu")}
    assert {case.project for case in cases.examples()} == with_cuda


def test_other_files_are_not_overwritten(tmp_path):
    (tmp_path / "run").touch()
    with pytest.raises(CheckError, match="holds other files"):
        write_folder(tmp_path, [])


def test_it_runs_where_it_is_moved_to_and_can_fail(tmp_path):
    write_folder(tmp_path / "written", [cases.copies()])
    folder = (tmp_path / "written").rename(tmp_path / "moved: here")
    driver = tmp_path / "driver"
    driver.mkdir()
    mock = ROOT / "tests/plugins/sources/mock_cuda.cc"
    subprocess.run(["g++", "-shared", "-fPIC", mock, "-o", driver / "libcuda.so.1"], check=True)

    def run(**variables):
        env = {"PATH": "/usr/bin:/bin", "LD_LIBRARY_PATH": str(driver), **variables}
        command = [folder / "run", tmp_path / "logs"]
        result = subprocess.run(command, env=env, capture_output=True, text=True)
        return result.returncode, result.stdout

    status, text = run()
    assert status == 0 and "ok      copies on cuda" in text and "2 passed, 0 failed" in text

    status, text = run(CUDA_VISIBLE_DEVICES="")
    assert status == 1 and "FAILED  copies on cuda" in text and "CUDA_ERROR_NO_DEVICE" in text

    answer = np.load(folder / "cases/copies/answer.npy")
    for wrong in (np.vstack([answer[:-1], answer[-1] + 1]), answer.reshape(3, -1)):
        np.save(folder / "cases/copies/answer.npy", wrong)
        status, text = run()
        assert status == 1 and "differs from" in text and "0 passed, 2 failed" in text
