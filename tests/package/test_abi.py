"""The binary interface against its baseline, and the comparison against known breaks."""

import subprocess

import pytest

from scripts import abi, changelog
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
class Box { int first_; char second_; };
}
typedef struct { unsigned long struct_size; int threads; } openatc_options;
namespace openatc { inline namespace model_v1 { struct Wrapper { int handle; }; } }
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
    messages = abi.breaks(baseline, abi.describe(install_prefix), changelog.broken_names())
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
        ("int first_", "float first_", "ge::Box::(private 0): int at 0, but now float at 0"),
        ("int threads", "int more; int threads", "options::threads: int at 8, but now int at 12"),
    ],
)
def test_a_break_is_caught(recorded, tmp_path, old, new, message):
    current = describe(LIBRARY.replace(old, new), tmp_path)
    assert message in "\n".join(abi.breaks(recorded, current))


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("Count(int)", "Count(long)", "ge::Count"),
        ("int count", "long count", "aclPaint"),
        ("rows; int columns", "columns; int rows", "aclGrid"),
        ("Op", "Operation", "ge::Op"),
    ],
)
def test_a_break_passes_only_under_its_own_name(recorded, tmp_path, old, new, name):
    current = describe(LIBRARY.replace(old, new), tmp_path)
    assert abi.breaks(recorded, current, {name}) == []
    assert abi.breaks(recorded, current, {name[:-1], name + "s", "aclColour"}) != []


@pytest.mark.parametrize(
    ("old", "new"),
    [("first_", "renamed_"), ("threads;", "threads; long more;"), ("int handle", "long handle")],
)
def test_what_no_binary_relies_on_may_change(recorded, tmp_path, old, new):
    assert old in LIBRARY
    assert abi.breaks(recorded, describe(LIBRARY.replace(old, new), tmp_path)) == []


def test_additions_pass(recorded, tmp_path):
    source = LIBRARY.replace("ACL_GREEN", "ACL_GREEN, ACL_BLUE") + "namespace ge { void New() {} }"
    current = describe(source, tmp_path)
    assert len(current - recorded) == 2
    assert abi.breaks(recorded, current) == []
