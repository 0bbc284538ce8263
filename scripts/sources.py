"""The project's source files, and the project headers that each one includes."""

import functools
import os
import re
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# "address", "thread", or empty for the plain build. `./build.sh COMMAND --sanitize=...` sets it.
SANITIZER = os.environ.get("OPENATC_SANITIZE", "")
BUILD = ROOT / "build" / SANITIZER
CPP_SUFFIXES = (".c", ".cc", ".cpp", ".h", ".inc")

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.MULTILINE)


def all_files() -> list[Path]:
    """Every file of the project. A source archive has no Git index to ask."""
    files = []
    for folder, subfolders, names in os.walk(ROOT):
        subfolders[:] = [name for name in subfolders if not _is_output(Path(folder, name))]
        files += [Path(folder, name) for name in names]
    return sorted(files)


def _is_output(folder: Path) -> bool:
    return (
        folder.name.startswith((".", "__pycache__"))
        or folder == ROOT / "dist"
        or any((folder / mark).exists() for mark in ("CMakeCache.txt", "pyvenv.cfg"))
    )


@functools.cache
def direct_includes(file: Path, root: Path = ROOT) -> list[Path]:
    """The files under `root` that `file` includes, found as the compiler finds them."""
    folders = (file.parent, root, root / "include", root / "include/ops")
    found = []
    for name in _INCLUDE.findall(file.read_text(errors="replace")):
        # A generated header stands for its schema.
        candidates = [folder / name for folder in folders] + [
            root / name.replace(".pb.h", ".proto")
        ]
        found += [path.resolve() for path in candidates if path.is_file()][:1]
    return found


def with_all_includes(file: Path) -> list[Path]:
    """`file` and every project file that it includes, directly or not."""
    seen = {file}
    pending = [file]
    while pending:
        new = set(direct_includes(pending.pop())) - seen
        seen |= new
        pending += new
    return sorted(seen)
