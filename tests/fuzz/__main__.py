"""Fuzzes the readers, and reports each kind of fault with an input that shows it."""

import argparse
import os
import re
import subprocess
import sys

from scripts.sources import ROOT
from tests.fuzz import seeds

FUZZER = ROOT / "build/address/tests/fuzzer"
LIMITS = ["-timeout=10", "-malloc_limit_mb=512", "-rss_limit_mb=2048"]
_PROGRESS = re.compile(r"#(\d+): cov: (\d+)")


def fuzzer(target, *arguments, symbolize=True):
    """Returns the exit status and the report."""
    options = f"halt_on_error=1:print_stacktrace=1:symbolize={symbolize:d}"
    environment = {**os.environ, "ASAN_OPTIONS": f"{options}:quarantine_size_mb=32"}
    environment["UBSAN_OPTIONS"] = options
    environment.pop("ASCEND_CUSTOM_OPP_PATH", None)
    command = [FUZZER, f"--target={target}", *LIMITS, *arguments]
    done = subprocess.run(
        command, cwd=ROOT, env=environment, stderr=subprocess.PIPE, text=True, errors="replace"
    )
    return done.returncode, done.stderr


def faults_folder(target):
    folder = seeds.WORK / target / "faults"
    folder.mkdir(exist_ok=True)
    return folder


def search(target, seconds):
    """Goes on past each fault. Returns the counts of inputs and of edges that they reached."""
    corpus = seeds.corpus(target)
    _, log = fuzzer(
        target,
        corpus,
        "-fork=1",
        "-ignore_crashes=1",
        f"-max_total_time={seconds}",
        f"-max_len={seeds.MAX_BYTES}",
        f"-dict={corpus.with_name('dictionary')}",
        f"-artifact_prefix={faults_folder(target)}/",
        symbolize=False,
    )
    progress = _PROGRESS.findall(log)
    if not progress:
        sys.exit(f"{log}\nerror: the fuzzer for {target} did not run")
    return tuple(map(int, progress[-1]))


def standing_faults(target):
    """Tries the kept inputs again, and drops those that are now harmless."""
    kinds = {}
    for file in sorted(faults_folder(target).iterdir(), key=lambda file: file.stat().st_size):
        status, report = fuzzer(target, file)
        if status == 0:
            file.unlink()
        else:
            summary = re.search(r"SUMMARY: .*", report)
            kinds.setdefault(summary[0] if summary else report, (file, report))
    return list(kinds.values())


def main():
    parser = argparse.ArgumentParser(prog="./build.sh fuzz", description=__doc__)
    parser.add_argument("target", nargs="?", choices=seeds.TARGETS, help="by default, each in turn")
    parser.add_argument(
        "--seconds", type=int, default=600, help="for each; 0 only tries old faults"
    )
    arguments = parser.parse_args()
    if not (seeds.WORK / seeds.TARGETS[-1] / "dictionary").exists():
        print(f"Making the first inputs in {seeds.WORK}", flush=True)
        seeds.make_seeds()
    count = 0
    for target in [arguments.target] if arguments.target else seeds.TARGETS:
        if arguments.seconds > 0:
            inputs, edges = search(target, arguments.seconds)
            print(f"{target}: {inputs} inputs reached {edges} edges", flush=True)
        for file, report in standing_faults(target):
            print(f"{report}\nTo repeat it: {FUZZER} --target={target} {file}\n", flush=True)
            count += 1
    print(f"{count} kinds of fault")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
