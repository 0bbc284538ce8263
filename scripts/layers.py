"""Checks that each folder includes only from the folders below it."""

from collections.abc import Iterable
from pathlib import Path

from scripts.sources import ROOT, direct_includes

# A folder may include from those that it uses, from theirs, and from the public headers.
USES: dict[str, tuple[str, ...]] = {
    "include": (),
    "base": (),
    "graph": ("base",),
    "kernels": ("base",),
    "device": ("base",),
    "register": ("graph", "device"),
    "plugin": ("register",),
    "opp": ("register", "kernels"),
    "parser": ("plugin", "opp", "io"),
    "io": ("graph",),
    "om": ("graph",),
    "runtime": ("om", "plugin"),
    "passes": ("register", "opp", "runtime"),
    "atc": ("parser", "passes", "io"),
    "compat": (),
    "examples": (),
    "tools": ("atc",),
    "python": ("atc",),
}


def allowed_folders(folder: str) -> set[str]:
    return {folder, "include"}.union(*map(allowed_folders, USES[folder]))


def violations(files: Iterable[Path], root: Path = ROOT) -> list[str]:
    """One message for each include that the layering forbids."""
    messages = []
    for file in files:
        folder = file.relative_to(root).parts[0]
        if folder not in USES:
            continue
        allowed = allowed_folders(folder)
        for header in direct_includes(file, root):
            if header.is_relative_to(root) and header.relative_to(root).parts[0] not in allowed:
                messages.append(
                    f"{file.relative_to(root)}: includes {header.relative_to(root)}, "
                    f"but {folder}/ may include only from {', '.join(sorted(allowed))}"
                )
    return messages
