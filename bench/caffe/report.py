"""`caffe`: a Caffe network against its ONNX twin, both compiled by OpenATC."""

import statistics
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from bench import scenarios
from bench.engines import OURS
from bench.job import Job
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup, turn_order
from bench.tensors import require_agreement
from bench.worker import Hosted, Worker

LEGEND = (
    "Times are milliseconds a run of one image, with random weights. The ratio is the median of "
    "paired rounds."
)


def time_twins(folder: Path, side: int, threads: int, rounds: int) -> list[str]:
    image = np.random.default_rng(0).standard_normal((1, 3, side, side), np.float32)
    times: dict[Worker, list[float]] = {}
    with ExitStack() as stack:
        for name in ("net.onnx", "net.prototxt"):
            scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            job = Job(folder / name, {"data": image}, scratch, fixed_shapes=True)
            worker = stack.enter_context(Worker(OURS, job))
            worker.call(Hosted.convert)
            worker.call(Hosted.load, threads)
            times[worker] = []
        require_agreement(*(worker.call(Hosted.answers, scenarios.once) for worker in times))
        for round_index in range(rounds):
            for worker in turn_order(list(times), round_index):
                times[worker].append(worker.call(Hosted.time_runs))
    medians = [milliseconds(statistics.median(seconds)) for seconds in times.values()]
    return [*medians, f"{speedup(*times.values()):.2f}x"]


def caffe_report(thread_counts: Sequence[int], rounds: int) -> Report:
    # Not at the top, where every engine's worker would load onnx too.
    from bench.caffe.twins import ARCHITECTURES, Twins

    rows = []
    for title, (build, side) in ARCHITECTURES.items():
        with tempfile.TemporaryDirectory() as folder:
            twins = Twins(side)
            twins.save(build(twins), Path(folder))
            for threads in thread_counts:
                rows.append([title, str(threads), *time_twins(Path(folder), side, threads, rounds)])
    header = ["Network", "Threads", "ONNX", "Caffe", "Caffe over ONNX"]
    return Report(markdown_table(header, rows), LEGEND)
