import subprocess

import pytest

from scripts import layers, run_tests
from scripts.sources import ROOT

HEADERS = [
    "base/b.h",
    "graph/ir/ir.h",
    "om/file.proto",
    "include/graph/public.h",
    "include/openatc/own.h",
    "runtime/r.h",
    "plugin/p.h",
    "plugin/ge/g.h",
    "plugin/python/y.h",
    "compat/shared.h",
    "compat/acl/a.h",
    "kernels/gemm/g.h",
    "kernels/attention/a.h",
    "atc/cann/c.h",
]


@pytest.mark.parametrize(
    ("source", "header", "is_allowed"),
    [
        ("graph/a.cc", "base/b.h", True),
        ("runtime/a.cc", "base/b.h", True),
        ("compat/a.cc", "graph/public.h", True),
        ("kernels/a.cc", "vector", True),
        ("kernels/a.cc", "graph/ir/ir.h", False),
        ("compat/a.cc", "graph/ir/ir.h", False),
        ("include/a.h", "base/b.h", False),
        ("graph/a.cc", "../runtime/r.h", False),
        ("graph/a.cc", "om/file.pb.h", False),
        ("device/a.cc", "graph/ir/ir.h", False),
        ("passes/a.cc", "runtime/r.h", False),
        ("register/nodes/a.cc", "plugin/p.h", False),
        ("runtime/a.cc", "plugin/p.h", True),
        ("runtime/a.cc", "plugin/ge/g.h", False),
        ("runtime/a.cc", "openatc/own.h", True),
        ("runtime/a.cc", "graph/public.h", False),
        ("plugin/a.cc", "plugin/python/y.h", False),
        ("plugin/api/a.cc", "plugin/p.h", True),
        ("plugin/api/a.cc", "plugin/ge/g.h", False),
        ("parser/plugin/a.cc", "plugin/ge/g.h", True),
        ("tools/omtool/a.cc", "plugin/ge/g.h", False),
        ("compat/horizon/a.cc", "compat/shared.h", True),
        ("compat/horizon/a.cc", "compat/acl/a.h", False),
        ("compat/acl/rtc/a.cc", "compat/acl/a.h", True),
        ("kernels/conv/a.cc", "kernels/gemm/g.h", True),
        ("kernels/conv/a.cc", "kernels/attention/a.h", False),
        ("kernels/new/a.cc", "kernels/gemm/g.h", False),
        ("atc/a.cc", "atc/cann/c.h", True),
        ("atc/calibrate/a.cc", "atc/cann/c.h", False),
    ],
)
def test_layers(tmp_path, source, header, is_allowed):
    messages = layer_messages(tmp_path, source, f'#include "{header}"\n')
    assert [message.split(":")[0] for message in messages] == ([] if is_allowed else [source])


def layer_messages(root, source, text):
    for name in [*HEADERS, source]:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    (root / source).write_text(text)
    return layers.violations([root / source], root)


@pytest.mark.parametrize("folder", ["register/nodes", "runtime", "passes"])
@pytest.mark.parametrize(
    "name", ["ge::Operator", "GeOperator", "FindPythonForm", "PyObject", "aclrtStream"]
)
def test_the_core_names_no_dialect(tmp_path, folder, name):
    (message,) = layer_messages(tmp_path, f"{folder}/a.cc", f"char c = '\"'; {name} x; // \"\n")
    assert f"names {name}," in message
    harmless = f'// {name}\nGet(Gemm("{name}"), image::size); /* {name} */'
    assert layer_messages(tmp_path, f"{folder}/a.cc", harmless) == []
    assert layer_messages(tmp_path, "parser/plugin/a.cc", f"{name} x;") == []


def test_no_internal_header_reads_as_an_installed_one(tmp_path):
    (message,) = layer_messages(tmp_path, "graph/type.h", "")
    assert "installed headers also begin with graph/" in message
    assert layer_messages(tmp_path, "graph/shapes/type.h", "") == []


def test_a_name_selects_googletest_cases_by_name_or_file():
    assert (
        "FileTest.MappingSurvivesReplacement"
        in (run_tests.googletest_filters("mappingsurvives")["base_test"])
    )
    assert list(run_tests.googletest_filters("base/file_test")) == ["base_test"]


def test_a_name_selects_python_tests_by_path_or_case():
    assert run_tests.pytest_arguments("tests/scripts/test_scr", False) == [__file__]
    assert run_tests.pytest_arguments("node/abs", False)[-2:] == ["-k", "node/abs"]


def test_a_name_that_matches_nothing_fails():
    result = subprocess.run(
        [ROOT / "build.sh", "test", "tests/nowhere"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "no test matches" in result.stderr
