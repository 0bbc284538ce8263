"""The two libraries, and networks that use their operator."""

import os
import subprocess
from collections import Counter
from pathlib import Path

import onnx

from bench.errors import BenchError
from bench.export.files import REPOSITORY

DOMAIN = "com.example"
OPERATOR = "Rectify"


def build_library(source: str, folder: Path) -> Path:
    library = folder / f"lib{Path(source).stem}.so"
    command = [os.environ.get("CXX", "c++"), "-std=c++20", "-O3", "-march=native", "-shared"]
    command += ["-fPIC", f"-I{REPOSITORY}", f"-I{REPOSITORY / 'include'}"]
    command += [str(Path(__file__).with_name(source)), "-o", str(library)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise BenchError(f"cannot build {source}:\n{result.stderr}")
    return library


def replace_relus(graph: onnx.GraphProto) -> None:
    for node in graph.node:
        if node.op_type == "Relu":
            node.op_type, node.domain = OPERATOR, DOMAIN


def add_to_each_layer(graph: onnx.GraphProto) -> None:
    """Ahead of attention, on the tensor that its queries, keys and values are made from."""
    products = Counter(node.input[0] for node in graph.node if node.op_type == "MatMul")
    nodes = []
    for node in graph.node:
        nodes.append(node)
        if products[name := node.output[0]] == 3:
            node.output[0] = f"{name}/unrectified"
            nodes.append(onnx.helper.make_node(OPERATOR, [node.output[0]], [name], domain=DOMAIN))
    graph.ClearField("node")
    graph.node.extend(nodes)


EDITS = {"resnet18": replace_relus, "minilm": add_to_each_layer}


def write_with_operator(network: str, source: Path, path: Path) -> int:
    """Returns how many custom nodes it has."""
    model = onnx.shape_inference.infer_shapes(onnx.load(source), data_prop=True)
    EDITS[network](model.graph)
    model.opset_import.append(onnx.helper.make_opsetid(DOMAIN, 1))
    onnx.save(model, path)
    return sum(node.op_type == OPERATOR for node in model.graph.node)
