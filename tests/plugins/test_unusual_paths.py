"""Folders and files whose names have spaces and letters of any script, through every tool."""

import json

import numpy as np
import onnx
import pytest
from plugin_helpers import OPERATORS, command, custom_model, floats, make_package, succeeded

import openatc

NAME = "мои 模型 نموذج é 🙂"


@pytest.fixture(params=["C", "C.UTF-8"])
def locale(request, monkeypatch):
    monkeypatch.setenv("LC_ALL", request.param)


def cached_model(folder, text):
    """As Hugging Face lays it out: the model and its data are both links into blobs/."""
    blobs, snapshot = folder / "blobs", folder / "snapshots" / NAME / "onnx"
    blobs.mkdir(parents=True)
    snapshot.mkdir(parents=True)
    external = {"save_as_external_data": True, "size_threshold": 0, "location": f"{NAME}.data"}
    onnx.save(custom_model(text, w=floats(10)), snapshot / f"{NAME}.onnx", **external)
    for number, file in enumerate(sorted(snapshot.iterdir())):
        file.rename(blobs / str(number))
        file.symlink_to(f"../../../blobs/{number}")
    return snapshot / f"{NAME}.onnx"


def test_the_commands(toolchain, tmp_path, locale):
    folder = tmp_path / NAME
    source = cached_model(folder, "g (float[1] x) => (y) { a = test.Answer(x) y = Add(a, w) }")
    packages = [make_package(folder / f"{NAME} ops", {OPERATORS: toolchain.build("answer.cc")})]
    model, x, out = folder / f"{NAME}.om", folder / f"{NAME}.npy", folder / f"{NAME} out"
    np.save(x, floats(5))

    def tool(*arguments, packages=packages):
        result = command(*arguments, packages=packages)
        succeeded(result)
        return result.stdout

    flags = [f"--model={source}", "--framework=5", f"--output={model}"]
    assert str(model) in tool("atc", *flags, f"--dump_passes={out}", "--embed_opp")
    tool("omtool", "run", model, f"x={x}", f"--output={out}", f"--dump={out}/{NAME}")
    assert np.load(out / "output_0.npy") == 11
    tool("omtool", "run", model, x, f"--output={folder}", "--trust_embedded_code", packages=())
    assert np.load(folder / "output_0.npy") == 11
    assert NAME in json.loads(tool("omtool", "info", "--json", model))["custom_ops"][0]["package"]
    assert "agree" in tool("omtool", "diff", model, out / NAME)
    tool("omtool", "view", model, x)
    assert (folder / f"{NAME}.om.html").exists()
    assert NAME in tool("opptool", "list", f"--package={packages[0]}", packages=())
    tool("opptool", "new", f"--model={source}", folder / f"{NAME} new", packages=())
    assert (folder / f"{NAME} new" / "CMakeLists.txt").exists()


def test_python(tmp_path):
    source = cached_model(tmp_path / NAME, "g (float[1] x) => (y) { y = Add(x, w) }")
    path = openatc.compile(source, tmp_path / NAME / NAME)
    assert openatc.Model(path).run([floats(5)])[0] == 15
    with pytest.raises(openatc.Error, match=f"{NAME}.absent"):
        openatc.Model(tmp_path / f"{NAME}.absent")
