"""Times a network with and without the operator, in OpenATC and in ONNX Runtime."""

import re
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from bench import scenarios
from bench.engines import OURS, REFERENCE
from bench.errors import BenchError
from bench.job import Job
from bench.networks import Network
from bench.plugins.files import OPERATOR, build_library, write_with_operator
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup, turn_order
from bench.tensors import require_agreement
from bench.worker import Hosted, Worker

SOURCES = {OURS: "for_openatc.cc", REFERENCE: "for_onnxruntime.cc"}
HEADER = ["Network", "Custom nodes", "Threads", "OpenATC", "with the plugin"]
HEADER += ["ONNX Runtime", "with the library"]
LEGEND = (
    "Times are milliseconds a run. In brackets is the time over that of the plain network in the "
    "same engine. The operator is Relu, written once and built with `-O3 -march=native`. It takes "
    "the place of each Relu of ResNet-18, whose shapes are fixed, and is added to each layer of "
    "MiniLM-L6, whose dims are free. With it, OpenATC's graphs have the plain ones' Transposes and "
    "fused attention, and no unknown dim."
)


def graph_of(job: Job) -> str:
    command = ["omtool", "info", "--graph", str(job.scratch / "model.om")]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def require_like_graphs(plain: str, custom: str, nodes: int) -> None:
    for what, pattern, added in (
        ("custom nodes", rf"ge::{OPERATOR}\(", nodes),
        ("Transposes", r"= Transpose\(", 0),
        ("fused attention nodes", r"= \w*Attention\(", 0),
    ):
        found, wanted = len(re.findall(pattern, custom)), len(re.findall(pattern, plain)) + added
        if found != wanted:
            raise BenchError(f"the graph with the plugin has {found} {what}, instead of {wanted}")
    if unknown := re.search(r" : .*\[[^]]*(\?|(?<=\[)\*).*", custom):
        raise BenchError(f"the graph with the plugin has an unknown dim{unknown[0]}")


def time_network(
    network: Network, libraries: dict[str, Path], thread_counts: Sequence[int], rounds: int
) -> list[list[str]]:
    rows = []
    with ExitStack() as stack:
        plain, custom = (
            stack.enter_context(network.job(fixed_shapes=network.convolutional)) for _ in range(2)
        )
        custom = replace(custom, model=custom.scratch / "custom.onnx")
        nodes = write_with_operator(network.folder, plain.model, custom.model)
        pairs = [
            [
                stack.enter_context(Worker(engine, job))
                for job in (plain, replace(custom, library=library))
            ]
            for engine, library in libraries.items()
        ]
        workers = [worker for pair in pairs for worker in pair]
        for worker in workers:
            worker.call(Hosted.convert)
        require_like_graphs(graph_of(plain), graph_of(custom), nodes)
        for threads in thread_counts:
            times: dict[Worker, list[float]] = {worker: [] for worker in workers}
            for worker in workers:
                worker.call(Hosted.load, threads)
            require_agreement(*(pair[1].call(Hosted.answers, scenarios.once) for pair in pairs))
            for round_index in range(rounds):
                for worker in turn_order(workers, round_index):
                    times[worker].append(worker.call(Hosted.time_runs))
            row = [network.title, str(nodes), str(threads)]
            for pair in pairs:
                before, after = (times[worker] for worker in pair)
                row.append(milliseconds(statistics.median(before)))
                row.append(
                    f"{milliseconds(statistics.median(after))} ({speedup(before, after):.2f}x)"
                )
            rows.append(row)
    return rows


def plugins_report(networks: Sequence[Network], threads: Sequence[int], rounds: int) -> Report:
    with tempfile.TemporaryDirectory(prefix="openatc-bench-") as folder:
        libraries = {engine: build_library(file, Path(folder)) for engine, file in SOURCES.items()}
        rows = [row for each in networks for row in time_network(each, libraries, threads, rounds)]
    return Report(markdown_table(HEADER, rows), LEGEND)
