"""What every engine is given."""

from dataclasses import dataclass, field
from pathlib import Path

from bench.tensors import Tensors


@dataclass(frozen=True)
class Job:
    model: Path
    inputs: Tensors
    scratch: Path  # For converted models.
    fixed_shapes: bool  # Whether engines are told that shapes will always be those of `inputs`.
    # With fixed shapes, the size of each named dimension of the inputs.
    fixed_dims: dict[str, int] = field(default_factory=dict)
    hinted: bool = False  # Without fixed shapes, whether those of `inputs` are given as a hint.
    precision: str = "f32"  # As atc's flag.
    library: Path | None = None  # With the model's custom operators, in the engine's own form.

    def shapes(self) -> dict[str, list[int]]:
        """The shapes of the inputs that are not scalars."""
        return {name: list(value.shape) for name, value in self.inputs.items() if value.ndim}
