"""./build.sh gpu-check FOLDER"""

import shutil
import sys
from pathlib import Path

from scripts.gpu_check import cases
from scripts.gpu_check.folder import CheckError, write_folder


def main(folder: Path) -> None:
    if shutil.which("nvcc") is None:
        sys.exit("error: nvcc is not on PATH; install CUDA's toolkit, 12.8 or later")
    try:
        size = write_folder(folder, [cases.copies(), *cases.examples()])
    except (CheckError, OSError) as error:
        sys.exit(f"error: {error}")
    print(f"Wrote {size / 1e6:.0f} MB. Copy it to a machine with a GPU, and run: {folder / 'run'}")


main(Path(sys.argv[1]))
