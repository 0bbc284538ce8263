import html
import itertools
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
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
    frames = [box["frame"] for box in page.boxes if box.get("instance", 0) == 0]
    for (x, y, w, h), (u, v, s, t) in itertools.combinations(frames, 2):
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


def test_the_timeout_ends_dot(tmp_path):
    Path("dot").write_text(f"#!/bin/sh\necho $$ > pid\nexec {shutil.which('sleep')} 600\n")
    Path("dot").chmod(0o755)
    options = {"env": {"PATH": str(tmp_path)}, "timeout": 300}
    assert "raise --timeout" in omtool("view", "net.om", "--timeout=0.5", status=1, **options)
    assert not Path("net.om.html").exists()
    for pid in Path("pid").read_text().split() if Path("pid").exists() else ():
        with pytest.raises(ProcessLookupError):
            os.kill(int(pid), 0)


def decoder(layers, caches_first=False):
    """Six nodes a layer. Each layer reads the mask and a table, and extends a cache of its own."""
    inputs = ["float[n,4] x0", "float[n,n] mask", "float[n,4] angles"]
    outputs = [f"float[] x{layers}"]
    early, nodes = [], ["table = Softmax(angles)"]
    for i in range(layers):
        inputs.append(f"float[m,4] past{i}")
        outputs.append(f"float[] present{i}")
        (early if caches_first else nodes).append(f"old{i} = Softmax(past{i})")
        nodes.append(f"""k{i} = Mul(x{i}, table)  present{i} = Concat<axis=0>(old{i}, k{i})
            a{i} = MatMul(mask, k{i})  s{i} = Softmax(a{i})  x{i + 1} = Add(s{i}, x{i})""")
    text = f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {' '.join(early + nodes)} }}"
    openatc.compile(parse(text), "net")
    omtool("view", "net.om")
    return Page("net.om.html")


def assert_no_edge_is_lost(graph):
    """Each is drawn, is a stub at both ends, or leads from a block to the next."""
    boxes = graph["boxes"]
    drawn = {(edge["from"], edge["to"]) for edge in graph["edges"]}
    for index, box in enumerate(boxes):
        for maker in (value["box"] for value in box["inputs"] if value and "box" in value):
            other = boxes[maker]
            is_stub = "below" in other and maker in [stub["box"] for stub in box.get("above", ())]
            is_drawn = (other.get("twin", maker), box.get("twin", index)) in drawn
            assert is_stub or is_drawn or box["instance"] == other["instance"] + 1


@pytest.mark.parametrize("caches_first", [False, True])
def test_a_deep_decoder_takes_no_more_room_than_a_shallow_one(caches_first):
    shallow, deep = (decoder(n, caches_first).model["graphs"][0] for n in (8, 120))
    assert deep["blocks"] == [{"count": 120}]
    assert (deep["width"], deep["height"]) == (shallow["width"], shallow["height"])
    assert_no_edge_is_lost(deep)
    stubs = {stub["name"] for box in deep["boxes"] for stub in box.get("above", ())}
    caches = {f"{kind}{i}" for kind in ("past", "present") for i in range(120)}
    assert stubs == caches | {"mask", "table"}


def test_blocks_that_are_wired_differently_are_not_folded_together():
    nodes = [f"t{i} = Softmax(t{i - 1})" for i in range(1, 9)]
    reach = [2] * 30 + [3] * 30
    nodes += [f"t{i} = MatMul(t{i - 1}, t{i - back})" for i, back in enumerate(reach, 9)]
    openatc.compile(parse(f"g (float[4,4] t0) => (float[] t68) {{ {' '.join(nodes)} }}"), "net")
    omtool("view", "net.om")
    (graph,) = Page("net.om.html").model["graphs"]
    assert_no_edge_is_lost(graph)
    early, late = graph["boxes"][20], graph["boxes"][60]
    assert (early["block"], late["block"]) == (0, 1)


def test_a_long_graph_without_repeats_is_cut_where_few_edges_cross():
    ops = np.random.default_rng(0).choice(["Sin", "Cos", "Abs", "Neg", "Erf", "Tanh"], (200, 2))
    nodes = [
        f"a{i} = {first}(x{i})  b{i} = {second}(a{i})  x{i + 1} = Add(b{i}, x{i})"
        for i, (first, second) in enumerate(ops)
    ]
    model = parse(f"g (float[2] x0) => (float[2] x200) {{ {' '.join(nodes)} }}")
    openatc.compile(model, "net", optimize=False)
    omtool("view", "net.om")
    (graph,) = Page("net.om.html").model["graphs"]
    assert_no_edge_is_lost(graph)
    stubs = {stub["name"] for box in graph["boxes"] for stub in box.get("above", ())}
    assert 2 <= len(stubs) <= 5
    assert all(name.startswith("x") for name in stubs)
    tops = [box["frame"][1] for box in graph["boxes"]]
    assert tops == sorted(set(tops))


VISIT = """<pre id="seen"></pre><script>
const all = (selector) => [...document.querySelectorAll(selector)];
const click = (element) => element.dispatchEvent(new MouseEvent("click", {bubbles: true}));
const look = () => ({
  bar: all(".block > text").map((e) => e.textContent),
  stubs: all(".stub text").map((e) => e.textContent).sort(),
  chosen: all("#details .row")[0].textContent,
  overflows: all(".box text").filter((e) => e.getBoundingClientRect().right >
    e.closest(".box").querySelector(".frame").getBoundingClientRect().right).length,
});
const seen = [look()];
click(all(".step")[0]);
seen.push(look());
click(all(".stub").find((e) => e.textContent.includes("table") && !e.textContent.includes("·")));
seen.push(look());
byId("search").value = "past17";
byId("search").dispatchEvent(new Event("input"));
byId("search").dispatchEvent(new KeyboardEvent("keydown", {key: "Enter"}));
seen.push(look());
byId("seen").textContent = JSON.stringify(seen);
</script></body>"""


def test_in_a_browser(tmp_path):
    decoder(30)
    page = tmp_path / "visit.html"
    page.write_text(Path("net.om.html").read_text().replace("</body>", VISIT))
    browser = subprocess.run(
        [
            "chromium-headless-shell",
            "--no-sandbox",  # which it demands of root
            "--disable-gpu",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-breakpad",
            "--host-resolver-rules=MAP * ~NOTFOUND",
            f"--user-data-dir={tmp_path / 'profile'}",
            "--enable-logging=stderr",
            "--window-size=1400,900",
            "--dump-dom",
            page.as_uri(),
        ],
        capture_output=True,
        text=True,
        check=True,
        timeout=300,
    )
    assert "Uncaught" not in browser.stderr
    (seen,) = re.findall(r'<pre id="seen">(.*?)</pre>', browser.stdout)
    first, stepped, followed, found = json.loads(html.unescape(seen))
    assert first["bar"] == ["block 1 of 30"]
    assert first["stubs"] == ["← mask", "← past0", "← table", "→ present0", "→ table · 30 readers"]
    assert first["overflows"] == 0
    assert stepped["bar"] == ["block 30 of 30"]
    assert "← past29" in stepped["stubs"]
    assert followed["chosen"] == "table"
    assert (found["bar"], found["chosen"]) == (["block 18 of 30"], "past17")
