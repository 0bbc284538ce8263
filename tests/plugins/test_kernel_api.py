"""Schemas, kernels and the operator list of openatc/kernel.h."""

import re
from pathlib import Path

import numpy as np
import pytest
from plugin_helpers import (
    OPERATORS,
    atc,
    command,
    custom_model,
    floats,
    make_package,
    succeeded,
)

from error_helpers import refused
from onnx_helpers import assert_close, load, node_model, random, run

pytestmark = [
    pytest.mark.usefixtures("on_path"),
    pytest.mark.filterwarnings("ignore:.*is refused"),
]


@pytest.fixture(scope="module")
def root(toolchain, tmp_path_factory):
    flags = ("-std=c++11", "-Wpedantic", "-D_GLIBCXX_USE_CXX11_ABI=0")
    library = toolchain.build("kernel_api.cc", *flags)
    return make_package(tmp_path_factory.mktemp("kernel_api"), {OPERATORS: library})


@pytest.fixture
def on_path(root, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(root))


def weighted_sum(attributes="<weights = [2.0, -1.0]>", second="float[M]"):
    return custom_model(f"""g (float[N] a, {second} b) => (float[N] y, int64[2] calls) {{
        [mine] y, calls = test.WeightedSum{attributes}(a, b) }}""")


def test_state_lasts_and_prepare_follows_the_shapes():
    model = load(weighted_sum(), threads=2)
    for size, calls in [(3, [1, 1]), (3, [1, 2]), (5000, [2, 3]), (0, [3, 4]), (3, [4, 5])]:
        a, b = random(size), random(size, seed=1)
        assert_close(model.run([a, b]), [2 * a - b + 0.5, np.array(calls)])


def test_a_rule_refuses_shapes():
    model = load(weighted_sum())
    with refused("the shape rule of WeightedSum", "the shapes differ", code="PLUGIN_FAILED"):
        model.run([floats(1), floats(1, 2)])


def test_the_schema_is_checked():
    with refused("input x is i32", "takes f32"):
        load(weighted_sum(second="int32[M]"))
    with refused("required attribute", "weights"):
        load(weighted_sum(attributes=""))


def test_a_constructor_fails_the_load():
    with refused("mine", "one weight for each input", code="PLUGIN_FAILED"):
        load(weighted_sum("<weights = [1.0]>"))


def test_a_rule_reads_values():
    model = load(custom_model("g (int64 n) => (int64[K] y) { y = test.Steps(n) }"))
    for count in (4, 0, 2):
        assert_close(model.run([np.array(count)]), [3 * np.arange(count)])
    with refused("would have the shape [-5]", code="PLUGIN_FAILED"):
        model.run([np.array(-5)])


def spell(**attributes):
    return run(*node_model("Spell", [floats(1)], domain="test", **attributes))[0].tobytes()


def test_a_kernel_sizes_its_output():
    assert spell() == b"abc"
    assert spell(word="operator", upper=1) == b"OPERATOR"


@pytest.mark.parametrize(
    ("word", "phrase"),
    [
        ("forget", "did not make output 0"),
        ("misread", "the attribute upper has another type"),
        ("stray", "the node has no output 1"),
        ("greed", "the kernel of Spell"),
    ],
)
def test_a_faulty_kernel_fails_the_run(word, phrase):
    with refused(phrase, code="PLUGIN_FAILED"):
        spell(word=word)


def test_strings_of_a_rank_that_only_the_run_knows():
    x = np.array([["a\0b", ""], ["é", "long " * 9]], object)
    assert_close(run(*node_model("Words", [x], domain="test", extra=0)), [(x + x)[..., None]])
    with refused("has no element 4", code="PLUGIN_FAILED"):
        run(*node_model("Words", [x], domain="test", extra=1))


def test_strings_are_refused_without_the_flag():
    with refused("takes and gives no string", code="UNSUPPORTED"):
        run(*node_model("Spell", [np.array(["a"], object)], domain="test"))


def test_the_list_has_schemas_and_prototypes(root, package, monkeypatch):
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", f"{root}:{package}")
    (text,) = run(*node_model("Listing", [floats(1)], domain="test"))
    rows = {row[0]: row[1:] for row in (r.split("|") for r in text.tobytes().decode().splitlines())}
    library = str(next(root.rglob("*.so")))
    ports = [" x:2:T:2", " y:0:T:0 calls:0::128"]
    assert rows["WeightedSum"] == ["Adds tensors.", *ports, " weights! bias", " cpu", library]
    assert rows["Steps"] == ["", " count:0::0", " y:0::0", " step=3", " cpu", library]
    assert rows["Counted"] == ["", " x:2::0*N", " y:0::0", " N!", " cuda opencl", library]
    assert rows["Probe"][1].startswith(" x:0::0") and rows["Probe"][-1].startswith(str(package))
    assert list(rows) == sorted(rows) and not {"Idle", "Twins"} & set(rows)


def test_refused_registrations_get_a_warning(root, tmp_path):
    warnings = succeeded(atc(weighted_sum(), tmp_path, packages=[root]))
    assert re.search("the kernel of Idle, in .* is refused: it has no `run`", warnings)
    assert re.search("the schema of Twins, in .* is refused: each port needs a name", warnings)


def test_the_c_header_is_c99(install_prefix):
    header = install_prefix / "include/openatc/kernel_c.h"
    flags = ["-std=c99", "-Wall", "-Wpedantic", "-Werror", f"-I{install_prefix}/include"]
    succeeded(command("gcc", *flags, "-fsyntax-only", "-include", header, "-xc", "/dev/null"))


def test_the_manual(toolchain, tmp_path, monkeypatch):
    page = (Path(__file__).resolve().parents[2] / "docs/kernel-api.md").read_text()
    (tmp_path / "manual.cc").write_text(re.search(r"```cpp\n(.*?)```", page, re.S)[1])
    package = make_package(tmp_path, {OPERATORS: toolchain.build(tmp_path / "manual.cc")})
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
    (y,) = run(*node_model("Scale", [floats(1, 2)], domain="com.example", factor=2.5))
    assert y.tolist() == [2.5, 5]
