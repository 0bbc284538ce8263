"""Runs one engine in a process of its own, which is stopped whenever it has no request.

Engines keep their threads spinning after a run, which would slow whichever is timed next. Stopping
the process prevents that without reloading the model, and a crash costs only that one figure.
"""

import ctypes
import multiprocessing
import os
import signal
import statistics
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar

import numpy as np

from bench.engines import ENGINES
from bench.errors import BenchError
from bench.job import Job
from bench.scenarios import Scenario
from bench.tensors import Array, Run

Arguments = ParamSpec("Arguments")
Reply = TypeVar("Reply")
Host = TypeVar("Host")

REPLY_LIMIT_SECONDS = 900
TIMED_SECONDS = 0.3
WARM_UP_SHARE = 1 / 6
FEWEST_TIMED_RUNS = 3
PR_SET_PDEATHSIG = 1


def seconds_of(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


class Hosted:
    """The engine as it lives in the worker. `Worker.call` takes these methods."""

    run: Run

    def __init__(self, engine: str, job: Job) -> None:
        self._engine = ENGINES[engine]()
        self.job = job

    def take(self, job: Job) -> None:
        self.job = job

    def convert(self) -> float:
        """Returns the seconds taken."""
        return seconds_of(lambda: self._engine.convert(self.job))

    def load(self, threads: int) -> None:
        self.run = self._engine.load(self.job, threads)

    def start(self, threads: int) -> tuple[float, float]:
        """Loads and runs once. Returns the seconds until loaded, and until the first result."""
        loaded = seconds_of(lambda: self.load(threads))
        return loaded, loaded + seconds_of(lambda: self.run(self.job.inputs))

    def answers(self, scenario: Scenario) -> list[Array]:
        return scenario(lambda feed: [np.array(out) for out in self.run(feed)], self.job.inputs)

    def arithmetic(self) -> str:
        return self._engine.arithmetic()

    def time_runs(self, seconds: float = TIMED_SECONDS) -> float:
        """The median seconds of a run, once the caches are this engine's again."""
        self._repeat(WARM_UP_SHARE * seconds, fewest=1)
        return statistics.median(self._repeat(seconds, FEWEST_TIMED_RUNS))

    def _repeat(self, seconds: float, fewest: int) -> list[float]:
        run, inputs, clock = self.run, self.job.inputs, time.perf_counter
        times: list[float] = []
        end = clock() + seconds
        while len(times) < fewest or clock() < end:
            start = clock()
            run(inputs)
            times.append(clock() - start)
        return times


def serve(pipe: Connection, make_host: Callable[[], object]) -> None:
    # A stopped process cannot notice that its parent is gone, so the kernel has to end it.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    os.dup2(2, 1)  # Some engines print, and standard output is for the results.
    hosted = None
    while True:
        method, arguments, keywords = pipe.recv()
        try:
            hosted = hosted or make_host()
            pipe.send(method(hosted, *arguments, **keywords))
        except Exception as error:  # Each engine has exception types of its own.
            pipe.send(BenchError(f"{type(error).__name__}: {error}"))


class Remote(Generic[Host]):
    """An object in a process of its own."""

    def __init__(self, make_host: Callable[[], Host]) -> None:
        context = multiprocessing.get_context("spawn")
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=serve, args=(far_end, make_host), daemon=True)
        self._process.start()
        far_end.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()

    def call(
        self,
        method: Callable[Concatenate[Host, Arguments], Reply],
        *arguments: Arguments.args,
        **keywords: Arguments.kwargs,
    ) -> Reply:
        self._signal(signal.SIGCONT)
        reply: Reply | BenchError = self._exchange((method, arguments, keywords))
        self._signal(signal.SIGSTOP)
        if isinstance(reply, BenchError):
            raise reply
        return reply

    def _exchange(self, request: object) -> Any:
        try:
            self._pipe.send(request)
            if self._pipe.poll(REPLY_LIMIT_SECONDS):
                return self._pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join()
            return BenchError(f"its process ended with status {self._process.exitcode}")
        self._process.kill()
        return BenchError(f"it gave no answer in {REPLY_LIMIT_SECONDS} s")

    def _signal(self, number: signal.Signals) -> None:
        if self._process.pid is not None and self._process.is_alive():
            os.kill(self._process.pid, number)


class Worker(Remote[Hosted]):
    def __init__(self, engine: str, job: Job) -> None:
        super().__init__(partial(Hosted, engine, job))


def answers_of(engine: str, job: Job, scenario: Scenario, threads: int) -> list[Array]:
    with Worker(engine, job) as worker:
        worker.call(Hosted.convert)
        worker.call(Hosted.load, threads)
        return worker.call(Hosted.answers, scenario)
