"""`agree`: every network's answers against ONNX Runtime's."""

from collections.abc import Sequence

from bench.engines import ENGINES, REFERENCE
from bench.errors import BenchError
from bench.networks import Network
from bench.tensors import require_agreement
from bench.worker import answers_of


def worst_error(network: Network, engine: str, threads: int) -> float:
    # Shapes stay free: one compiled model has to serve every step of the scenario.
    with network.job(fixed_shapes=False) as job:
        expected = answers_of(REFERENCE, job, network.scenario, threads)
        return require_agreement(answers_of(engine, job, network.scenario, threads), expected)


def check_agreement(
    networks: Sequence[Network], engines: Sequence[str], thread_counts: Sequence[int]
) -> bool:
    """Prints a line for each case, and goes on after a miss. Returns whether all agreed."""
    agreed = True
    cases = [(n, e, t) for n in networks for e in engines for t in thread_counts if n.suits(e)]
    for network, engine, threads in cases:
        try:
            verdict = f"ok, error {worst_error(network, engine, threads):.1e}"
        except BenchError as error:
            verdict = f"FAILED: {error}"
            agreed = False
        title = ENGINES[engine].title
        print(f"{network.title:<22} {title:<12} threads={threads}  {verdict}", flush=True)
    return agreed and bool(cases)
