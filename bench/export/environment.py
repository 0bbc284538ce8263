"""The export environment: torch is large and is needed once, so it is kept apart from the tests."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from bench.errors import BenchError
from bench.export.files import REPOSITORY, cache_root

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
BUILDER_REQUIREMENTS = Path(__file__).with_name("builder_requirements.txt")
CONDA_PACKAGES = ["python=3.11", "pip", "pytorch-cpu", "torchvision", "libblas=*=*openblas"]


def run_tool(*command: str | Path, folder: Path = REPOSITORY) -> None:
    """Runs a command quietly, and shows the end of its output if it fails."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    if done.returncode != 0:
        ending = done.stdout.decode(errors="replace")[-3000:]
        raise BenchError(f"`{' '.join(words)}` exited with {done.returncode}:\n{ending}")


def ensure_environment(name: str, requirements: Path, create: Callable[[Path], None]) -> Path:
    """The folder of its programs. It is set up first if it is missing or outdated."""
    prefix = cache_root() / name
    python = prefix / "bin" / "python"
    installed = prefix / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        print(f"Installing the exporters in {prefix}", file=sys.stderr)
        if not python.exists():
            create(prefix)
        run_tool(python, "-m", "pip", "install", "-r", requirements)
        shutil.copyfile(requirements, installed)
    return python.parent


def export_program(name: str) -> Path:
    return ensure_environment("export-env", REQUIREMENTS, create_environment) / name


def builder_python() -> Path:
    """ONNX Runtime GenAI's builder needs a newer transformers, so it has a layer of its own."""

    def create(prefix: Path) -> None:
        run_tool(export_program("python"), "-m", "venv", "--system-site-packages", prefix)

    return ensure_environment("builder-env", BUILDER_REQUIREMENTS, create) / "python"


def create_environment(prefix: Path) -> None:
    # conda-forge has a CPU build of torch; pip's default one brings gigabytes of GPU libraries.
    if shutil.which("micromamba"):
        run_tool("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *CONDA_PACKAGES)
    else:
        run_tool(sys.executable, "-m", "venv", prefix)


def export_with_torch(name: str) -> None:
    run_tool(export_program("python"), "-m", "bench.export.from_torch", name)
