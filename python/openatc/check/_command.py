"""The steps of a check, and what it prints."""

import argparse
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

import openatc
from openatc import dump
from openatc._errors import raise_invalid
from openatc.check._agreement import Agreement, Tolerance
from openatc.check._inputs import make_up
from openatc.check._reference import Reference
from openatc.check._search import Search
from openatc.check._source import Source

AGREES, DIFFERS, UNKNOWN = range(3)


def _read(files: Sequence[str], ports: Sequence[openatc.Port], role: str) -> dict[str, Any]:
    types = {port.name: "seq(" if port.kind == "sequence" else "" for port in ports}
    values, _ = dump.read_values(files, types, role)
    if unknown := values.keys() - types.keys():
        raise_invalid(f'"{min(unknown)}"', f"it is no {role}", f"give only {', '.join(types)}")
    return {name: dump.in_native_order(value) for name, value in values.items()}


def _milliseconds(run: Callable[[], object], seconds: float) -> float:
    """The median of at least three runs. The first run, which plans memory, has been made."""
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def _lacks_numbers(value: Any) -> bool:
    is_float = isinstance(value, np.ndarray) and value.dtype.kind == "f"
    return is_float and bool(np.isnan(value).any())


def _summary(one: Agreement) -> str:
    if one.mismatch or not one.finite:
        return one.mismatch or "nothing to compare"
    text = f"agrees, within {one.error:.2g} of its largest value"
    if not one.error:
        text = "is equal"
    if not one.nonzero:
        text = "agrees, and is all zeros"
    if one.finite < one.elements:
        text += f"; {one.elements - one.finite} of {one.elements} are NaN or infinite in both"
    return text


def _reason_to_doubt(agreements: dict[str, Agreement]) -> str:
    for name, one in agreements.items():
        if one.elements and not one.finite:
            return f'output "{name}" has only NaN and infinity'
    everything = agreements.values()
    # Such as a detector that found nothing: no boxes, and a count of 0.
    if not any(one.nonzero for one in everything) and not all(one.elements for one in everything):
        return "the outputs are empty"
    return ""


class Check:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder = options, folder
        for library in options.library:
            openatc.plugin_manager.load_library(library)
        self.compiled = openatc.compile(options.model, folder / "model.om", **options.flags)
        self.model = openatc.Model(self.compiled, options.threads)
        self.source = Source(options.model)
        self.tolerance = Tolerance(options.rtol, options.atol)
        self.names = [port.name for port in self.model.outputs]
        self.their_time: float | None = None
        self.is_made_up = bool(self.model.inputs) and not options.inputs
        if self.is_made_up and options.expected:
            raise_invalid("--expected", "no inputs were given", "put their files before this flag")
        if self.is_made_up:
            self.inputs = make_up(self.model.inputs, dict(options.dim), self.source)
        else:
            self.inputs = _read(options.inputs, self.model.inputs, "input")

    def _reference(self) -> Reference:
        return Reference(self.options.model, self.options.library, self.model.threads)

    def expect(self) -> tuple[str, dict[str, Any]]:
        """Who judges, and the outputs by name."""
        if self.options.expected:
            return "the expected outputs", _read(
                self.options.expected, self.model.outputs, "output"
            )
        reference = self._reference()
        fix = (
            "if it lacks an operator, give the inputs and then the outputs: x.npy --expected y.npy"
        )
        try:
            session = reference.open()
            fix = "give inputs that suit the model, as files, or their sizes with --dim NAME=SIZE"
            values = session.run(self.names, self.inputs)
            if self.is_made_up and any(map(_lacks_numbers, values)):
                self.inputs = make_up(self.model.inputs, dict(self.options.dim), self.source, True)
                values = session.run(self.names, self.inputs)
        except Exception as error:  # ONNX Runtime's have no base class of their own
            self.print_inputs()
            raise_invalid(self.options.model, f"{reference.name} fails: {error}", fix)
        self.their_time = _milliseconds(
            lambda: session.run(self.names, self.inputs), self.options.seconds
        )
        return reference.name, dict(zip(self.names, values, strict=True))

    def print_inputs(self) -> None:
        for name, value in self.inputs.items():
            form = "a sequence" if isinstance(value, list) else f"{value.dtype}{list(value.shape)}"
            print(f'input "{name}": {form}{", made up" if self.is_made_up else ""}')

    def print_times(self, judge: str) -> None:
        ours = _milliseconds(lambda: self.model.run(self.inputs), self.options.seconds)
        line = f"time, with --threads={self.model.threads}: OpenATC {ours:.4g} ms"
        if (theirs := self.their_time) is not None:
            ratio = max(theirs / ours, ours / theirs)
            line += f", {judge} {theirs:.4g} ms: {ratio:.2f}x "
            line += "faster" if ours <= theirs else "slower"
        print(line)

    def locate(self, wrong: dict[str, Agreement]) -> list[str]:
        source, options = self.source, self.options
        tolerance = self.tolerance
        # omtool measures against a tensor's largest value, so a fault may need a closer look.
        error = max(one.error for one in wrong.values())
        if 0 < error < 2 * tolerance.share(np.dtype(np.float32)):
            tolerance = Tolerance(max(error / 2, 1e-5), tolerance.atol)
        tensors = source.tensors_before_custom_nodes() if options.expected else [*source.producers]
        search = Search(
            source,
            self._reference(),
            self.inputs,
            tolerance,
            self.compiled,
            options.flags,
            self.folder,
            options.trace_mb * 2**20,
        )
        if lines := search.explain(list(wrong), tensors):
            return lines
        suspects = source.ancestors(wrong, search.agreeing)
        agreeing = f"{len(search.agreeing)} tensors agree with ONNX Runtime's unoptimised run"
        if not suspects or wrong.keys() <= search.agreeing:
            return [f"no node diverges: {agreeing}"]
        known = set(tensors)
        unjudged = [i for i in suspects if known.isdisjoint(source.nodes[i].output)] or suspects
        return [f"the first that may diverge is {source.describe(unjudged[0])}", f"  {agreeing}"]


def run(options: argparse.Namespace, folder: Path) -> int:
    check = Check(options, folder)
    judge, expected = check.expect()
    check.print_inputs()
    try:
        found = check.model.run(check.inputs)
    except openatc.Error as error:
        if options.expected:
            raise
        print(f"{error}\nFAILS, where {judge} runs")
        return DIFFERS
    agreements = {
        name: check.tolerance.compare(value, expected[name])
        for name, value in zip(check.names, found, strict=True)
    }
    del found, expected
    for name, one in agreements.items():
        print(f'output "{name}": {_summary(one)}', flush=True)
    if wrong := {name: one for name, one in agreements.items() if one.mismatch}:
        try:
            print(*check.locate(wrong), sep="\n")
        except Exception as error:  # The verdict stands.
            print(f"the first node could not be found: {error}")
        needed = max(one.rtol for one in wrong.values())
        if all(0 < one.rtol < 0.5 for one in wrong.values()):
            print(
                f"if this is rounding, as in a quantised model, --rtol={needed * 1.1:.2g} allows it"
            )
        print(f"DIFFERS from {judge}")
        return DIFFERS
    if doubt := _reason_to_doubt(agreements):
        print(f"CANNOT TELL: {doubt}; give inputs for which the model has results")
        return UNKNOWN
    check.print_times(judge)
    print(f"AGREES with {judge}")
    return AGREES
