"""Collects the sanitizers' reports from this process and from all that it starts.

They go to files, since a test may hide the output of a program, or expect it to fail.
"""

import os
import re
from pathlib import Path

_FOLDER = "OPENATC_SANITIZER_REPORTS"
# A refused allocation, which the program then handles, and a note from the child of a fork.
_HARMLESS = re.compile(
    r"==\d+==(WARNING: \w+Sanitizer failed to allocate \w+ bytes"
    r"|Running thread \d+ was not suspended\. False leaks are possible\.)\n"
)


def report_into(folder: Path) -> None:
    """Holds for the processes that are started from now on."""
    os.environ[_FOLDER] = str(folder)
    for name in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
        os.environ[name] = f'{os.environ.get(name, "")}:log_path="{folder}/report"'


def take_reports() -> list[str]:
    """What has been reported since the last call: one text for each process."""
    reports = []
    for file in sorted(Path(os.environ[_FOLDER]).iterdir()) if _FOLDER in os.environ else ():
        # The file stays, since a process that lives on keeps it open. It then writes after a hole.
        with file.open("r+", errors="replace") as stream:
            text = stream.read()
            if text:
                stream.truncate(0)
        if report := _HARMLESS.sub("", text.replace("\0", "")).strip():
            reports.append(report)
    return reports
