import itertools
import json
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import pytest

import openatc
from onnx_helpers import parse, random
from tests.networks.test_resnet_shaped import Network, resnet

MARKUP = '</script><img src=x onerror="document.title=1"><!-- " -> MODEL_JSON'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements = []
        self.feed(Path(path).read_text())
        self.boxes = self.model["graphs"][0]["boxes"]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if data.strip() and self.elements[-1][1].get("id") == "model":
            self.model = json.loads(data)


def omtool(*arguments, status=0, **options):
    command = [shutil.which("omtool"), *arguments]
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == status, result.stderr
    return result.stdout + result.stderr


@pytest.fixture(autouse=True)
def _small_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse(
        "g (float[n,8] x) => (float[n,8] y) { a = MatMul(x, w)  b = Relu(a)  y = Softmax(b) }",
        initializers={"w": random(8, 8)},
    )
    for node, name in zip(model.graph.node, ["dense", "relu", MARKUP], strict=True):
        node.name = name
    openatc.compile(model, "net")


def test_names_stay_text_and_the_page_needs_no_other_file():
    omtool("view", "net.om")
    page = Page("net.om.html")
    assert page.boxes[2]["name"] == MARKUP
    assert [tag for tag, _ in page.elements if tag in ("script", "img")] == ["script"] * 2
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.elements)
    assert "innerHTML" not in Path("net.om.html").read_text()


def test_fusions_shapes_and_times():
    random(5, 8).tofile("x.bin")
    omtool("profile", "net.om", "--runs=2", "--threads=1", "--trace=trace.json")
    omtool("view", "net.om", "x.bin", "--profile=trace.json", "--output=page.html")
    _, linear, softmax, _ = Page("page.html").boxes
    assert {linear["name"], *linear["fused_from"]} == {"dense", "relu"}
    (result,) = linear["outputs"]
    assert (result["name"], result["type"], result["planned"]) == ("b", "f32[n,8]", "f32[5,8]")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [linear["ms"], softmax["ms"]] == [event["args"]["median_ms"] for event in events]

    openatc.compile(parse("g (float[3] x) => (float[3] y) { y = Abs(x) }"), "other")
    assert "another model" in omtool("view", "other.om", "--profile=trace.json", status=1)
    assert "no profile" in omtool("view", "other.om", "--profile=x.bin", status=1)


def test_a_network_has_all_its_nodes_apart_and_live_tensors_apart():
    net = Network()
    model = net.classify(resnet(net), (1, 3, 32, 32))
    openatc.compile(model, "net")
    omtool("view", "net.om")
    page = Page("net.om.html")
    names = {name for box in page.boxes for name in (box["name"], *box.get("fused_from", ()))}
    assert names >= {node.output[0] for node in model.graph.node}
    for (x, y, w, h), (u, v, s, t) in itertools.combinations((b["frame"] for b in page.boxes), 2):
        assert x + w <= u or u + s <= x or y + h <= v or v + t <= y
    for edge in page.model["graphs"][0]["edges"]:
        assert page.boxes[edge["from"]]["frame"][1] < page.boxes[edge["to"]]["frame"][1]
        assert "C" in edge["path"]

    memory = page.model["memory"]
    assert sum(block["bytes"] for block in memory["blocks"]) > memory["arena_bytes"] > 0
    for a, b in itertools.combinations(memory["blocks"], 2):
        is_apart = (
            a["offset"] + a["bytes"] <= b["offset"] or b["offset"] + b["bytes"] <= a["offset"]
        )
        assert is_apart or a["box"] < a["last"] <= b["box"]


def test_subgraphs_and_an_input_that_cannot_be_made_up():
    model = parse("""g (bool c, float[3] x, string s) => (float[3] y, string t) {
        t = Identity(s)
        y = If(c) <then_branch = a () => (float[3] p) { p = Sin(x) },
                   else_branch = b () => (float[3] q) { q = Cos(x) }> }""")
    openatc.compile(model, "net")
    assert "no memory plan" in omtool("view", "net.om")
    graphs = Page("net.om.html").model["graphs"]
    ops = [[box["op"] for box in graph["boxes"] if "op" in box] for graph in graphs]
    assert ops == [["If"], ["Sin"], ["Cos"]]


def test_without_graphviz():
    assert "install Graphviz" in omtool("view", "net.om", status=1, env={"PATH": "."})
    assert not Path("net.om.html").exists()
