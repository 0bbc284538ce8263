"""A loaded model outlives a rename over its file and, if it was copied, an overwrite too.

replaced_model_test.cc has the interfaces of C and C++.
"""

import os
import shutil
import subprocess

import numpy as np
import pytest

import openatc
from onnx_helpers import parse, random

X = random(4096)


def compile_adding(path, number):
    text = "g (float[4096] x) => (float[4096] y) { y = Add(x, w) }"
    return openatc.compile(parse(text, initializers={"w": number * X}), path)


@pytest.fixture(params=["rename", "overwrite"])
def change(request, tmp_path):
    """The file, whether it has to be copied, and a function that puts another model there."""
    path = compile_adding(tmp_path / "net", 1)
    if request.param == "rename":
        return path, False, lambda: compile_adding(path, 3)
    return path, True, lambda: shutil.copyfile(compile_adding(tmp_path / "other", 3), path)


def test_in_python(change):
    path, copy, replace = change
    model = openatc.Model(path, copy=copy)
    replace()
    np.testing.assert_array_equal(model.run([X])[0], 2 * X)
    np.testing.assert_allclose(openatc.Model(path).run([X])[0], 4 * X, rtol=1e-6)


def test_in_omtool(change, tmp_path):
    path, copy, replace = change
    np.save(tmp_path / "saved.npy", X)
    os.mkfifo(tmp_path / "x.npy")
    words = ["omtool", "run", path, "x.npy", "--output=.", *["--copy"] * copy]
    with subprocess.Popen(words, cwd=tmp_path) as process:
        # It opens its input once it has loaded the model.
        with open(tmp_path / "x.npy", "wb") as pipe:
            replace()
            pipe.write((tmp_path / "saved.npy").read_bytes())
        assert process.wait(timeout=120) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "output_0.npy"), 2 * X)
