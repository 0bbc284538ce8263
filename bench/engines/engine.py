"""What the benchmark needs of an engine."""

from abc import ABC, abstractmethod
from importlib import metadata
from typing import ClassVar

from bench.job import Job
from bench.tensors import Run


class Engine(ABC):
    """An engine's library is imported by its constructor, so only its own worker holds it."""

    title: ClassVar[str]
    package: ClassVar[str]
    converts: ClassVar[bool] = False  # Whether it has an offline step.
    convolutional_only: ClassVar[bool] = False
    # For each instruction set that it can be held to, the environment that does so.
    isa_environments: ClassVar[dict[str, dict[str, str]]] = {}

    @classmethod
    def version(cls) -> str:
        return metadata.version(cls.package)

    def convert(self, job: Job) -> None:  # noqa: B027
        """The offline step, for engines that have one."""

    @abstractmethod
    def load(self, job: Job, threads: int) -> Run:
        """Loads what `convert` made. A run's outputs are valid until the next run."""

    def arithmetic(self) -> str:
        """The element type of each product of the loaded model, where the engine tells."""
        return ""
