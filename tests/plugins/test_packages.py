"""How packages are found, ranked and refused."""

import os
import re
import shutil
import subprocess
import sys
import warnings

import pytest
from plugin_helpers import (
    OPERATORS,
    PARSERS,
    atc,
    command,
    custom_model,
    failed,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

from file_samples import PLACEHOLDERS, WAYS_TO_SAVE
from onnx_helpers import run

X = floats(5)
ANSWER = custom_model("g (float[1] x) => (float y) { y = test.Answer(x) }")
NEGATE = custom_model("g (float[1] x) => (float[1] y) { y = Neg(x) }", opset=13)


@pytest.fixture
def answer(toolchain, tmp_path):
    def make(name, *flags, folder=OPERATORS):
        return make_package(tmp_path / name, {folder: toolchain.build("answer.cc", *flags)})

    return make


def compile_and_run(folder, model=ANSWER, **environment):
    """The result, and what the compiler said."""
    said = succeeded(atc(model, folder, **environment))
    succeeded(omtool_run(folder, X, **environment))
    return output(folder).item(), said


def test_no_later_package_stands_in_for_a_refused_class(answer, tmp_path):
    packages = [answer("one", "-DREFUSED_CLASS"), answer("two", "-DANSWER=2")]
    said = failed(atc(ANSWER, tmp_path, packages=packages))
    assert '"tpu" is not a device' in said and "no library implements" in said


def test_a_kernel_gets_the_prototype_of_its_own_package(answer, tmp_path):
    one = answer("one", "-DNO_CLASS", "-DEXTRA_INPUT")
    answer("two", "-DNO_CLASS", folder="op_proto")
    two = answer("two", "-DNO_PROTOTYPE")
    succeeded(atc(ANSWER, tmp_path, packages=[one, two]))
    succeeded(omtool_run(tmp_path, X, packages=[two]))
    assert output(tmp_path).item() == 1


def test_the_earlier_package_wins_and_the_clash_is_reported(answer, tmp_path):
    one, two = answer("one"), answer("two", "-DANSWER=2")
    value, said = compile_and_run(tmp_path, packages=[one, "", tmp_path / "absent", two])
    assert value == 1
    assert f"Answer is implemented by both {one}/" in said and f"and {two}/" in said
    assert "test::1::Answer is mapped by both" in said
    assert compile_and_run(tmp_path, packages=[two, one])[0] == 2
    assert "clash" not in compile_and_run(tmp_path, packages=[one, one])[1]


def test_vendors_come_after_the_custom_path(answer, tmp_path):
    one = answer("opp/vendors/one", folder="op_proto")
    answer("opp/vendors/two", "-DANSWER=2")
    (tmp_path / "opp/vendors/config.ini").write_text("load_priority=two, one\nignored=one\n")
    opp = {"ASCEND_OPP_PATH": str(tmp_path / "opp")}
    assert compile_and_run(tmp_path, **opp)[0] == 2
    assert compile_and_run(tmp_path, packages=[one], **opp)[0] == 1


def test_the_vendors_list_as_people_save_it(tmp_path):
    def listed(content):
        (tmp_path / "vendors/config.ini").write_bytes(content)
        environment = {**os.environ, "ASCEND_OPP_PATH": str(tmp_path)}
        done = subprocess.run(
            ["opptool", "list", "--loaded"], env=environment, capture_output=True, text=True
        )
        return re.findall(r"vendors/(one|two)\b", done.stdout), done.stderr

    for name in ("one", "two"):
        (tmp_path / "vendors" / name).mkdir(parents=True)
    contents = [save("load_priority=two,one\n") for save in WAYS_TO_SAVE.values()]
    contents += [b"# a=b\n\n[vendors]\nload_priority = \"two\", 'one'  # first wins"]
    for content in contents:
        assert listed(content)[0] == ["two", "one"], content
    assert "typographic quote" in listed("load_priority=“two”".encode())[1]
    assert "no line such as load_priority=a,b" in listed(b"two,one")[1]


def test_a_later_compile_in_one_process_sees_the_changes(answer, tmp_path, monkeypatch):
    def ask(package):
        monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            return run(ANSWER, {"x": X})[0].item()

    one, two = answer("one"), answer("two", "-DANSWER=2")
    assert [ask(one), ask(two), ask(one)] == [1, 2, 1]
    with pytest.raises(ValueError, match="test::1::Answer"):
        ask(tmp_path)
    shutil.rmtree(one)
    assert ask(answer("one", "-DANSWER=2")) == 2


def test_a_plugin_replaces_a_built_in_only_at_its_own_version(answer, tmp_path):
    def neg(opset):
        return custom_model("g (float[1] x) => (float[1] y) { y = Neg(x) }", opset=opset)

    packages = [answer("one")]
    value, said = compile_and_run(tmp_path, neg(13), packages=packages)
    assert value == 1 and "ai.onnx::13::Neg" in said and "built-in" in said
    assert compile_and_run(tmp_path, neg(14), packages=packages)[0] == -5


def test_another_definition_at_load_is_refused_and_both_are_shown(answer, tmp_path):
    succeeded(atc(ANSWER, tmp_path, packages=[answer("one")]))
    error = failed(omtool_run(tmp_path, X, packages=[answer("other", "-DEXTRA_INPUT")]))
    assert "Answer(x) -> (y)" in error and "Answer(x, extra?) -> (y)" in error


def test_a_missing_operator_library(libraries, package, tmp_path):
    model = custom_model("g (float[1] x) => (float[1] y) { y = test.Increment(x) }")
    parsers = make_package(tmp_path / "parsers", {PARSERS: libraries[PARSERS]})
    error = failed(atc(model, tmp_path, packages=[parsers]))
    assert "Increment" in error and str(parsers) in error and "op_graph/lib" in error

    succeeded(atc(model, tmp_path, packages=[package]))
    error = failed(omtool_run(tmp_path, X, packages=[parsers]))
    assert "Increment" in error and "libop_graph.so" in error and str(parsers) in error


def test_the_runtime_loads_no_parser_plugin(answer, tmp_path):
    package = answer("one")
    succeeded(atc(ANSWER, tmp_path, packages=[package]))
    (package / PARSERS).mkdir(parents=True)
    (package / PARSERS / "libjunk.so").write_text("not a library")
    assert "libjunk.so" in failed(atc(ANSWER, tmp_path, packages=[package]))
    assert "libjunk.so" not in succeeded(omtool_run(tmp_path, X, packages=[package]))


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("-DMISSING_SYMBOL", "undefined symbol: _Z18NotDefinedAnywherev"),
        ("-DOPENATC_INTERFACE_VERSION=1000", "built for plugin interface version 1000"),
    ],
)
def test_a_library_that_cannot_load_is_named_with_the_reason(answer, tmp_path, flag, reason):
    package = answer("broken", flag)
    error = failed(atc(ANSWER, tmp_path, packages=[package])).split("error:")[1]
    assert f"cannot load {package}/{OPERATORS}/libop_graph.so" in error and reason in error


@pytest.fixture
def broken_kernels(answer):
    """A package that cannot load, and that plainly has no parser plugin."""
    return answer("broken", "-DMISSING_SYMBOL", "-DNO_PARSER")


def test_a_lower_package_does_not_stand_in_for_one_that_cannot_load(
    answer, broken_kernels, tmp_path
):
    two = answer("two", "-DANSWER=2")
    assert compile_and_run(tmp_path, packages=[two, broken_kernels])[0] == 2
    packages = [broken_kernels, two]
    for result in (
        omtool_run(tmp_path, X, packages=packages),
        atc(ANSWER, tmp_path, packages=packages),
    ):
        error = failed(result).split("error:")[1]
        assert "Answer" in error and f"cannot load {broken_kernels}/" in error


def test_a_library_beside_one_that_cannot_load_still_serves(answer, broken_kernels, tmp_path):
    """As when a package has a library for a device whose driver is missing."""
    library = next(answer("two", "-DANSWER=2").rglob("*.so"))
    shutil.copy(library, broken_kernels / OPERATORS / "libz.so")
    assert compile_and_run(tmp_path, packages=[broken_kernels])[0] == 2


def test_a_built_in_does_not_stand_in_for_a_plugin_that_cannot_load(answer, tmp_path):
    error = failed(atc(NEGATE, tmp_path, packages=[answer("broken", "-DMISSING_SYMBOL")]))
    assert "replaces a built-in operator" in error and "undefined symbol" in error


def test_nor_does_a_built_in_function_or_ge_operator(package, broken_kernels, tmp_path):
    model = custom_model("g (float[1] x) => (float[1] y) { y = ge.Relu(x) }")
    assert compile_and_run(tmp_path, model, packages=[package])[0] == 5
    error = failed(atc(model, tmp_path, packages=[package, broken_kernels])).split("error:")[1]
    assert "Relu" in error and "may hold this operator" in error

    script = "import openatc.ops; openatc.ops.Gelu([1.0])"
    result = command(sys.executable, "-c", script, packages=[broken_kernels])
    assert "may hold this operator" in failed(result)


def test_kernels_that_cannot_load_do_not_stop_a_model_of_built_ins(broken_kernels, tmp_path):
    value, said = compile_and_run(tmp_path, NEGATE, packages=[broken_kernels])
    assert value == -5 and "warning: cannot load" in said


def test_nothing_stands_in_for_what_cannot_be_listed(answer, tmp_path):
    answer("opp/built-in", "-DANSWER=2")
    opp = {"ASCEND_OPP_PATH": str(tmp_path / "opp")}
    assert compile_and_run(tmp_path, **opp)[0] == 2

    (tmp_path / "loop").mkdir()
    (tmp_path / "loop/op_proto").symlink_to("op_proto")
    error = failed(omtool_run(tmp_path, X, packages=[tmp_path / "loop"], **opp))
    assert f"cannot read {tmp_path}/loop/op_proto" in error

    (tmp_path / "opp/vendors").mkdir()
    (tmp_path / "opp/vendors/config.ini").write_text("priority=one")
    for result in (omtool_run(tmp_path, X, **opp), atc(NEGATE, tmp_path, **opp)):
        assert "config.ini: it has no line such as" in failed(result).split("error:")[1]


def test_the_attribute_files_of_macos_are_no_libraries(answer, tmp_path):
    package = answer("one")
    (package / OPERATORS / "._libop_graph.so").write_bytes(b"\0\5\26\7Mac OS X")
    value, said = compile_and_run(tmp_path, packages=[package])
    assert value == 1 and "cannot load" not in said


def test_a_library_that_is_cut_short(answer, tmp_path):
    package = answer("cut")
    library = package / OPERATORS / "libop_graph.so"
    library.write_bytes(library.read_bytes()[:9000])
    assert "cut short" in failed(atc(ANSWER, tmp_path, packages=[package]))
    for words, content in PLACEHOLDERS.items():
        library.write_bytes(content)
        assert words in failed(atc(ANSWER, tmp_path, packages=[package]))


def test_three_unknown_operators_get_one_report(package, tmp_path):
    model = custom_model(
        """g (float[1] x) => (float[1] y) {
            a = test.Probes(x)
            b = test.Probes(a)
            c = test.Nothing(b)
            y = test.Describe(c) }""",
        version=0,
    )
    error = failed(atc(model, tmp_path, packages=[package]))
    assert error.count("error:") == 1 and "PARAM_INVALID" in error and str(package) in error
    for words in ("test::0::Probes", "2 nodes", "test::0::Nothing", "test::0::Describe", "1, 3"):
        assert words in error
    assert not (tmp_path / "model.om").exists()
