"""What a source model says about itself, in Python and in omtool."""

import json
import pickle
import subprocess

import pytest

import openatc
from caffe_helpers import inputs, layer, load
from onnx_helpers import parse

METADATA = {
    "character": "甲\n乙" * 5000,
    "": "",
    "nul\0": "a\0b\x1b[2J\ninput      forged",
    "latin": "caf\udce9",
}


@pytest.fixture
def path(tmp_path):
    model = parse("net (float[2] x) => (float[2] y) { y = Relu(x) }")
    model.producer_name, model.producer_version, model.model_version = "maker", "1.2", -(2**40)
    model.domain, model.doc_string, model.graph.doc_string = "org.example", "two\nlines", "inner"
    for key, value in [("character", "replaced"), *METADATA.items()]:
        model.metadata_props.add(key=key, value=value.replace("\udce9", "#"))
    (tmp_path / "net.onnx").write_bytes(model.SerializeToString().replace(b"caf#", b"caf\xe9"))
    return openatc.compile(tmp_path / "net.onnx", tmp_path / "net")


def test_python(path):
    model = openatc.Model(path)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        assert list(copy.metadata.items()) == list(METADATA.items())
        assert copy.description == openatc.Description(
            "maker", "1.2", -(2**40), "org.example", "two\nlines", "net", "inner"
        )


def test_omtool_shows_each_entry_on_one_harmless_line(path):
    lines = subprocess.check_output(["omtool", "info", path]).decode().splitlines()
    assert lines[:6] == [
        "name       net",
        "producer   maker 1.2",
        f"version    {-(2**40)}",
        "domain     org.example",
        r"doc        two\x0alines",
        "graph doc  inner",
    ]
    assert lines[6].startswith(r"metadata   character: 甲\x0a乙甲")
    assert lines[6].endswith(r"\x0a... (35000 bytes; --json has all)")
    assert lines[8:10] == [
        r"metadata   nul\x00: a\x00b\x1b[2J\x0ainput      forged",
        r"metadata   latin: caf\xe9",
    ]


def test_omtool_json(path):
    report = json.loads(subprocess.check_output(["omtool", "info", "--json", path]))
    assert report["metadata"] == METADATA | {"latin": "caf\ufffd"}
    assert (report["producer_name"], report["doc_string"]) == ("maker", "two\nlines")


def test_a_caffe_network_has_only_a_name(tmp_path):
    model = load(tmp_path, 'name: "tiny"\n' + inputs(x=[1]) + layer("ReLU"))
    assert model.metadata == {}
    assert model.description == ("", "", 0, "", "", "tiny", "")
