"""`shapes`: what free dims cost, against a model that was compiled for one shape."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from bench import scenarios
from bench.engines import OURS
from bench.networks import NETWORKS, Network
from bench.report import Report, markdown_table, milliseconds
from bench.rounds import speedup, turn_order
from bench.tensors import require_agreement, token_batch
from bench.worker import Hosted, Worker, seconds_of

# More lengths than a session keeps plans for, so that the first run of each has to plan.
LENGTHS = range(1, 41)


def seconds_to_change_shape(hosted: Hosted) -> float:
    """Short inputs, whose runs vary less than the planning takes."""
    feeds = [token_batch([length]) for length in LENGTHS]

    def extra(index: int) -> float:
        first, second = (seconds_of(lambda: hosted.run(feeds[index])) for _ in range(2))
        return first - second

    return statistics.median(extra(index) for _ in range(5) for index in range(len(feeds)))


def time_both(network: Network, threads: int, rounds: int) -> list[str]:
    with (
        network.job(fixed_shapes=True) as job,
        network.job(fixed_shapes=False) as free_job,
        Worker(OURS, job) as fixed,
        Worker(OURS, replace(free_job, hinted=True)) as free,
    ):
        times: dict[Worker, list[float]] = {fixed: [], free: []}
        for worker in times:
            worker.call(Hosted.convert)
            worker.call(Hosted.load, threads)
        require_agreement(*(worker.call(Hosted.answers, scenarios.once) for worker in times))
        for round_index in range(rounds):
            for worker in turn_order(list(times), round_index):
                times[worker].append(worker.call(Hosted.time_runs))
    medians = [milliseconds(statistics.median(seconds)) for seconds in times.values()]
    return [network.title, *medians, f"{speedup(times[fixed], times[free]):.2f}x"]


def shapes_report(networks: Sequence[Network], threads: int, rounds: int) -> Report:
    rows = [time_both(network, threads, rounds) for network in networks]
    with NETWORKS["minilm"].job(fixed_shapes=False) as job, Worker(OURS, job) as worker:
        worker.call(Hosted.convert)
        worker.call(Hosted.load, threads)
        change, run = worker.call(seconds_to_change_shape), worker.call(Hosted.time_runs)
    legend = (
        f"Times are milliseconds a run, on {threads} threads. A new input shape adds "
        f"{change * 1e3:.2f} ms to a run of MiniLM-L6, "
        f"which is {change / run:.1%} of one at 128 tokens."
    )
    return Report(
        markdown_table(["Network", "Fixed", "Free, with a hint", "Free over fixed"], rows), legend
    )
