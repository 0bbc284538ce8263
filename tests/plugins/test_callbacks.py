"""The callbacks of an operator's class, its rules, and its contexts."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from plugin_helpers import (
    atc,
    custom_model,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

import openatc
from error_helpers import refused
from onnx_helpers import check, load, random, run

pytestmark = pytest.mark.usefixtures("with_package")


def probe(attributes="", dim="2", dtype="float"):
    node = f"[mine] y = test.Probe<alpha = 3.0{attributes}>(x)"
    return custom_model(f"g ({dtype}[{dim}] x) => ({dtype}[{dim}] y) {{ {node} }}")


def without_rules(lines):
    return [line for line in lines if not line.startswith("Infer")]


def test_two_nodes_run_in_a_new_process_without_the_sources(libraries, tmp_path, probe_log):
    package = make_package(tmp_path / "package", libraries)
    model = custom_model("""g (float[2] x) => (float[2] a, float[2] b) {
        [first] a = test.Probe<alpha = 2.0>(x)
        [second] b = test.Probe<alpha = -5.0>(x) }""")
    succeeded(atc(model, tmp_path, packages=[package]))
    compiling = probe_log()
    assert {"InferShape first 2", "InferDataType second 2"} <= set(compiling)
    assert without_rules(compiling) == [
        "Compile first 2",
        "Serialize",
        "Compile second 2",
        "Serialize",
    ]

    (tmp_path / "model.onnx").unlink()
    shutil.rmtree(package / "framework")
    succeeded(omtool_run(tmp_path, floats(1, 2), packages=[package]))
    assert (output(tmp_path, 0).tolist(), output(tmp_path, 1).tolist()) == ([2, 4], [-5, -10])
    assert without_rules(probe_log()) == [
        *["Deserialize"] * 2,
        *["UpdateHostArgs first 2", "Execute first 2"],
        *["UpdateHostArgs second 2", "Execute second 2"],
    ]


def test_update_host_args_runs_only_when_an_address_changes(probe_log):
    model = load(
        custom_model("""g (float[N] x) => (float[N] y) {
            a = Neg(x)
            [inner] b = test.Probe<alpha = 2.0>(a)
            y = Neg(b) }""")
    )
    probe_log()
    for _ in range(3):
        assert model.run({"x": floats(1, 2)})[0].tolist() == [2, 4]
    assert without_rules(probe_log()) == ["UpdateHostArgs inner 2", *["Execute inner 2"] * 3]

    # Execute fails if it finds other addresses than those it was last told of.
    edge = load(probe(dim="N"))
    inputs = [random(size) for size in (5, 5, 70_000, 5, 0)]
    for x in inputs:
        np.testing.assert_array_equal(edge.run({"x": x})[0], 3 * x)


def test_callbacks_see_minus_one_for_a_free_dim(probe_log):
    model = load(probe(dim="N"))
    assert {"InferShape mine -1", "Compile mine -1"} <= set(probe_log())
    model.run({"x": floats(1, 2, 3)})
    assert "InferShape mine 3" in probe_log()


def test_arithmetic_on_a_free_dim_is_not_believed():
    model = load(
        custom_model("""g (float[N] x) => (float[M] y, int64[1] size) {
            y = test.Twice(x)
            size = Shape(y) }""")
    )
    for x in (floats(1, 2), floats(7)):
        y, size = model.run({"x": x})
        assert (y.tolist(), size.tolist()) == ([*x, *x, 0, 0, 0], [2 * len(x) + 3])


def test_each_session_has_its_own_instance():
    model = load(probe(dim="N"), threads=2)
    inputs = [random(20_000 + i) for i in range(24)]
    with ThreadPoolExecutor(4) as pool:
        for x, (y,) in zip(inputs, pool.map(lambda x: model.run({"x": x}), inputs), strict=True):
            np.testing.assert_array_equal(y, 3 * x)


def test_equal_serialized_bytes_are_stored_once(tmp_path):
    def size(second_alpha):
        model = custom_model(f"""g (float[2] x) => (float[2] y) {{
            a = test.Probe<alpha = 2.0, padding = 100000>(x)
            y = test.Probe<alpha = {second_alpha}, padding = 100000>(a) }}""")
        openatc.compile(model, tmp_path / "model.om")
        return (tmp_path / "model.om").stat().st_size

    assert size(2.0) < 150_000 < size(3.0)


def test_compile_runs_again_at_load_without_portable_op():
    model = custom_model(
        "g (float[2] x) => (float[2] y) { y = test.Recompiled(x, w) }", w=floats(4)
    )
    check(model, {"x": floats(1, 2)}, [floats(4, 8)])


def test_execute_sizes_an_output_whose_type_comes_from_value_info():
    model = load(
        custom_model("""g (float[4] x) => (float[M] y) <float[M] kept> {
            kept = test.Positives(x)
            y = Neg(kept) }""")
    )
    assert model.run({"x": floats(1, -2, 3, 0)})[0].tolist() == [-1, -3]
    assert model.run({"x": floats(-1, -2, -3, 0)})[0].shape == (0,)


def test_an_output_with_neither_rule_nor_value_info_is_refused():
    model = custom_model("g (float[4] x) => (float[M] y) { a = test.Positives(x)\n y = Neg(a) }")
    with pytest.raises(openatc.Error, match="(?s)element type of output 0.*value_info"):
        load(model)


@pytest.mark.parametrize("op", ["OldIota", "NewIota"])
def test_registered_rules_read_input_values(op):
    body = f"{{ a = test.{op}<step = 2>(n)\n y = Neg(a) }}"
    fixed = load(custom_model(f"g () => (int32[M] y) {body}", n=np.int64(3)))
    assert fixed.run({})[0].tolist() == [0, -2, -4]
    assert list(fixed.outputs[0].shape) == [3]
    free = load(custom_model(f"g (int64 n) => (int32[M] y) {body}"))
    for n in (2, 4, 0):
        assert free.run({"n": np.array(n)})[0].tolist() == list(range(0, -2 * n, -2))


def test_a_loaded_model_outlasts_a_change_of_the_search_path(monkeypatch):
    model = load(custom_model("g (int64 n) => (int32[M] y) { y = test.OldIota(n) }"))
    monkeypatch.delenv("ASCEND_CUSTOM_OPP_PATH")
    load(custom_model("g (float x) => (float y) { y = Neg(x) }"))
    assert model.run({"n": np.array(3)})[0].tolist() == [0, 1, 2]


def test_a_verifier_can_refuse_a_node():
    with pytest.raises(openatc.PluginError, match="the verifier of OldIota"):
        load(custom_model("g (int64 n) => (int32[M] y) { y = test.OldIota<step = 0>(n) }"))


@pytest.mark.parametrize(("first", "base"), [("a", 120), ('""', 20)])
def test_optional_and_dynamic_ports(first, base):
    model = custom_model(
        f"g () => (float[1] y, float[1] z) {{ y, z = test.Ports({first}, b, c, d) }}",
        **dict(zip("abcd", floats(1, 2, 3, 4), strict=True)),
    )
    check(model, {}, [floats(base + 3), floats(base + 4)])


def test_an_output_that_refers_to_an_input_leaves_other_readers_alone():
    model = custom_model("""g (float[2] x) => (float[2] y) {
        a = Neg(x)
        b = test.Increment(a)
        y = Mul(a, b) }""")
    check(model, {"x": floats(2, 3)}, [floats(2, 6)])


@pytest.mark.parametrize(("how", "words"), [("fail_in", "failed"), ("throw_in", "as requested")])
@pytest.mark.parametrize(
    "callback", ["InferShape", "InferDataType", "Compile", "Serialize", "UpdateHostArgs", "Execute"]
)
def test_a_failure_names_plugin_callback_and_node(callback, how, words):
    with pytest.raises(openatc.PluginError) as error:
        run(probe(f', {how} = "{callback}"'), {"x": floats(1, 2)})
    assert '"mine"' in error.value.place
    assert f"{callback} of Probe" in error.value.cause
    assert "libop_graph.so" in error.value.cause and words in error.value.cause


def test_a_failure_of_deserialize_refuses_the_load():
    model = custom_model("g (float[2] x) => (float[2] y) { [mine] y = test.Probe<alpha = 0.0>(x) }")
    with pytest.raises(openatc.PluginError, match='(?s)"mine".*Deserialize of Probe'):
        load(model)


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("shape", r"asked for as f32\[99\], where the operator's rules gave f32\[2\]"),
        ("grown", r"changed output 0 to the shape \[2,2\]"),
        ("job", "parallel job that threw"),
        ("nothing", "did not make output 0"),
    ],
)
def test_a_broken_contract_is_an_error(fault, words):
    model = custom_model(
        f'g (float[2] x) => (float[2] y) {{ y = test.Faulty<fault = "{fault}">(x) }}'
    )
    with pytest.raises(openatc.PluginError, match=words):
        run(model, {"x": floats(1, 2)}, threads=2)


def test_a_type_that_the_prototype_leaves_out_is_refused():
    with refused("input x is i32", "does not list", "takes f32", "Cast"):
        load(probe(dtype="int32"))


def test_inputs_of_one_symbol_must_have_one_type():
    text = "g (float[2] x) => (float[2] y) { y = test.Recompiled(x, w) }"
    with refused("input x is f32 and input w is i32"):
        load(custom_model(text, w=np.array([4], np.int32)))


def test_strings_are_refused():
    with pytest.raises(openatc.UnsupportedError, match="tensor of string"):
        load(probe(dtype="string"))
