from xml.etree import ElementTree

import pytest

from bench.errors import BenchError
from bench.report import milliseconds, replace_section, write_report
from bench.rounds import speedup, speedup_over_fastest, turn_order
from bench.speed import Case, speed_report

ENGINES = ["openatc", "onnxruntime", "openvino"]


def case(title, *milliseconds_by_engine):
    times = zip(ENGINES, milliseconds_by_engine, strict=True)
    return Case(title, 1, {engine: [time / 1e3] for engine, time in times})


def cells(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def test_speedup_pairs_the_rounds():
    # The ratio of the medians would be 1.5.
    assert speedup([1, 2, 10], [2, 3, 30]) == 2


def test_the_fastest_peer_is_one_peer_throughout():
    assert speedup_over_fastest([1, 1, 1], [[1, 3, 3], [4, 1, 4]]) == 3
    assert speedup_over_fastest([1], []) is None


def test_every_engine_takes_every_place():
    assert ["".join(turn_order("abc", i)) for i in range(4)] == ["abc", "bca", "cab", "abc"]


def test_times_have_three_digits():
    assert [milliseconds(s) for s in (1.2341, 0.01234, 4.2e-6)] == ["1234", "12.3", "0.00420"]


def test_table_has_ratios_and_their_geometric_mean():
    report = speed_report([case("a", 10, 80, 90), case("b", 4, 3, 2)], ENGINES)
    assert cells(report.table) == [
        ["a", "1", "10.0", "80.0 (8.00x)", "90.0 (9.00x)", "8.00x"],
        ["b", "1", "4.00", "3.00 (0.75x)", "2.00 (0.50x)", "0.50x"],
        ["Geometric mean", "", "", "", "", "**2.00x**"],
    ]


def test_there_is_no_mean_when_we_fail_a_case():
    failed = Case("b", 1, {"onnxruntime": [0.003]}, failed={"openatc"})
    report = speed_report([case("a", 10, 80, 90), failed], ENGINES)
    assert cells(report.table)[1:] == [["b", "1", "failed", "3.00", "", ""]]


def test_only_the_marked_section_is_rewritten():
    page = "a\n<!-- bench:x -->\n{}\n<!-- /bench:x -->\nb\n<!-- bench:x-y -->c<!-- /bench:x-y -->"
    assert replace_section(page.format("old"), "x", "new") == page.format("new")
    assert replace_section("a\n", "x", "new") == "a\n\n<!-- bench:x -->\nnew\n<!-- /bench:x -->\n"
    with pytest.raises(BenchError, match="no <!-- /bench:x -->"):
        replace_section("<!-- bench:x -->\nthe rest of the manual", "x", "new")


def test_the_chart_is_linked_and_to_scale(tmp_path):
    report = speed_report([case("a & b", 1, 2, 4)], ENGINES)
    write_report(tmp_path / "page.md", "speed", report, report.table)
    assert "(page-speed.svg)" in (tmp_path / "page.md").read_text()
    _background, *bars = ElementTree.parse(tmp_path / "page-speed.svg").findall("{*}rect")
    widths = [int(bar.attrib["width"]) for bar in bars]
    assert [width / widths[0] for width in widths] == [1, 2, 4]
