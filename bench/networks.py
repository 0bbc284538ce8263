"""The networks under test. A network's files are made the first time that they are needed."""

import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from bench import scenarios
from bench.engines import ENGINES, FLOAT64, REFERENCE
from bench.errors import BenchError
from bench.export import quantized, without_torch
from bench.export.environment import export_with_torch
from bench.export.files import INPUTS_FILE, MODEL_FILE, is_cached, network_folder, staging
from bench.job import Job
from bench.tensors import Tensors


def named_dims(model: Path, inputs: Tensors) -> dict[str, int]:
    return {
        dim.dim_param: inputs[value.name].shape[axis]
        for value in onnx.load(model, load_external_data=False).graph.input
        if value.name in inputs
        for axis, dim in enumerate(value.type.tensor_type.shape.dim)
        if dim.dim_param not in ("", "?")  # Paddle calls every free dim "?".
    }


@dataclass(frozen=True)
class Network:
    title: str
    folder: str
    # Writes the model and returns its sample inputs. Without it, torch exports the network.
    make: Callable[[Path], Tensors] | None = None
    scenario: scenarios.Scenario = scenarios.once
    convolutional: bool = False
    batch: int = 1
    judge: str = REFERENCE  # The engine whose answers are taken to be right.
    original: "Network | None" = None  # The float32 network that this one was quantised from.

    def suits(self, engine: str) -> bool:
        return self.convolutional or not ENGINES[engine].convolutional_only

    def ensure_files(self) -> Path:
        if not is_cached(self.folder):
            print(f"Making {network_folder(self.folder)}", file=sys.stderr)
            try:
                self._make_files()
            except OSError as error:  # Download failures are of this kind too.
                raise BenchError(f"cannot make {self.title}: {error}") from error
        return network_folder(self.folder)

    def model(self) -> Path:
        return self.ensure_files() / MODEL_FILE

    @contextmanager
    def job(self, *, fixed_shapes: bool) -> Iterator[Job]:
        folder = self.ensure_files()
        with np.load(folder / INPUTS_FILE) as archive:
            inputs = dict(archive)
        if self.batch > 1:
            # Different images, so that mixing up the rows of a batch shows.
            inputs = {
                name: np.concatenate([np.roll(image, 17 * row, -1) for row in range(self.batch)])
                for name, image in inputs.items()
            }
        model = folder / MODEL_FILE
        dims = named_dims(model, inputs) if fixed_shapes else {}
        with tempfile.TemporaryDirectory(prefix="openatc-bench-") as scratch:
            yield Job(model, inputs, Path(scratch), fixed_shapes, dims)

    def _make_files(self) -> None:
        if self.make is None:
            export_with_torch(self.folder)
            return
        with staging(self.folder) as folder:
            inputs: dict[str, Any] = self.make(folder / MODEL_FILE)
            np.savez(folder / INPUTS_FILE, **inputs)


NETWORKS = {
    network.folder + (f"-batch{network.batch}" if network.batch > 1 else ""): network
    for network in (
        Network("ResNet-18", "resnet18", convolutional=True),
        Network("ResNet-50", "resnet50", convolutional=True),
        Network("MobileNetV2", "mobilenetv2", convolutional=True),
        Network("MiniLM-L6", "minilm", without_torch.minilm, scenarios.several_lengths),
        Network("BERT-base", "bert"),
        Network("EfficientNet-B0", "efficientnet"),
        Network("RegNetY-400MF", "regnet"),
        Network("Swin-T", "swin"),
        Network("rapidocr detector", "ocr-detector", without_torch.ocr_detector),
        Network("rapidocr classifier", "ocr-classifier", without_torch.ocr_classifier),
        Network("rapidocr recogniser", "ocr-recognizer", without_torch.ocr_recognizer),
        Network("ResNet-50, batch 8", "resnet50", batch=8),
        Network("ViT-B/16", "vit"),
        Network("distilgpt2 step", "distilgpt2", scenario=scenarios.greedy_decoding),
        Network("whisper-tiny encoder", "whisper-encoder"),
        Network("whisper-tiny decoder", "whisper-decoder"),
        Network("t5-small encoder", "t5-encoder"),
        Network("t5-small decoder", "t5-decoder"),
        # It amplifies rounding so much that two float32 engines, each within the tolerance of the
        # exact answer, need not be within it of each other.
        Network("piper voice", "piper", without_torch.piper, judge=FLOAT64),
        Network("silero-vad", "silero-vad", without_torch.silero_vad, scenarios.streamed_sound),
        Network("random forest", "random-forest", without_torch.random_forest),
        Network("three nodes", "three-nodes", without_torch.three_nodes),
    )
}
HEADLINE = [
    "resnet18",
    "resnet50",
    "mobilenetv2",
    "minilm",
    "bert",
    *("efficientnet", "regnet", "swin", "ocr-detector", "ocr-classifier", "ocr-recognizer"),
]


def derived(source: str, form: str, make: Callable[[Path, Path], Tensors]) -> Network:
    original = NETWORKS[source]
    return Network(
        f"{original.title}, {form}",
        f"{source}-{form.lower().replace(' ', '-')}",
        lambda path: make(original.ensure_files(), path),
        original=original,
    )


# Rounding parts the engines' answers on these, so only `int8` and `accuracy` run them.
QUANTIZED = {
    network.folder: network
    for network in (
        derived("resnet50", "QDQ", quantized.static),
        derived("mobilenetv2", "QDQ", quantized.static),
        derived("minilm", "dynamic", quantized.dynamic),
        derived("bert", "dynamic", quantized.dynamic),
        derived("distilgpt2", "4-bit", quantized.four_bit),
    )
}
