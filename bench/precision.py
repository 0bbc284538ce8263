"""`bf16` and `int8`: the time of one run in reduced precision.

Rounding parts the engines' answers, so each is judged by its distance from float32's.
"""

import statistics
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from bench import scenarios
from bench.engines import ENGINES, LITERAL, OPENVINO, OURS, REFERENCE
from bench.errors import BenchError
from bench.networks import Network
from bench.report import Report, cpu_flags, markdown_table
from bench.speed import GENERAL_PEERS, Case, ratio_text, table_row, time_case
from bench.tensors import worst_cosine
from bench.worker import Hosted, Worker, answers_of

# Of the cosine. bfloat16 keeps 8 bits of each factor, which costs these networks far less.
BF16_LOSS = 5e-4
# Our loss on a quantised file, over that of running the file one operator at a time.
LOSS_OVER_LITERAL = 2
# A peer that saturates is still timed. Below this it has not computed the network at all.
PEER_COSINE = 0.5


@dataclass
class ReducedCase(Case):
    cosines: dict[str, float] = field(default_factory=dict)
    arithmetic: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Contest:
    """The peers run `network`, and OpenATC compiles `ours` with `--precision`."""

    title: str
    network: Network
    ours: Network
    precision: str


def contests_of(network: Network) -> list[Contest]:
    if network.original is None:
        return [Contest(network.title, network, network, "bf16")]
    contests = [Contest(network.title, network, network, "f32")]
    if network.folder.endswith("-dynamic"):
        title = f"{network.original.title}, --precision=int8"
        contests.append(Contest(title, network, network.original, "int8"))
    return contests


def time_contest(
    contest: Contest, engines: Sequence[str], thread_counts: Sequence[int], rounds: int, fixed: bool
) -> list[ReducedCase]:
    network = contest.network
    with ExitStack() as stack:
        job = stack.enter_context(network.job(fixed_shapes=fixed))
        original = replace(job, model=(network.original or network).model())
        expected = answers_of(REFERENCE, original, scenarios.once, threads=1)
        allowed = BF16_LOSS
        if network.original:
            literal = answers_of(LITERAL, job, scenarios.once, threads=1)
            allowed = LOSS_OVER_LITERAL * (1 - worst_cosine(literal, expected))
        jobs = dict.fromkeys(
            engines, replace(job, precision="int8" if network.original else "bf16")
        )
        if OURS in jobs:
            jobs[OURS] = replace(job, model=contest.ours.model(), precision=contest.precision)

        cases = [ReducedCase(contest.title, threads) for threads in thread_counts]
        for case in cases:

            def judge(engine: str, worker: Worker, case: ReducedCase = case) -> None:
                answers = worker.call(Hosted.answers, scenarios.once)
                cosine = case.cosines[engine] = worst_cosine(answers, expected)
                case.arithmetic[engine] = worker.call(Hosted.arithmetic)
                least = 1 - allowed if engine == OURS else PEER_COSINE
                if not cosine >= least:
                    raise BenchError(f"its cosine with float32 is {cosine:.5f}, under {least:.5f}")

            for engine in (engine for engine in jobs if ENGINES[engine].converts):
                with case.attempt(engine), Worker(engine, jobs[engine]) as worker:
                    worker.call(Hosted.convert)
            usable = {engine: jobs[engine] for engine in jobs if engine not in case.failed}
            time_case(case, usable, judge, rounds)
            print(" | ".join(table_row(case, engines)), file=sys.stderr)
        return cases


def hardware_remark(command: str, cases: Sequence[ReducedCase]) -> str:
    needed, name = (
        (["avx512_bf16"], "BF16") if command == "bf16" else (["avx512_vnni", "avx_vnni"], "VNNI")
    )
    remark = "" if set(needed) & cpu_flags() else f"**This CPU has no {name} instructions.** "
    used = sorted({kind for case in cases for kind in case.arithmetic.get(OPENVINO, "").split()})
    return remark + (f"OpenVINO's products ran in {' and '.join(used)}." if used else "")


def precision_report(command: str, cases: Sequence[ReducedCase], engines: Sequence[str]) -> Report:
    def cosines(case: ReducedCase) -> str:
        return ", ".join(f"{case.cosines[e]:.5f}" if e in case.cosines else "-" for e in engines)

    rows = [[*table_row(case, engines), cosines(case)] for case in cases]
    ratios = [ratio for case in cases if (ratio := case.speedup_over(GENERAL_PEERS))]
    if command == "bf16" and ratios and len(ratios) == len(cases):
        mean = ratio_text(statistics.geometric_mean(ratios))
        rows.append(["Geometric mean", *[""] * (len(engines) + 1), f"**{mean}**", ""])
    legend = (
        "Times are milliseconds a run. In brackets is the peer's time over OpenATC's, and "
        "speed-up is against the faster peer. Cosines are of each engine's worst output with "
        "float32's, in the order of the columns. "
    )
    if command == "int8":
        legend += (
            "All engines run the same file from ONNX Runtime's quantiser, except that in the rows "
            "with `--precision=int8` OpenATC compiles the float32 file. "
        )
    titles = [ENGINES[engine].title for engine in engines]
    table = markdown_table(["Network", "Threads", *titles, "Speed-up", "Cosines"], rows)
    return Report(table, (legend + hardware_remark(command, cases)).strip())
