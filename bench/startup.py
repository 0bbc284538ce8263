"""`startup`: the time to compile, to load, and to get a first result, each in a new process."""

import os
import statistics
from collections import defaultdict
from collections.abc import Sequence

from bench import scenarios
from bench.engines import ENGINES
from bench.networks import Network
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import turn_order
from bench.tensors import require_agreement
from bench.worker import Hosted, Worker, answers_of

CONVERSION_ROUNDS = 3
LEGEND = (
    "Times are medians in milliseconds, each in a new process with the library already imported "
    "and the files in the page cache. OpenATC's load verifies every checksum. An engine with no "
    "offline step reads and compiles the ONNX file as it loads."
)


def time_startup(
    network: Network, engines: Sequence[str], threads: int, rounds: int, *, fixed_shapes: bool
) -> list[list[str]]:
    """A table row for each engine."""
    engines = [engine for engine in engines if network.suits(engine)]
    conversions, starts = defaultdict(list), defaultdict(list)
    with network.job(fixed_shapes=fixed_shapes) as job:
        expected = answers_of(network.judge, job, scenarios.once, threads)
        for round_index in range(min(rounds, CONVERSION_ROUNDS)):
            for engine in turn_order([e for e in engines if ENGINES[e].converts], round_index):
                with Worker(engine, job) as worker:
                    conversions[engine].append(worker.call(Hosted.convert))
        os.sync()  # Writing the converted files back would compete with the loads.
        for round_index in range(rounds):
            for engine in turn_order(engines, round_index):
                with Worker(engine, job) as worker:
                    starts[engine].append(worker.call(Hosted.start, threads))
                    require_agreement(worker.call(Hosted.answers, scenarios.once), expected)

    def cell(times: Sequence[float]) -> str:
        return milliseconds(statistics.median(times)) if times else ""

    return [
        [
            network.title,
            str(threads),
            ENGINES[engine].title,
            cell(conversions[engine]),
            *map(cell, zip(*starts[engine], strict=True)),
        ]
        for engine in engines
    ]


def startup_report(rows: Sequence[Sequence[str]]) -> Report:
    header = ["Network", "Threads", "Engine", "Offline step", "Load", "Load and first result"]
    return Report(markdown_table(header, rows), LEGEND)
