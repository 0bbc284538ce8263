"""Builds, lints and runs all tests, or builds and runs only those that match NAME.

NAME is a path, or part of the name of a test or of its file. Case does not matter.
"""

import argparse
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from scripts import sanitizers
from scripts.sources import BUILD, ROOT, SANITIZER

TESTS = ROOT / "tests"
_GOOGLETEST = re.compile(r"^(?:TYPED_)?TEST(?:_[FP])?\(\s*(\w+),\s*(\w+)\)", re.MULTILINE)
_PYTEST_FOUND_NOTHING = 5
# What every full run also runs under a sanitizer. These need only a few folders built again.
_QUICK = {
    "address": ["base_test", "graph_test", "om_test", "kernels_test", "quick_runtime_test"],
    "thread": ["base_test"],
}
# They run beside the tests, which keep only one core busy.
_CHECKS = [["lint"], *(["test", f"--sanitize={sanitizer}", "--quick"] for sanitizer in _QUICK)]


def _check(arguments: list[str]) -> subprocess.CompletedProcess[str]:
    command = ["nice", str(ROOT / "build.sh"), *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace"
    )


def _build_sh(command: str, *arguments: str, sanitizer: str = SANITIZER) -> bool:
    flags = [f"--sanitize={sanitizer}"] if sanitizer else []
    return subprocess.run([ROOT / "build.sh", command, *flags, *arguments]).returncode == 0


def _build(programs: list[str], for_pytest: bool) -> bool:
    targets = [*programs, *(["all"] if for_pytest else [])]
    return not targets or _build_sh("build", *targets)


def googletest_filters(name: str) -> dict[str, list[str]]:
    """The matching tests of each program. Reading the sources spares building the others."""
    filters: dict[str, list[str]] = {}
    for file in sorted(TESTS.glob("*/**/*_test.cc")):
        program = f"{file.relative_to(TESTS).parts[0]}_test"
        if not name:
            filters[program] = ["*"]
            continue
        for suite, test in _GOOGLETEST.findall(file.read_text()):
            if name.lower() in f"{file.relative_to(ROOT)} {suite}.{test}".lower():
                plain_typed_and_parameterised = ("{}.{}", "{}/*.{}", "*/{}.{}/*")
                patterns = [form.format(suite, test) for form in plain_typed_and_parameterised]
                filters.setdefault(program, []).extend(patterns)
    return filters


def pytest_arguments(name: str, matches_googletest: bool) -> list[str]:
    """What selects the matching Python tests; nothing if there can be none."""
    files = sorted(TESTS.rglob("test_*.py"))
    if not name:
        return [str(TESTS)]
    if "::" in name:
        return [name]
    by_path = [str(file) for file in files if name in str(file.relative_to(ROOT))]
    if name.startswith("tests/") or ("/" in name and by_path):
        return by_path
    if matches_googletest:
        # Starting pytest takes seconds, so ask for a sign that it is worth it.
        pattern = re.compile(rf"def test_\w*{re.escape(name)}", re.IGNORECASE)
        files = [
            file
            for file in files
            if name.lower() in str(file.relative_to(TESTS)).lower()
            or pattern.search(file.read_text())
        ]
    return [*map(str, files), "-k", name] if files else []


def _run(command: list[str], report_flag: str, fine: tuple[int, ...] = (0,)) -> Counter[str]:
    """Runs a program that writes a JUnit report, and counts its outcomes. A crash is a failure."""
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        status = subprocess.run([*command, f"{report_flag}{report}"], cwd=ROOT).returncode
        for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            tags = {child.tag for child in case}
            if tags & {"failure", "error"}:
                counts["failed"] += 1
            else:
                counts["skipped" if "skipped" in tags else "passed"] += 1
    if status not in fine and not counts["failed"]:
        print(f"{command[0]} ended with status {status}", flush=True)
        counts["failed"] += 1
    for text in sanitizers.take_reports():
        print(text, flush=True)
        counts["failed"] += 1
    return counts


def _run_all(filters: dict[str, list[str]], selection: list[str]) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as reports:
        if SANITIZER:
            sanitizers.report_into(Path(reports))
        for program, patterns in filters.items():
            flags = ["--gtest_brief=1", f"--gtest_filter={':'.join(patterns)}"]
            counts += _run([str(BUILD / "tests" / program), *flags], "--gtest_output=xml:")
        if selection:
            python = str(BUILD / "venv/bin/python") if SANITIZER else sys.executable
            pytest = [python, "-m", "pytest", "-q", *selection]
            counts += _run(pytest, "--junit-xml=", (0, _PYTEST_FOUND_NOTHING))
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="./build.sh test", description=__doc__)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("name", metavar="NAME", nargs="?", default="")
    which.add_argument("--quick", action="store_true", help="after --sanitize: only CI's share")
    args = parser.parse_args()
    name = args.name
    if args.quick and not SANITIZER:
        parser.error("--quick goes after --sanitize=address or --sanitize=thread")

    filters = googletest_filters(name)
    if args.quick or (SANITIZER == "thread" and not name):
        filters = {program: ["*"] for program in _QUICK[SANITIZER]}
    if "quick_runtime_test" in filters and not _build_sh(
        "build", "unchecked_folders", sanitizer=""
    ):
        return 1
    checks = _CHECKS if not name and not SANITIZER else []
    selection = [] if args.quick else pytest_arguments(name, bool(filters))
    # The checks must find nothing left to build in the folder that the tests run from.
    for_checks = ["unchecked_folders", "generated_sources"] if checks else []
    if not _build([*filters, *for_checks], for_pytest=bool(selection)):
        return 1
    with ThreadPoolExecutor(1) as beside:
        results = beside.map(_check, checks)
        counts = _run_all(filters, selection)
        for check in results:
            print(f"./build.sh {shlex.join(check.args[2:])}:\n{check.stdout}", flush=True)
            counts["failed"] += check.returncode != 0

    if not counts:
        print(f'error: no test matches "{name}"', file=sys.stderr)
        return 1
    if counts["skipped"]:
        print(f"{counts['skipped']} skipped or known to miss")
    print(f"{counts['passed']} passed, {counts['failed']} failed")
    return 1 if counts["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
