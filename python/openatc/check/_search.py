"""Finds the first node that diverges, holding only a window of the reference's tensors at once.

`omtool diff` watches the very model that was checked, so it sees the faults of fusions too. To
tell fused nodes apart, and for operators that only Python has, tensors are made outputs instead.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import onnx

import openatc
from openatc import dump
from openatc.check._agreement import Tolerance
from openatc.check._reference import Reference
from openatc.check._source import Source

_WIDTHS = {"tensor(double)": 8, "tensor(int64)": 8, "tensor(uint64)": 8, "tensor(string)": 64}
Findings = dict[str, str]  # each compared tensor's mismatch, which is empty if it agrees


@dataclass
class Search:
    source: Source
    reference: Reference
    inputs: dict[str, Any]
    tolerance: Tolerance
    compiled: str
    flags: dict[str, str]
    folder: Path
    budget: float  # bytes
    agreeing: set[str] = field(default_factory=set)
    _sizes: dict[str, int] = field(default_factory=dict)

    def explain(self, outputs: list[str], tensors: list[str]) -> list[str]:
        """Lines about the first of `tensors` that diverges and leads to `outputs`, if any does."""
        nodes = self.source.nodes
        leading = {name for i in self.source.ancestors(outputs) for name in nodes[i].output}
        self._measure([name for name in tensors if name in leading])
        first = self._first(list(self._sizes), traced=True)
        if first is None:
            return []
        suspects = self.source.ancestors([first[0]], self.agreeing)
        names = [name for i in suspects for name in nodes[i].output if name in self._sizes]
        exact = self._first(names, traced=False) if len(suspects) > 1 else first
        name, mismatch = exact or first
        node = self.source.describe(self.source.producers[name])
        lines = [f"the first to diverge is {node}", f'  its result "{name}": {mismatch}']
        if exact is None:
            others = ", ".join(map(self.source.describe, suspects[-9:-1]))
            lines.append(f"  it agrees when it is compiled apart from {others}")
        return lines

    def _measure(self, names: list[str]) -> None:
        if not names:
            return
        ports = self.reference.open_part(self.source.part(names)).get_outputs()
        readable = [p for p in ports if p.type[:6] == "tensor" and dump.READABLE.fullmatch(p.type)]
        if not readable:
            return
        sizes = [onnx.helper.make_node("Size", [p.name], [f"{p.name}/openatc"]) for p in readable]
        session = self.reference.open_part(self.source.part([p.name for p in readable], sizes))
        for port, count in zip(readable, session.run(None, self.inputs), strict=True):
            self._sizes[port.name] = int(count) * _WIDTHS.get(port.type, 4)

    def _windows(self, names: list[str]) -> Iterator[list[str]]:
        window: list[str] = []
        size = 0
        for name in names:
            if window and size + self._sizes[name] > self.budget:
                yield window
                window, size = [], 0
            window.append(name)
            size += self._sizes[name]
        if window:
            yield window

    def _first(self, names: list[str], traced: bool) -> tuple[str, str] | None:
        for window in self._windows(names):
            findings = self._trace(window) if traced else None
            if findings is None:
                traced = False
                findings = self._expose(window)
            for name in filter(findings.__contains__, window):
                if findings[name]:
                    return name, findings[name]
                self.agreeing.add(name)
        return None

    def _trace(self, window: list[str]) -> Findings | None:
        """None if omtool cannot run the model."""
        loaded = openatc.plugin_manager.loaded_libraries()
        if openatc.loaded_operator_files() or not all(map(os.path.isdir, loaded)):
            return None
        saved = self.folder / "reference"
        dump.save_run(self.reference.open_part(self.source.part(window)), self.inputs, saved, [])
        omtool = f"{openatc.sysconfig.get_prefix()}/bin/omtool"
        command = [omtool, "diff", self.compiled, str(saved), "--json"]
        command.append(f"--atol={self.tolerance.atol}")
        if self.tolerance.rtol is not None:
            command.append(f"--rtol={self.tolerance.rtol}")
        packages = [*reversed(loaded), os.environ.get("ASCEND_CUSTOM_OPP_PATH", "")]
        variables = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": ":".join(filter(None, packages))}
        report = subprocess.run(command, env=variables, capture_output=True).stdout
        try:
            return {item["name"]: item["mismatch"] for item in json.loads(report)}
        except ValueError:
            return None

    def _expose(self, window: list[str]) -> Findings:
        expected = self.reference.open_part(self.source.part(window)).run(window, self.inputs)
        path = openatc.compile(
            self.source.path, self.folder / "part.om", **self.flags, out_nodes=window
        )
        model = openatc.Model(path)
        found = model.run({port.name: self.inputs[port.name] for port in model.inputs})
        pairs = zip(window, found, expected, strict=True)
        return {name: self.tolerance.compare(a, b).mismatch for name, a, b in pairs}
