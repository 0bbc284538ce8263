"""The binary interface against its baseline, and the comparison against known breaks."""

import subprocess

import pytest

from scripts import abi
from scripts.sources import ROOT

LIBRARY = """
typedef enum { ACL_RED, ACL_GREEN } aclColour;
enum { ACL_LIMIT = 7 };
typedef struct { int rows; int columns; char name[8]; } aclGrid;
extern "C" int aclPaint(aclGrid* grid, int count) { return 0; }
namespace ge {
struct Op { virtual int Prepare(); virtual int Run(); };
int Op::Prepare() { return 0; }
int Op::Run() { return 0; }
int Count(int) { return 0; }
}
"""


def describe(source, prefix):
    for folder in ("include", "lib"):
        (prefix / folder).mkdir()
    (prefix / "include/all.h").write_text(source)
    link = ["-shared", "-fPIC", f"-Wl,--version-script={ROOT}/cmake/exports.map"]
    subprocess.run(
        ["g++", "-xc++", "include/all.h", *link, "-o", "lib/libopenatc.so"], cwd=prefix, check=True
    )
    return abi.describe(prefix)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    return describe(LIBRARY, tmp_path_factory.mktemp("abi"))


def test_the_install_keeps_the_recorded_interface(install_prefix):
    baseline = abi.read_baseline()
    kinds = {fact.split()[0] for fact in baseline}
    assert kinds == {"symbol", "function", "type", "member", "virtual", "value"}
    messages = abi.breaks(baseline, abi.describe(install_prefix))
    assert not messages, "\n".join(messages)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Count(int)", "Count(long)", "symbol _ZN2ge5CountEi: libopenatc.so, but now gone"),
        ("int count", "long count", "function aclPaint: int(aclGrid*, int), but now"),
        ("ACL_RED,", "ACL_RED, ACL_BLUE,", "ACL_GREEN: 1, but now 2"),
        ("= 7", "= 8", "ACL_LIMIT: 7, but now 8"),
        ("rows; int columns", "columns; int rows", "aclGrid::rows: int at 0, but now int at 4"),
        ("[8];", "[8]; int more;", "type aclGrid: 16 bytes"),
        ("Prepare(); virtual int Run()", "Run(); virtual int Prepare()", "Run: int(ge::Op*) in"),
        ("Run(); }", "Run(); virtual void End() {} }", "but now 8 bytes, 3 virtual functions"),
    ],
)
def test_a_break_is_caught(recorded, tmp_path, old, new, message):
    current = describe(LIBRARY.replace(old, new), tmp_path)
    assert message in "\n".join(abi.breaks(recorded, current))


def test_additions_pass(recorded, tmp_path):
    source = LIBRARY.replace("ACL_GREEN", "ACL_GREEN, ACL_BLUE") + "namespace ge { void New() {} }"
    current = describe(source, tmp_path)
    assert len(current - recorded) == 2
    assert abi.breaks(recorded, current) == []
