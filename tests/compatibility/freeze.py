"""Records what later releases must keep working. It replaces nothing that is already recorded.

For this release's version it writes the public headers, the stored operators' signatures, and a
model for each recipe.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.sources import BUILD, ROOT

HERE = Path(__file__).resolve().parent
sys.path += [str(HERE), str(ROOT / "tests/support")]

import stored_runs  # noqa: E402
from frozen_interface import FrozenInterface  # noqa: E402
from recipes import RECIPES  # noqa: E402

import openatc  # noqa: E402


def write_headers(path):
    """Equal headers give equal bytes."""
    with tarfile.open(path, "x:xz") as archive:
        for header in sorted((ROOT / "include").rglob("*.h")):
            entry = tarfile.TarInfo(str(header.relative_to(ROOT)))
            entry.size = header.stat().st_size
            archive.addfile(entry, io.BytesIO(header.read_bytes()))


def write_operators(path):
    path.write_bytes(subprocess.check_output([BUILD / "tests/list_stored_operators"]))


def write_model(path):
    recipe = RECIPES[path.stem]()
    outputs = recipe.oracle(recipe.model, recipe.feeds)
    openatc.compile(recipe.model, path, **recipe.flags)
    path.with_suffix(".json").write_text(stored_runs.dumps(recipe.feeds, outputs, recipe.tolerance))


def main():
    parser = argparse.ArgumentParser("python -m tests.compatibility.freeze", description=__doc__)
    parser.parse_args()
    release = HERE / "releases" / openatc.__version__
    release.mkdir(parents=True, exist_ok=True)
    headers = release / "headers.tar.xz"
    writers = {headers: write_headers, release / "operators.txt": write_operators}
    writers |= {release / f"{name}.om": write_model for name in RECIPES}
    missing = [path for path in writers if not path.exists()]
    if not missing:
        sys.exit(f"error: {release} is recorded already; raise the version in CMakeLists.txt")
    with tempfile.TemporaryDirectory() as folder:
        for path in missing:
            if path.stem == "custom_operator":
                package = FrozenInterface(headers, Path(folder)).ge_package()
                os.environ["ASCEND_CUSTOM_OPP_PATH"] = str(package)
            writers[path](path)
            print(f"wrote {path.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
