"""A pytest plugin that keeps the first model, or file, that each test hands to the compiler."""

import os
import subprocess
from pathlib import Path

import pytest

import openatc
from openatc._compile import _items
from tests.fuzz.seeds import keep

FLAGS = ("input_shape", "shape_hint", "dynamic_", "input_f", "out_nodes", "output_type")
FILES = {"insert_op_conf": "aipp", "config": "yaml", "singleop": "singleop"}


def content(path):
    return Path(path).read_bytes() if path and os.path.isfile(path) else b""


def record(model=None, output=None, **flags):
    if str(model).endswith(".prototxt") and isinstance(model, str | os.PathLike):
        keep("caffe", content(model) + b"\0" + content(flags.get("weight")))
    elif isinstance(model, str | os.PathLike):
        keep("onnx", content(model))
    elif hasattr(model, "SerializeToString"):
        keep("onnx", model.SerializeToString())
    for flag, target in FILES.items():
        keep(target, content(flags.get(flag)))
    shapes = {name: value for name, value in flags.items() if name.startswith(FLAGS)}
    lines = [f"{name}={';'.join(_items(value))}" for name, value in shapes.items()]
    keep("flags", os.fsencode("\n".join(lines)))
    pytest.skip("recorded")


def record_command(arguments, *_, **__):
    pairs = [str(a)[2:].partition("=")[::2] for a in arguments if str(a).startswith("--")]
    record(**dict(pairs))


@pytest.fixture(autouse=True)
def recording(monkeypatch):
    monkeypatch.setattr(openatc, "compile", record)
    monkeypatch.setattr(subprocess, "run", record_command)
