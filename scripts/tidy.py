"""Runs clang-tidy, and remembers which inputs it has passed, across checkouts."""

import hashlib
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.sources import BUILD, ROOT, with_all_includes

CLANG_TIDY = "clang-tidy-19"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openatc"


def _flags() -> list[str]:
    flags = (BUILD / "lint_flags.txt").read_text().splitlines()
    # Highway would otherwise parse each kernel once for every instruction set.
    return [flag for flag in flags if flag != "-isystem"] + ["-DHWY_COMPILE_ONLY_STATIC", "-w"]


def _stamp(file: Path, settings: str) -> Path:
    """The file whose existence says that this source, with these headers, is clean."""
    sources = with_all_includes(file)
    folders = {folder for path in sources for folder in path.parents if folder.is_relative_to(ROOT)}
    configs = sorted(config for folder in folders if (config := folder / ".clang-tidy").exists())
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for path in sources + configs:
        digest.update(f"\0{os.path.relpath(path, ROOT)}\0".encode() + path.read_bytes())
    return CACHE / "tidy" / digest.hexdigest()


def check(files: list[Path]) -> bool:
    """Lints the files that have changed since they last passed."""
    if not files:
        return True
    flags = _flags()
    version = subprocess.check_output([CLANG_TIDY, "--version"], text=True).splitlines()[0]
    (CACHE / "tidy").mkdir(parents=True, exist_ok=True)

    def check_one(file: Path) -> bool:
        stamp = _stamp(file, " ".join([version, *flags]))
        if stamp.exists():
            return True
        standard = ["-std=c99"] if file.suffix == ".c" else []
        command = [CLANG_TIDY, "--quiet", str(file), "--", *flags, *standard]
        result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
        return True

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(check_one, files))
    return all(results)
