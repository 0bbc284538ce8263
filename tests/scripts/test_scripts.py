import subprocess

import pytest

from scripts import layers, run_tests
from scripts.sources import ROOT

HEADERS = ["base/b.h", "graph/ir/ir.h", "om/file.proto", "include/graph/public.h", "runtime/r.h"]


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
    ],
)
def test_layers(tmp_path, source, header, is_allowed):
    for name in [*HEADERS, source]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / source).write_text(f'#include "{header}"\n')
    messages = layers.violations([tmp_path / source], tmp_path)
    assert [message.split(":")[0] for message in messages] == ([] if is_allowed else [source])


def test_a_name_selects_googletest_cases_by_name_or_file():
    assert (
        "FileTest.MappingSurvivesReplacement"
        in (run_tests.googletest_filters("mappingsurvives")["base_test"])
    )
    assert list(run_tests.googletest_filters("base/file_test")) == ["base_test"]


def test_a_name_selects_python_tests_by_path_or_case():
    assert run_tests.pytest_arguments("tests/scripts", False) == [__file__]
    assert run_tests.pytest_arguments("node/abs", False)[-2:] == ["-k", "node/abs"]


def test_a_name_that_matches_nothing_fails():
    result = subprocess.run(
        [ROOT / "build.sh", "test", "tests/nowhere"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "no test matches" in result.stderr
