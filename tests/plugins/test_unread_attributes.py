"""A node's attribute that its parser plugin does nothing with gets a warning."""

import re

import pytest
from plugin_helpers import (
    atc,
    command,
    custom_model,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

from caffe_helpers import inputs, layer, write

ELSE = "have the plugin read it, or take it off the node"


def warnings(result):
    return re.findall(r'the attribute "(.*?)", which the plugin in .* does not read: (.*)', result)


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ("test.ReadsFactor<factor = 2.0, __tool = 1>", []),
        ("test.ReadsFactor<factor = 2.0, mode = 1>", [("mode", ELSE)]),
        ("test.ReadsFactor<factor = 2>", [("factor", ELSE)]),
        ("test.ReadsFactor<valeu = 2.0>", [("valeu", "did you mean value?")]),
        ("ge.LeakyRelu<negative_slope = 0.5>", []),
        ("ge.LeakyRelu<negative_slop = 0.5>", [("negative_slop", "did you mean negative_slope?")]),
        ("test.AutoMapped<alpha = 0.5>", [("alpha", ELSE)]),
        ('test.ReadsJson<kind = "steep">', []),
        ("test.ReadsJson<alpha = 0.5>", [("alpha", ELSE)]),
        ("test.Chain<length = 2>", []),
        ("test.Chain<length = 2, mode = 1>", [("mode", ELSE)]),
        ("ge.LeakyRelu<mode = 1>", [("mode", ELSE)]),
        ("test.Chain<lenght = 2>", [("lenght", "did you mean length?")]),
    ],
)
def test_each_kind_of_plugin_warns_once(node, expected, package, tmp_path):
    model = custom_model(f"g (float[2] x) => (float[2] y) {{ t = {node}(x) y = {node}(t) }}")
    assert warnings(succeeded(atc(model, tmp_path, packages=[package]))) == expected


@pytest.mark.parametrize(
    ("node", "expected"),
    [
        ('test.Verbatim<attribute = "hello">', []),
        ('test.Echo<word = "hello">', []),
        ('test.Verbatim<attribute = "hello", flagg = 1>', [("flagg", "did you mean flag?")]),
        ('test.Echo<word = "hello", flagg = 1>', [("flagg", "did you mean flag?")]),
    ],
)
def test_a_kernel_may_read_what_is_not_declared(node, expected, package, tmp_path):
    model = custom_model(f"g (float[1] x) => (uint8[n] y) {{ y = {node}(x) }}")
    assert warnings(succeeded(atc(model, tmp_path, packages=[package]))) == expected
    succeeded(omtool_run(tmp_path, floats(1), packages=[package]))
    assert b"hello" in output(tmp_path).tobytes()


def test_a_caffe_layer(toolchain, tmp_path):
    libraries = {"framework/caffe": toolchain.build("caffe_parsers.cc")}
    package = make_package(tmp_path / "package", libraries)
    fields = 'gain_param { valeu: 2 engine: CUDNN weight_filler { type: "xavier" } }'
    model = write(tmp_path, inputs(x=[1, 2]) + layer("Gain", fields))["model"]
    result = command("atc", f"--model={model}", f"--output={tmp_path}/net", packages=[package])
    assert warnings(result.stderr) == [("valeu", "did you mean value?")]
