"""Results as Markdown, and their place in the manual."""

import math
import os
import platform
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bench.chart import bar_chart
from bench.errors import BenchError


@dataclass(frozen=True)
class Report:
    table: str
    legend: str
    # For the chart: seconds by case, then by engine.
    bars: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def markdown(self, conditions: str, command: str) -> str:
        prose = textwrap.fill(f"{self.legend} {conditions}", 100, break_on_hyphens=False)
        return f"{self.table}\n\n{prose}\n\nMeasured with `{command}`."


def milliseconds(seconds: float) -> str:
    """With three significant digits, and never an exponent."""
    value = seconds * 1e3
    return f"{value:.{max(0, 2 - math.floor(math.log10(value)))}f}"


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(3, *map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    padded = (map(str.ljust, line, widths) for line in lines)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in padded)


def cpu_info() -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def cpu_flags() -> set[str]:
    return set(cpu_info().get("flags", "").split())


def hardware() -> str:
    cpu, flags = cpu_info(), cpu_flags()
    widest_first = {"amx_tile": "AVX-512, AMX", "avx512f": "AVX-512", "avx2": "AVX2"}
    vectors = next(
        (widest_first[flag] for flag in widest_first if flag in flags), platform.machine()
    )
    return f"{cpu.get('model name', 'CPU')} ({vectors}), {len(os.sched_getaffinity(0))} cores"


def replace_section(page: str, section: str, body: str) -> str:
    """Rewrites what is between the section's markers, or adds the section at the end."""
    begin, end = f"<!-- bench:{section} -->", f"<!-- /bench:{section} -->"
    marked = f"{begin}\n{body}\n{end}"
    before, found, rest = page.partition(begin)
    if not found:
        return f"{page.rstrip()}\n\n{marked}\n"
    _, closed, after = rest.partition(end)
    if not closed:
        raise BenchError(f"the page has {begin} but no {end} after it; add that line")
    return before + marked + after


def write_report(page: Path, section: str, report: Report, markdown: str) -> None:
    """Puts the table in the page, and the chart in a file beside it."""
    chart = page.with_name(f"{page.stem}-{section}.svg")
    if report.bars:
        markdown += f"\n\n![The table as a bar chart]({chart.name})"
    old = page.read_text() if page.exists() else "# Performance\n"
    new = replace_section(old, section, markdown)
    page.parent.mkdir(exist_ok=True)
    page.write_text(new)
    if report.bars:
        chart.write_text(bar_chart(report.bars, label=lambda s: f"{milliseconds(s)} ms"))
