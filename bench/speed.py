"""`speed`: the time of one run, for each engine in alternating rounds."""

import statistics
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from bench import scenarios
from bench.engines import ENGINES, OPENVINO, OURS, REFERENCE
from bench.errors import BenchError
from bench.job import Job
from bench.networks import Network
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup_over_fastest, turn_order
from bench.tensors import Array, require_agreement
from bench.worker import Hosted, Worker, answers_of

# The peers that run every network, and so the ones that the mean is taken against.
GENERAL_PEERS = (REFERENCE, OPENVINO)
# Raises if the answers of this engine, in this worker, are wrong.
Judge = Callable[[str, Worker], None]


@dataclass
class Case:
    """One network at one thread count."""

    title: str
    threads: int
    seconds: dict[str, list[float]] = field(default_factory=dict)  # By engine, then by round.
    failed: set[str] = field(default_factory=set)

    def speedup_over(self, peers: Sequence[str]) -> float | None:
        if OURS not in self.seconds:
            return None
        theirs = [self.seconds[peer] for peer in peers if peer in self.seconds and peer != OURS]
        return speedup_over_fastest(self.seconds[OURS], theirs)

    @contextmanager
    def attempt(self, engine: str) -> Iterator[None]:
        """A failure takes the engine out of this case, and no more than that."""
        try:
            yield
        except BenchError as error:
            print(f"{self.title}: {ENGINES[engine].title} failed: {error}", file=sys.stderr)
            self.failed.add(engine)
            self.seconds.pop(engine, None)


def agreeing_with(expected: list[Array]) -> Judge:
    def judge(_: str, worker: Worker) -> None:
        require_agreement(worker.call(Hosted.answers, scenarios.once), expected)

    return judge


def time_case(case: Case, jobs: Mapping[str, Job], judge: Judge, rounds: int) -> None:
    """`jobs` are by engine."""
    with ExitStack() as stack:
        workers = {engine: stack.enter_context(Worker(engine, job)) for engine, job in jobs.items()}
        for engine, worker in workers.items():
            with case.attempt(engine):
                worker.call(Hosted.load, case.threads)
                judge(engine, worker)
                case.seconds[engine] = []
        for round_index in range(rounds):
            for engine in turn_order(list(case.seconds), round_index):
                with case.attempt(engine):
                    case.seconds[engine].append(workers[engine].call(Hosted.time_runs))
        # Again at the end: a run that spoils the engine's state is only wrong from the second on.
        for engine in list(case.seconds):
            with case.attempt(engine):
                judge(engine, workers[engine])


def time_network(
    network: Network,
    engines: Sequence[str],
    thread_counts: Sequence[int],
    rounds: int,
    *,
    fixed_shapes: bool,
) -> list[Case]:
    with network.job(fixed_shapes=fixed_shapes) as job:
        expected = answers_of(network.judge, job, scenarios.once, threads=1)
        conversion = Case(network.title, threads=0)
        suited = [engine for engine in engines if network.suits(engine)]
        for engine in (engine for engine in suited if ENGINES[engine].converts):
            with conversion.attempt(engine), Worker(engine, job) as worker:
                worker.call(Hosted.convert)
        usable = [engine for engine in suited if engine not in conversion.failed]
        cases = [Case(network.title, n, failed=set(conversion.failed)) for n in thread_counts]
        for case in cases:
            time_case(case, dict.fromkeys(usable, job), agreeing_with(expected), rounds)
            print(" | ".join(table_row(case, engines)), file=sys.stderr)
        return cases


def ratio_text(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.2f}x"


def table_row(case: Case, engines: Sequence[str]) -> list[str]:
    def cell(engine: str) -> str:
        if engine not in case.seconds:
            return "failed" if engine in case.failed else ""
        time = milliseconds(statistics.median(case.seconds[engine]))
        ratio = ratio_text(case.speedup_over([engine]))
        return f"{time} ({ratio})" if ratio else time

    best = ratio_text(case.speedup_over(GENERAL_PEERS))
    return [case.title, str(case.threads), *map(cell, engines), best]


def speed_report(cases: Sequence[Case], engines: Sequence[str]) -> Report:
    titles = [ENGINES[engine].title for engine in engines]
    rows = [table_row(case, engines) for case in cases]
    ratios = [ratio for case in cases if (ratio := case.speedup_over(GENERAL_PEERS))]
    # A mean that left out the failures would flatter.
    if ratios and len(ratios) == len(cases):
        mean = ratio_text(statistics.geometric_mean(ratios))
        rows.append(["Geometric mean", *[""] * (len(engines) + 1), f"**{mean}**"])
    general = [ENGINES[peer].title for peer in GENERAL_PEERS if peer in engines]
    legend = (
        "Times are milliseconds a run, in float32. In brackets is the peer's time over OpenATC's."
    )
    if len(general) > 1:
        legend += f" Speed-up is against the faster of {' and '.join(general)}."
    bars = {
        f"{case.title}, {case.threads} thread{'s' * (case.threads > 1)}": {
            ENGINES[engine].title: statistics.median(times)
            for engine, times in case.seconds.items()
        }
        for case in cases
    }
    table = markdown_table(["Network", "Threads", *titles, "Speed-up"], rows)
    return Report(table, legend, bars)
