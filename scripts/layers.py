"""Checks that each folder includes only from the folders below it, and the core no dialect."""

import re
from collections.abc import Iterable, Iterator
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
    "passes": ("register", "opp", "om"),
    "feeds": ("io", "om", "opp"),
    "atc": ("parser", "passes", "runtime", "feeds"),
    "compat": (),
    "examples": (),
    "tools": ("atc",),
    "python": ("atc",),
}

# In these folders a subfolder may include its parent's own files, and only the siblings named here.
SIBLINGS: dict[str, dict[str, tuple[str, ...]]] = {
    "kernels": {
        "simd": (),
        "vector": ("simd", "gemm"),
        "gemm": ("simd", "vector", "int"),
        "conv": ("simd", "vector", "gemm"),
        "int": ("simd", "vector", "gemm", "conv"),
        "attention": ("simd", "vector", "gemm"),
    },
    "register": {
        "definition": ("lookup",),
        "lookup": ("definition",),
        "nodes": ("definition", "lookup"),
    },
    "plugin": {},
    "compat": {},
    "examples": {},
    "atc": {
        "options": ("ports",),
        "ports": ("options",),
        "calibrate": ("options", "ports"),
        "operators": ("options",),
        "cann": ("options", "operators"),
        "cli": ("options",),
    },
    "tools": {"omtool": ("cli",), "opptool": ("cli", "omtool"), "hb_mapper": ("cli",)},
}

# A dialect's headers are for itself and for these folders, whatever the tables above allow.
DIALECTS: dict[str, tuple[str, ...]] = {
    "plugin/api": (),
    "plugin/ge": ("parser/plugin", "parser/ge", "parser/caffe", "atc/cann"),
    "plugin/python": ("parser/horizon", "parser/caffe", "atc/operators", "python"),
}

# Of the public headers, these folders include only the product's own.
CORE = ("register", "runtime", "passes")
_DIALECT_NAME = re.compile(
    r"\b(?:(?:ge|gert|domi|aicpu|dali|itex|hobot|tensorflow|nanobind|nb)::\w+"
    r"|\w*(?:Ge|Gert|Python|Aicpu|Dali|Itex|Horizon)[A-Z]\w*"
    r"|(?:Py|TF)_?[A-Z]\w*|(?:acl(?:rt|mdl|op)?|hb)[A-Z]\w*"
    r"|openatc_(?:context|kernel|schema|operand|attr)\w*)"
)
_COMMENT_OR_LITERAL = re.compile(
    r'//[^\n]*|/\*.*?\*/|R"(\w*)\(.*?\)\1"|"(?:\\.|[^"\\\n])*"|\'(?:\\.|[^\'\\\n])\'', re.DOTALL
)


def allowed_folders(folder: str) -> set[str]:
    return {folder, "include"}.union(*map(allowed_folders, USES[folder]))


def _objection(file: Path, header: Path) -> str | None:
    """Why `file` may not include `header`. Both are relative to the root."""
    folder = file.parts[0]
    allowed = allowed_folders(folder)
    if header.parts[0] not in allowed:
        return f"{folder}/ may include only from {', '.join(sorted(allowed))}"
    if folder in CORE and header.parts[0] == "include" and header.parts[1] != "openatc":
        return f"{folder}/ knows no dialect"
    for dialect, users in DIALECTS.items():
        if header.is_relative_to(dialect) and not any(map(file.is_relative_to, (dialect, *users))):
            return f"{dialect}/ is only for {', '.join((dialect, *users))}"
    are_in_subfolders = len(file.parts) > 2 and len(header.parts) > 2
    if folder in SIBLINGS and header.parts[0] == folder and are_in_subfolders:
        siblings = (file.parts[1], *SIBLINGS[folder].get(file.parts[1], ()))
        if header.parts[1] not in siblings:
            return f"{folder}/{siblings[0]}/ may include only the subfolders {', '.join(siblings)}"
    return None


def _faults(file: Path, root: Path) -> Iterator[str]:
    name = file.relative_to(root)
    if name.parts[0] not in USES:
        return
    for header in direct_includes(file, root):
        if header.is_relative_to(root) and (why := _objection(name, header.relative_to(root))):
            yield f"includes {header.relative_to(root)}, but {why}"
    if name.parts[0] in CORE:
        code = _COMMENT_OR_LITERAL.sub(" ", file.read_text(errors="replace"))
        for word in sorted(set(_DIALECT_NAME.findall(code))):
            yield f"names {word}, but {name.parts[0]}/ knows no dialect"
    # "graph/type.h" would read as one of the installed headers, such as "graph/types.h".
    if file.suffix == ".h" and (root / "include" / name.parent).is_dir():
        yield f"installed headers also begin with {name.parent}/, so it belongs in a subfolder"


def violations(files: Iterable[Path], root: Path = ROOT) -> list[str]:
    """One message for each include, name or place that the layering forbids."""
    return [f"{file.relative_to(root)}: {fault}" for file in files for fault in _faults(file, root)]
