"""`scale`: how the cost of a model grows with its number of nodes."""

import multiprocessing
import subprocess
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx

from bench.large_graphs import GRAPHS, SHAPE
from bench.report import Report, markdown_table, milliseconds
from scripts.sources import BUILD

SMALL, LARGE = 10_000, 100_000
ROUNDS = 2
ALLOWED_COMPILE_RATIO = 15
STAGES = ["Compile", "Load", "First run", "Free", "`omtool info`"]


@contextmanager
def timed(seconds: list[float]) -> Iterator[None]:
    start = time.perf_counter()
    yield
    seconds.append(time.perf_counter() - start)


def time_stages(source: Path) -> list[float]:
    openatc = import_module("openatc")
    seconds: list[float] = []
    path = source.with_suffix(".om")
    with timed(seconds):
        command = [f"--model={source}", "--framework=5", f"--output={path}"]
        subprocess.run([BUILD / "bin" / "atc", *command], check=True, capture_output=True)
    with timed(seconds):
        model = openatc.Model(path, threads=1)
    with timed(seconds):
        model.run({"x": np.ones(SHAPE, np.float32)})
    with timed(seconds):
        del model
    with timed(seconds):
        subprocess.run([BUILD / "bin" / "omtool", "info", path], check=True, capture_output=True)
    return seconds


def best_times(model: onnx.ModelProto) -> list[float]:
    """Each round has a new process, so that none inherits a grown heap."""
    context = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
    ):
        source = Path(folder) / "model.onnx"
        onnx.save(model, source)
        rounds = list(pool.map(time_stages, [source] * ROUNDS))
    return [min(stage) for stage in zip(*rounds, strict=True)]


def scale_report() -> tuple[Report, bool]:
    """The report, and whether compiling keeps to the allowed ratio."""
    rows, is_linear = [], True
    for title, make in GRAPHS.items():
        small, large = best_times(make(SMALL)), best_times(make(LARGE))
        cells = (f"{milliseconds(b)} ({b / a:.1f}x)" for a, b in zip(small, large, strict=True))
        rows.append([title, *cells])
        is_linear &= large[0] <= ALLOWED_COMPILE_RATIO * small[0]
    legend = (
        f"Times are milliseconds for {LARGE:,} nodes of mixed operators, and in brackets the "
        f"multiple of the time for {SMALL:,}. Each is the best of {ROUNDS} rounds."
    )
    return Report(markdown_table(["Graph", *STAGES], rows), legend), is_linear
