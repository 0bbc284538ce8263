"""Times each layer as a model of its own, so every engine pays for its own changes of layout."""

import statistics
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from re import Pattern

import numpy as np

from bench import scenarios
from bench.engines import ENGINES, OURS, REFERENCE
from bench.errors import BenchError
from bench.job import Job
from bench.layers.convolutions import convolutions
from bench.layers.layer import Layer, Sketch
from bench.layers.others import others
from bench.report import Report, markdown_table
from bench.rounds import turn_order
from bench.speed import GENERAL_PEERS, Case, agreeing_with, ratio_text, table_row
from bench.worker import Hosted, Worker

# Far shorter than a network's round, since a layer's data is soon in the cache.
ROUND_SECONDS = 0.004
WORST_LISTED = 10
LEAST_WANTED = 0.9


def time_layer(
    layer: Layer, workers: Mapping[str, Worker], job: Job, thread_counts: Sequence[int], rounds: int
) -> Iterator[Case]:
    for worker in workers.values():
        worker.call(Hosted.take, job)
    workers[OURS].call(Hosted.convert)
    for threads in thread_counts:
        case = Case(layer.title, threads)
        workers[REFERENCE].call(Hosted.load, threads)
        judge = agreeing_with(workers[REFERENCE].call(Hosted.answers, scenarios.once))
        for engine, worker in workers.items():
            with case.attempt(engine):
                if engine != REFERENCE:
                    worker.call(Hosted.load, threads)
                    judge(engine, worker)
                case.seconds[engine] = []
        for index in range(rounds):
            for engine in turn_order(list(case.seconds), index):
                case.seconds[engine].append(workers[engine].call(Hosted.time_runs, ROUND_SECONDS))
        print(" | ".join(table_row(case, list(workers))), file=sys.stderr)
        yield case


def time_layers(
    layers: Sequence[Layer], engines: Sequence[str], thread_counts: Sequence[int], rounds: int
) -> dict[str, list[Case]]:
    """By kind of layer."""
    cases: dict[str, list[Case]] = defaultdict(list)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="openatc-bench-")))
        model = scratch / "layer.onnx"
        idle = Job(model, {}, scratch, fixed_shapes=False)
        workers = {engine: stack.enter_context(Worker(engine, idle)) for engine in engines}
        for layer in layers:
            sketch = Sketch()
            layer.draw(sketch)
            sketch.save(model)
            job = Job(model, sketch.inputs, scratch, fixed_shapes=False)
            cases[layer.kind] += time_layer(layer, workers, job, thread_counts, rounds)
    return cases


def lead(case: Case) -> float:
    return case.speedup_over(GENERAL_PEERS) or np.nan


def summary_row(kind: str, cases: Sequence[Case]) -> list[str]:
    ratios = [lead(case) for case in cases]
    return [
        kind,
        str(len(cases)),
        ratio_text(statistics.geometric_mean(ratios)),
        ratio_text(min(ratios)),
        str(sum(ratio < LEAST_WANTED for ratio in ratios)),
    ]


def layers_report(
    pattern: Pattern[str], engines: Sequence[str], thread_counts: Sequence[int], rounds: int
) -> tuple[Report, bool]:
    """The report, and whether all our answers were right."""
    layers = [layer for layer in (*convolutions(), *others()) if pattern.search(layer.title)]
    if not layers:
        raise BenchError(f"no layer's name matches {pattern.pattern!r}; try --layers=depthwise")
    if not {OURS, REFERENCE} <= set(engines):
        raise BenchError(f"the sweep needs {OURS} and {REFERENCE}; add them to --engines")
    kinds = time_layers(layers, engines, thread_counts, rounds)
    every = [case for cases in kinds.values() for case in cases]
    summary = markdown_table(
        ["Kind", "Cases", "Geometric mean", "Worst", f"Under {LEAST_WANTED}x"],
        [summary_row(*kind) for kind in (kinds | {"all": every}).items()],
    )
    worst = markdown_table(
        ["Worst cases", "Threads", *(ENGINES[engine].title for engine in engines), "Speed-up"],
        [table_row(case, engines) for case in sorted(every, key=lead)[:WORST_LISTED]],
    )
    legend = (
        f"A case is one of {len(layers)} layers at one thread count, and its ratio is against the "
        "faster peer. Times are milliseconds. A convolution's name gives its input and output "
        "channels, image, kernel, stride, dilation, groups and batch."
    )
    return Report(f"{summary}\n\n{worst}", legend), all(OURS not in case.failed for case in every)
