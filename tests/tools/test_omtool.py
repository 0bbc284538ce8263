import json
import re
import subprocess

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import openatc
from onnx_helpers import assert_close, parse, random

A, B = random(2, 3), random(3)


def omtool(*arguments, status=0):
    result = subprocess.run(["omtool", *arguments], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


def write(name, content):
    with open(name, "wb") as file:
        file.write(content)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working folder, with net.om, which subtracts, and its inputs."""
    monkeypatch.chdir(tmp_path)
    openatc.compile(
        parse("g (float[N,3] a, float[3] b) => (float[N,3] y) { y = Sub(a, b) }"), "net"
    )
    np.save("a.npy", A)
    np.save("b.npy", B)
    return tmp_path


def pass_through(file, value_type):
    """Runs a model whose output is its input."""
    info = helper.make_value_info("x", value_type)
    openatc.compile(helper.make_model(helper.make_graph([], "g", [info], [info])), "through")
    return omtool("run", "through.om", file, "--output=out")


def tensor_through(file, dtype):
    pass_through(file, helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), None))
    return np.load("out/output_0.npy")


@pytest.mark.parametrize(
    "arguments",
    [
        "a.npy b.npy --output=out/deep",
        "b=b.npy a=a.npy --output out/deep/",
        "--threads 2 b.npy a=a.npy --skip-checksums --output=out/deep",
        "a.bin b.pb --output=out/deep",
        "info [b] --output out/deep",
        "--output=out/deep -- -x=1.npy b=b.npy",
    ],
)
def test_run(arguments):
    for name, value in (("a.bin", A), ("info", A), ("[b]", B)):
        value.tofile(name)
    np.save("-x=1.npy", A)
    write("b.pb", numpy_helper.from_array(B).SerializeToString())
    assert "y: f32[2,3] -> out/deep/output_0.npy" in omtool("run", "net.om", *arguments.split())
    assert_close(np.load("out/deep/output_0.npy"), A - B, 0, 0)


@pytest.mark.parametrize("code", "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split())  # noqa: SIM905
def test_npy_in_fortran_order_and_big_endian(code):
    x = (np.arange(24).reshape(2, 3, 4) % 23).astype(code)
    np.save("x.npy", np.asfortranarray(x.astype(x.dtype.newbyteorder(">"))))
    assert_close(tensor_through("x.npy", x.dtype), x, 0, 0)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_of_scalars_and_empty_arrays(shape, version):
    x = random(*shape)
    with open("x.npy", "wb") as file:
        np.lib.format.write_array(file, x, version)
    assert_close(tensor_through("x.npy", x.dtype), x, 0, 0)


@pytest.mark.parametrize("code", ["<U5", ">U5", "S5"])
def test_npy_of_strings(code):
    words = [["", "naïve" if "U" in code else "plain"], ["a b", "z"]]
    np.save("x.npy", np.array(words, code))
    assert tensor_through("x.npy", np.dtype(object)).tolist() == words


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2", "float4_e2m1fn", "int4", "int2"])
def test_types_that_numpy_lacks_come_out_widened(name):
    x = np.array([-2, -1, 0, 1, 1]).astype(getattr(ml_dtypes, name))
    np.save("x.npy", x)
    write("x.pb", numpy_helper.from_array(x).SerializeToString())
    for file in ("x.npy", "x.pb"):
        assert_close(tensor_through(file, x.dtype), x.astype("i1" if "int" in name else "f4"), 0, 0)


@pytest.mark.parametrize("code", ["?", "i1", "u2", "u4", "i8", "f2", "f4", "f8", "c8", "O"])
def test_pb_with_typed_fields(code):
    x = np.array(["a", "bc"], object) if code == "O" else np.array([-3, 0]).astype(code)
    tensor = helper.make_tensor("x", helper.np_dtype_to_tensor_dtype(x.dtype), [2], x.tolist())
    write("x.pb", tensor.SerializeToString())
    assert_close(tensor_through("x.pb", x.dtype), x, 0, 0)


def test_sequences_maps_and_optionals():
    floats = helper.make_tensor_type_proto(TensorProto.FLOAT, None)
    write("x.pb", numpy_helper.from_list([A, B]).SerializeToString())
    pass_through("x.pb", helper.make_sequence_type_proto(floats))
    assert_close([np.load(f"out/output_0_{i}.npy") for i in range(2)], [A, B], 0, 0)

    write("x.pb", numpy_helper.from_dict({7: np.array(2, "f4")}).SerializeToString())
    pass_through("x.pb", helper.make_map_type_proto(TensorProto.INT64, floats))
    assert [np.load(f"out/output_0_{part}.npy").tolist() for part in ("keys", "values")] == [
        [7],
        [2],
    ]

    optional = helper.make_optional_type_proto(floats)
    write("x.pb", numpy_helper.from_optional(None).SerializeToString())
    assert "x: none" in pass_through("x.pb", optional)
    for message in (numpy_helper.from_optional(A), numpy_helper.from_array(A)):
        write("x.pb", message.SerializeToString())
        assert "x: f32[2,3]" in pass_through("x.pb", optional)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "no command"),
        ("walk net.om", 'no command "walk"'),
        ("info", "one model"),
        ("info net.om --runs=3", "no flag --runs"),
        ("info missing.om", "missing.om"),
        ("info a.npy", "not an OpenATC offline model"),
        ("bench net.om --runs=-1", "not a value for --runs"),
        ("bench net.om --runs=many", "not a value for --runs"),
        ("bench net.om --runs", "--runs has no value"),
        ("bench net.om --runs= 3", "--runs has no value"),
        ("run net.om a.npy b.npy --output --verbose", "--output has no value"),
        ("bench net.om --runs=1 --runs=2", "--runs is given twice"),
        ("bench net.om --json=false", "json"),
        ("bench net.om --thread=2", "did you mean --threads?"),
        ("run net.om a.npy b.npy", "--output=DIR"),
        ("run net.om a.npy --output=out", 'input "b"'),
        ("run net.om a.npy c=b.npy --output=out", '"b": f32[3]'),
        ("run net.om a=a.npy a=a.npy --output=out", "given twice"),
        ("run net.om a.npy b.npy b.npy --output=out", "3 files"),
        ("run net.om b.npy a.npy --output=out", "expected f32[N,3], got f32[3]"),
        ("run net.om doubles.npy b.npy --output=out", "got f64[2,3]"),
        ("run net.om objects.npy b.npy --output=out", "pickled"),
        ("run net.om cut.npy b.npy --output=out", "23 bytes follow"),
        ("run net.om odd.bin b.npy --output=out", "multiple of 12 bytes"),
        ("run net.om odd.pb b.npy --output=out", "TensorProto"),
        ("run net.om a.npy b.npy --output=a.npy", "Not a directory"),
    ],
)
def test_errors_have_a_cause_and_a_remedy(folder, arguments, message):
    np.save("doubles.npy", A.astype(np.float64))
    np.save("objects.npy", A.astype(object))
    write("cut.npy", (folder / "a.npy").read_bytes()[:-1])
    write("odd.bin", b"12345")
    write("odd.pb", b"12345")
    error = omtool(*arguments.split(), status=1)
    assert message in error
    assert "cause:" in error and "fix:" in error


def test_damaged_npy_headers_are_errors_not_crashes(folder):
    good = (folder / "a.npy").read_bytes()
    generator = np.random.default_rng(0)
    for at in range(6, good.index(b"}")):
        write(
            "x.npy", good[:at] + bytes([generator.choice(list(b"09-,()'U\0\xff"))]) + good[at + 1 :]
        )
        command = ["omtool", "run", "net.om", "x.npy", "b.npy", "--output=out"]
        assert subprocess.run(command, capture_output=True).returncode in (0, 1)


def test_bench():
    report = json.loads(omtool("bench", "net.om", "--runs=5", "--threads=2", "--json"))
    assert (report["runs"], report["threads"]) == (5, 2)
    assert report["load_ms"] > 0
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"] <= report["max_ms"]


def test_profile_names_the_nodes_and_counts_their_work():
    model = parse(
        "g (float[64,256] x) => (float[64,256] y) { t = MatMul(x, w) y = Softmax(t) }",
        initializers={"w": random(256, 256)},
    )
    model.graph.node[0].name, model.graph.node[1].name = "head/dense", 'a "quoted" name'
    openatc.compile(model, "net")
    lines = omtool("profile", "net.om", "--runs=3", "--trace=trace.json").splitlines()
    ms, _, gflops, share, *_ = next(line for line in lines if "head/dense" in line).split()
    # Each figure is rounded, the time to four decimals.
    assert float(gflops) == pytest.approx(2e-6 * 64 * 256 * 256 / float(ms), rel=0.02, abs=0.1)
    assert share.endswith("%")
    with open("trace.json") as file:
        first, second = json.load(file)["traceEvents"]
    assert [first["name"], second["name"]] == ["head/dense", 'a "quoted" name']
    assert first["ts"] + first["dur"] <= second["ts"]


def test_profile_judges_each_node_by_the_limit_of_its_arithmetic():
    text = """g (float[1,64,16,16] x, uint8[64,64] a) => (float[256,64] y, float[1,64,16,16] z,
        int32[64,64] s) { c = Conv(x, k) r = Reshape(c, rows) y = MatMul(r, w) z = Conv(x, pinned)
        s = MatMulInteger(a, a) }"""
    weights = {"k": random(64, 64, 1, 1), "pinned": random(64, 64, 1, 1, seed=1)}
    model = parse(text, initializers={**weights, "w": random(64, 64), "rows": np.int64([256, 64])})
    for node in model.graph.node:
        node.name = f"node_{node.output[0]}"
    write("pins.txt", b"node_z\n")
    np.savez("data.npz", x=random(1, 64, 16, 16), a=np.ones((64, 64), np.uint8))
    for precision, flags in (("bf16", {}), ("int8", {"calibration_data": "data.npz"})):
        openatc.compile(model, "net", precision=precision, keep_dtype="pins.txt", **flags)
        report = omtool("profile", "net.om", "--runs=3", "--threads=1")
        limits = {name: float(rate) for rate, name in re.findall(r"(\S+) G\w+/s in (\w+)", report)}
        assert set(limits) == {"f32", "int8", precision}
        memory = float(re.findall(r"(\S+) GB/s", report)[0])
        rows = re.findall(r"(\S+) +\S+ +(\S+) +(\d+)% (\w+) +node_(\w)", report)
        kinds = {name: kind for *_, kind, name in rows}
        assert kinds == {"c": precision, "y": precision, "z": "f32", "s": "int8"}
        for ms, rate, share, kind, _ in rows:
            by_arithmetic = 100 * float(rate) / limits[kind]
            by_memory = 100 * 20e3 / (memory * 1e6 * float(ms))  # no node has more weights
            assert 0.95 * by_arithmetic - 1 < int(share) < 1.05 * max(by_arithmetic, by_memory) + 1
        assert re.search(r"% mixed +all$", report)


def test_info():
    report = json.loads(omtool("info", "net.om", "--json"))
    assert report["inputs"][0] == {
        "name": "a",
        "type": "f32[N,3]",
        "dtype": "f32",
        "shape": ["N", 3],
    }
    assert [port["name"] for port in report["outputs"]] == ["y"]
    assert sum(report["operators"].values()) == 1
    assert "y: f32[N,3]" in omtool("info", "net.om")
    assert "return" in omtool("info", "net.om", "--graph")


def test_help_lists_only_a_commands_own_flags():
    assert "omtool run net.om" in omtool("--help")
    for command in ("run", "bench", "profile", "info", "diff", "view"):
        assert f"examples:\n  omtool {command} " in omtool(command, "--help")
    text = omtool("info", "--help")
    assert "--json" in text and "--runs" not in text and "flagfile" not in text
