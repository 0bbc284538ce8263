"""Checks, or with --fix rewrites, the given files and folders, or the whole project."""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path

from scripts import layers, links, tidy
from scripts.sources import CPP_SUFFIXES, ROOT, all_files

CLANG_FORMAT = "clang-format-19"


def _run(command: list[str], files: list[Path]) -> bool:
    names = [str(file.relative_to(ROOT)) for file in files]
    return not files or subprocess.run(command + names, cwd=ROOT).returncode == 0


def _report(messages: list[str]) -> bool:
    for message in messages:
        print(message)
    return not messages


def _split(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """The C++ files and the Python files."""
    return (
        [file for file in files if file.suffix in CPP_SUFFIXES],
        [file for file in files if file.suffix in (".py", ".pyi")],
    )


def fix(files: list[Path]) -> bool:
    cpp, python = _split(files)
    return (
        _run([CLANG_FORMAT, "-i"], cpp)
        and _run(["ruff", "check", "--quiet", "--select=I", "--fix-only"], python)
        and _run(["ruff", "format", "--quiet"], python)
    )


def check(files: list[Path]) -> bool:
    cpp, python = _split(files)
    pages = [file for file in files if file.suffix == ".md"]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    mypy = ["mypy", "--no-error-summary", f"--cache-dir={tidy.CACHE / 'mypy'}"]
    results = {
        "clang-format": _run([CLANG_FORMAT, "--dry-run", "--Werror", "--ferror-limit=1"], cpp),
        "includes": _report(layers.violations(cpp)),
        "links": _report(links.violations(pages, ROOT)),
        "ruff": _run(["ruff", "check", "--quiet", "--output-format=concise"], python),
        "ruff format": _run(["ruff", "format", "--quiet", "--check"], python),
        "mypy": _run(mypy, typed),
        "clang-tidy": tidy.check([file for file in cpp if file.suffix in (".c", ".cc", ".cpp")]),
    }
    failed = [name for name, passed in results.items() if not passed]
    summary = f"failed in {', '.join(failed)}" if failed else "clean"
    print(f"lint of {len(cpp) + len(python) + len(pages)} files: {summary}", flush=True)
    return not failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh lint", description=__doc__)
    parser.add_argument("--fix", action="store_true")
    parser.add_argument("paths", nargs="*", type=lambda text: Path(text).resolve(), default=[ROOT])
    args = parser.parse_args()
    for tool in (CLANG_FORMAT, tidy.CLANG_TIDY):
        if shutil.which(tool) is None:
            parser.error(f"{tool} is missing; install it")
    for path in args.paths:
        if not path.exists() or not path.is_relative_to(ROOT):
            parser.error(f"{path} is not a file or folder of the project")
    files = [file for file in all_files() if any(map(file.is_relative_to, args.paths))]
    return 0 if (fix if args.fix else check)(files) else 1


if __name__ == "__main__":
    sys.exit(main())
