"""The export environment: torch is large and is needed once, so it is kept apart from the tests."""

import shutil
import subprocess
import sys
from pathlib import Path

from bench.errors import BenchError
from bench.export.files import REPOSITORY, cache_root

REQUIREMENTS = Path(__file__).with_name("requirements.txt")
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


def export_program(name: str) -> Path:
    """A program of the export environment, which is set up first if it is missing or outdated."""
    prefix = cache_root() / "export-env"
    python = prefix / "bin" / "python"
    installed = prefix / REQUIREMENTS.name
    if not installed.exists() or installed.read_text() != REQUIREMENTS.read_text():
        print(f"Installing torch and the exporters in {prefix}", file=sys.stderr)
        if not python.exists():
            create_environment(prefix)
        run_tool(python, "-m", "pip", "install", "-r", REQUIREMENTS)
        shutil.copyfile(REQUIREMENTS, installed)
    return prefix / "bin" / name


def create_environment(prefix: Path) -> None:
    # conda-forge has a CPU build of torch; pip's default one brings gigabytes of GPU libraries.
    if shutil.which("micromamba"):
        run_tool("micromamba", "create", "-y", "-p", prefix, "-c", "conda-forge", *CONDA_PACKAGES)
    else:
        run_tool(sys.executable, "-m", "venv", prefix)


def export_with_torch(name: str) -> None:
    run_tool(export_program("python"), "-m", "bench.export.from_torch", name)
