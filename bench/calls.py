"""`calls`: what a call from Python costs, on models that have next to nothing to compute."""

import statistics
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import scenarios
from bench.engines import ENGINES, OURS
from bench.job import Job
from bench.report import Report, markdown_table
from bench.rounds import speedup, turn_order
from bench.tensors import Tensors, require_agreement
from bench.worker import Hosted, Worker

LEGEND = (
    "Times are microseconds a call, from a dict of NumPy arrays to a list of them. Each output is "
    "the negation of an input of 16 floats. In brackets is the peer's time over OpenATC's."
)


def cases() -> Iterator[tuple[str, Tensors]]:
    values = np.arange(32, dtype=np.float32)
    yield "1 input, 1 output", {"x0": values[:16]}
    yield "8 inputs, 8 outputs", {f"x{i}": values[i : i + 16] for i in range(8)}
    yield "1 strided input, 1 output", {"x0": values[::2]}


def write_negation(inputs: Tensors, path: Path) -> None:
    import onnx  # Not at the top, where every engine's worker would load it too.

    def ports(prefix: str) -> str:
        return ", ".join(f"float[16] {prefix}{name}" for name in inputs)

    nodes = " ".join(f"minus_{name} = Neg({name})" for name in inputs)
    header = '<ir_version: 8, opset_import: ["": 17]>'
    text = f"{header} g ({ports('')}) => ({ports('minus_')}) {{ {nodes} }}"
    onnx.save(onnx.parser.parse_model(text), path)


def time_calls(hosted: Hosted, stride: int) -> float:
    """Pickling makes an array contiguous, so the worker has to lay it out."""
    inputs = hosted.job.inputs
    inputs.update({name: np.repeat(x, stride)[::stride] for name, x in inputs.items()})
    return hosted.time_runs()


def time_case(job: Job, engines: Sequence[str], threads: int, rounds: int) -> list[str]:
    seconds = defaultdict(list)
    stride = max(x.strides[0] // x.itemsize for x in job.inputs.values())
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, job)) for engine in engines}
        for worker in workers.values():
            worker.call(Hosted.convert)
            worker.call(Hosted.load, threads)
        for round_index in range(rounds):
            for engine in turn_order(engines, round_index):
                seconds[engine].append(workers[engine].call(time_calls, stride))
        for worker in workers.values():
            answers = worker.call(Hosted.answers, scenarios.once)
            require_agreement(answers, [-x for x in job.inputs.values()])

    def cell(engine: str) -> str:
        time = f"{statistics.median(seconds[engine]) * 1e6:.1f}"
        if engine == OURS or OURS not in engines:
            return time
        return f"{time} ({speedup(seconds[OURS], seconds[engine]):.2f}x)"

    return [cell(engine) for engine in engines]


def calls_report(engines: Sequence[str], threads: int, rounds: int) -> Report:
    rows = []
    for title, inputs in cases():
        with tempfile.TemporaryDirectory() as folder:
            job = Job(Path(folder, "model.onnx"), inputs, Path(folder), fixed_shapes=True)
            write_negation(inputs, job.model)
            rows.append([title, *time_case(job, engines, threads, rounds)])
    header = ["Call", *(ENGINES[engine].title for engine in engines)]
    return Report(markdown_table(header, rows), LEGEND)
