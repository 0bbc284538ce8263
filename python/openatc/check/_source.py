"""What the ONNX file says about which node computes which tensor, and from what."""

from collections.abc import Container, Iterable, Iterator
from typing import Any

import onnx

from openatc.check._reference import DOMAINS


def _reads(node: Any) -> Iterator[str]:
    yield from node.input
    for attribute in node.attribute:
        for graph in (attribute.g, *attribute.graphs):
            yield from (name for inner in graph.node for name in _reads(inner))
            yield from (output.name for output in graph.output)


class Source:
    """Nodes are known by their place in the graph."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.model = onnx.load(path, format="protobuf", load_external_data=False)
        self.nodes = self.model.graph.node
        self.producers = {
            name: index for index, node in enumerate(self.nodes) for name in node.output if name
        }

    def describe(self, index: int) -> str:
        node = self.nodes[index]
        name = f'"{node.name}"' if node.name else f"#{index}"
        return f"node {name} ({node.op_type})"

    def ancestors(self, names: Iterable[str], stop: Container[str] = ()) -> list[int]:
        """The nodes that compute `names` from the inputs and the tensors in `stop`, in order."""
        found: set[int] = set()
        waiting = list(names)
        while waiting:
            index = self.producers.get(waiting.pop())
            if index is not None and index not in found:
                found.add(index)
                waiting += (name for name in _reads(self.nodes[index]) if name not in stop)
        return sorted(found)

    def tensors_before_custom_nodes(self) -> list[str]:
        """Those that ONNX Runtime can compute with no library."""
        known = DOMAINS | {function.domain for function in self.model.functions}
        after: set[str] = set()
        for node in self.nodes:
            if node.domain not in known or not after.isdisjoint(_reads(node)):
                after.update(filter(None, node.output))
        return [name for name in self.producers if name not in after]

    def table_rows(self, name: str) -> int | None:
        """The rows of the smallest embedding table that this input is an index into."""
        tables = {tensor.name: tensor.dims for tensor in self.model.graph.initializer}
        indices, rows = {name}, []
        for node in self.nodes:
            if node.op_type in ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"):
                if node.input[0] in indices:
                    indices.add(node.output[0])
            elif node.op_type == "Gather" and node.input[1] in indices and node.input[0] in tables:
                axis = next((a.i for a in node.attribute if a.name == "axis"), 0)
                rows.append(tables[node.input[0]][axis])
        return min(rows, default=None)

    def part(self, outputs: list[str], extra_nodes: Iterable[Any] = ()) -> Any:
        """A model with only what `outputs` need, and `extra_nodes`, whose results replace them."""
        whole = self.model
        part = onnx.ModelProto(ir_version=whole.ir_version)
        part.opset_import.extend(whole.opset_import)
        if not any(opset.domain in ("", "ai.onnx") for opset in whole.opset_import):
            part.opset_import.add(version=13)
        part.functions.extend(whole.functions)
        graph = part.graph
        graph.name = "part"
        graph.node.extend(self.nodes[index] for index in self.ancestors(outputs))
        needed = {name for node in graph.node for name in _reads(node)}
        graph.initializer.extend(t for t in whole.graph.initializer if t.name in needed)
        graph.sparse_initializer.extend(whole.graph.sparse_initializer)
        unused = {tensor.name for tensor in whole.graph.initializer} - needed
        graph.input.extend(port for port in whole.graph.input if port.name not in unused)
        extra = list(extra_nodes)
        graph.node.extend(extra)
        names = [node.output[0] for node in extra] or outputs
        graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
        return part
