"""`memory`: what OpenATC's compiler and runtime hold, against the sizes of the model's files."""

import subprocess
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from bench.engines import OURS
from bench.errors import BenchError
from bench.job import Job
from bench.networks import NETWORKS, Network
from bench.report import Report, markdown_table
from bench.tensors import token_batch
from bench.worker import Hosted, Worker

PROCESSES = 4
SHAPES = [(batch, length) for length in range(1, 101) for batch in range(1, 11)]
MEGABYTE = 1e6


def proportional_bytes(hosted: Hosted) -> int:
    """The PSS of the worker."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def compiler_peak_bytes(job: Job) -> int:
    """The peak resident set of `atc`. It leaves the model where the engine loads it."""
    command = ["atc", f"--model={job.model}", f"--output={job.scratch / 'model'}"]
    # Polled, because the peak that wait() reports starts from the size of this process.
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        peak = 0
        while process.poll() is None:
            for line in Path(f"/proc/{process.pid}/status").read_text().splitlines():
                if line.startswith("VmHWM:"):
                    peak = int(line.split()[1]) * 1024
    if process.returncode != 0:
        raise BenchError(f"atc failed on {job.model}")
    return peak


def shared_bytes(job: Job) -> int:
    """What loading and running the model adds to the summed PSS of several processes."""
    with ExitStack() as stack:
        workers = [stack.enter_context(Worker(OURS, job)) for _ in range(PROCESSES)]
        for worker in workers:
            worker.call(proportional_bytes)  # Imports the library.
        before = sum(worker.call(proportional_bytes) for worker in workers)
        for worker in workers:
            worker.call(Hosted.start, 1)
        return sum(worker.call(proportional_bytes) for worker in workers) - before


def bytes_over_shapes(hosted: Hosted) -> tuple[int, int]:
    """The PSS once the largest shape and a tenth of the others have run, and after the rest."""
    hosted.load(0)
    marks = []
    for shapes in ([max(SHAPES), *SHAPES[::10]], SHAPES):
        for batch, length in shapes:
            hosted.run(token_batch([length] * batch))
        marks.append(proportional_bytes(hosted))
    return marks[0], marks[1]


def memory_report(networks: Sequence[Network]) -> Report:
    rows = []
    for network in networks:
        with network.job(fixed_shapes=False) as job:
            peak = compiler_peak_bytes(job)
            source = sum(
                file.stat().st_size for file in job.model.parent.glob(f"{job.model.name}*")
            )
            output = (job.scratch / "model.om").stat().st_size
            shared = shared_bytes(job)
        rows.append(
            [
                network.title,
                f"{source / MEGABYTE:.0f}",
                f"{output / MEGABYTE:.0f}",
                f"{peak / MEGABYTE:.0f} ({peak / (source + output):.2f}x both files)",
                f"{shared / MEGABYTE:.0f} ({shared / output:.2f}x the file)",
            ]
        )
    with NETWORKS["minilm"].job(fixed_shapes=False) as job, Worker(OURS, job) as worker:
        worker.call(Hosted.convert)
        early, late = worker.call(bytes_over_shapes)
    header = ["Network", "ONNX file", "Offline model", "Peak of atc", f"{PROCESSES} processes"]
    legend = (
        "Sizes are in MB. The last column is what loading and running the model adds to the summed "
        f"PSS. A process that runs MiniLM-L6 holds {early / MEGABYTE:.0f} MB after its largest "
        f"input and 100 shapes, and {late / MEGABYTE:.0f} MB after {len(SHAPES):,}."
    )
    return Report(markdown_table(header, rows), legend)
