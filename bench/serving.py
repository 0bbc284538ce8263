"""`serve`: throughput and tail latency of one loaded model under concurrent callers."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np

from bench.engines import ENGINES, OURS, REFERENCE
from bench.networks import Network
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup, turn_order
from bench.tensors import Array, Run, Tensors, require_agreement, token_batch
from bench.worker import Hosted, Worker, answers_of

CALLERS = (2, 8)
LENGTHS = range(8, 129, 4)
REQUESTS = 200
LEGEND = (
    f"Each round, the callers share {REQUESTS} requests of {LENGTHS[0]} to {LENGTHS[-1]} tokens, "
    f"in {len(LENGTHS)} lengths. In brackets is OpenATC's advantage, over paired rounds."
)


def requests() -> list[Tensors]:
    lengths = np.random.default_rng(0).choice(LENGTHS, REQUESTS)
    return [token_batch([int(length)]) for length in lengths]


def concurrent_answers(run: Run, sample: Tensors) -> list[Array]:
    with ThreadPoolExecutor(max(CALLERS)) as callers:
        return [output for outputs in callers.map(run, requests()[:40]) for output in outputs]


def serve_round(hosted: Hosted, callers: int) -> tuple[float, float]:
    """The seconds for all requests, and the 99th percentile of the seconds for one."""
    feeds = requests()

    def latency(feed: Tensors) -> float:
        start = time.perf_counter()
        hosted.run(feed)
        return time.perf_counter() - start

    with ThreadPoolExecutor(callers) as pool:
        start = time.perf_counter()
        latencies = list(pool.map(latency, feeds))
        return time.perf_counter() - start, float(np.percentile(latencies, 99))


def serving_report(network: Network, engines: Sequence[str], threads: int, rounds: int) -> Report:
    totals, tails = defaultdict(list), defaultdict(list)
    with network.job(fixed_shapes=False) as job, ExitStack() as stack:
        expected = answers_of(REFERENCE, job, concurrent_answers, threads)
        workers = {engine: stack.enter_context(Worker(engine, job)) for engine in engines}
        for worker in workers.values():
            worker.call(Hosted.convert)
            worker.call(Hosted.load, threads)
            require_agreement(worker.call(Hosted.answers, concurrent_answers), expected)
        for callers in CALLERS:
            for round_index in range(rounds):
                for engine in turn_order(engines, round_index):
                    total, tail = workers[engine].call(serve_round, callers)
                    totals[callers, engine].append(total)
                    tails[callers, engine].append(tail)

    def advantage(times: dict[tuple[int, str], list[float]], callers: int, engine: str) -> str:
        if engine == OURS or OURS not in engines:
            return ""
        return f" ({speedup(times[callers, OURS], times[callers, engine]):.2f}x)"

    rows = [
        [
            str(callers),
            ENGINES[engine].title,
            f"{REQUESTS / statistics.median(totals[callers, engine]):.0f}"
            + advantage(totals, callers, engine),
            milliseconds(statistics.median(tails[callers, engine]))
            + advantage(tails, callers, engine),
        ]
        for callers, engine in totals
    ]
    header = ["Callers", "Engine", "Requests a second", "99th percentile, ms"]
    return Report(markdown_table(header, rows), f"{network.title}, {threads} threads. {LEGEND}")
