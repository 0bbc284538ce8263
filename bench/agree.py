"""`agree`: every network's answers against those of its judge, which is usually ONNX Runtime."""

from collections.abc import Sequence

from bench.engines import ENGINES, REFERENCE
from bench.errors import BenchError
from bench.networks import Network
from bench.tensors import relative_error, require_agreement
from bench.worker import answers_of


def verdict_on(network: Network, engine: str, threads: int) -> str:
    # Shapes stay free: one compiled model has to serve every step of the scenario.
    with network.job(fixed_shapes=False) as job:
        answers = {
            name: answers_of(name, job, network.scenario, threads)
            for name in {engine, network.judge, REFERENCE}
        }
    verdict = f"ok, error {require_agreement(answers[engine], answers[network.judge]):.1e}"
    if network.judge == REFERENCE:
        return verdict
    apart = max(map(relative_error, answers[engine], answers[REFERENCE]))
    own = max(map(relative_error, answers[REFERENCE], answers[network.judge]))
    return (
        f"{verdict} from {ENGINES[network.judge].title}; "
        f"{apart:.1e} from ONNX Runtime, whose own error is {own:.1e}"
    )


def check_agreement(
    networks: Sequence[Network], engines: Sequence[str], thread_counts: Sequence[int]
) -> bool:
    """Prints a line for each case, and goes on after a miss. Returns whether all agreed."""
    agreed = True
    cases = [(n, e, t) for n in networks for e in engines for t in thread_counts if n.suits(e)]
    for network, engine, threads in cases:
        try:
            verdict = verdict_on(network, engine, threads)
        except BenchError as error:
            verdict = f"FAILED: {error}"
            agreed = False
        title = ENGINES[engine].title
        print(f"{network.title:<22} {title:<12} threads={threads}  {verdict}", flush=True)
    return agreed and bool(cases)
