"""Where the networks are kept. Both the benchmark and the export environment import this."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL_FILE = "model.onnx"
INPUTS_FILE = "inputs.npz"
REPOSITORY = Path(__file__).resolve().parents[2]


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openatc"


def network_folder(name: str) -> Path:
    return cache_root() / "models" / name


def is_cached(name: str) -> bool:
    return all((network_folder(name) / file).exists() for file in (MODEL_FILE, INPUTS_FILE))


@contextmanager
def staging(name: str) -> Iterator[Path]:
    """A folder that becomes the network's once it is complete, so a cut export leaves nothing."""
    target = network_folder(name)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache_root(), prefix="staging-") as scratch:
        folder = Path(scratch) / name
        folder.mkdir()
        yield folder
        shutil.rmtree(target, ignore_errors=True)
        folder.rename(target)
