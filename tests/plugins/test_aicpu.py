"""AI CPU kernels, from ONNX models."""

import json
import shutil

import numpy as np
import onnx
import pytest
from plugin_helpers import (
    PARSERS,
    atc,
    custom_model,
    floats,
    make_package,
    omtool_run,
    output,
    succeeded,
)

from error_helpers import refused
from example_builds import build_example
from file_samples import WAYS_TO_SAVE
from onnx_helpers import assert_close, load, node_model, parse, random, run

KERNELS = "op_impl/cpu/aicpu_kernel/impl"
STRICT = ("-std=c++11", "-Wpedantic")
OLD_ABI = (*STRICT, "-D_GLIBCXX_USE_CXX11_ABI=0", "-Dgoogle=ascend_private")

# The package has such kernels on purpose.
pytestmark = pytest.mark.filterwarnings("ignore:.*but no library declares it")


@pytest.fixture(scope="module")
def pieces(toolchain):
    return {
        "op_proto": toolchain.build("aicpu_prototypes.cc", *STRICT),
        PARSERS: toolchain.build("aicpu_prototypes.cc", *STRICT, "-DPARSERS"),
        KERNELS: toolchain.build("aicpu_kernels.cc", *OLD_ABI),
    }


@pytest.fixture
def root(pieces, tmp_path, monkeypatch):
    """A package of its own for each test, on the search path."""
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(tmp_path / "package"))
    return make_package(tmp_path / "package", pieces)


def modal(op, mode="", dims="N"):
    node = f'[mine] y = test.{op}<mode = "{mode}">(x)'
    return custom_model(f"g (float[{dims}] x) => (float[] y) {{ {node} }}")


def test_the_example(install_prefix, tmp_path, monkeypatch):
    package = build_example("aicpu_signal", install_prefix, tmp_path) / "package"
    model = parse("""<ir_version: 10, opset_import: ["": 22, "com.example": 1]>
        g (float[R, T] x) => (float[R, T] y, int64[K] negated) {
            y = com.example.SmoothRows<decay = 0.75, start = 2.0>(x)
            found = com.example.FindAbove<threshold = 0.5>(y)
            negated = Neg(found) }""")
    succeeded(atc(model, tmp_path, packages=[package]))
    for shape in [(64, 300), (0, 5)]:
        x = random(*shape)
        succeeded(omtool_run(tmp_path, x, packages=[package]))
        y, level = np.empty_like(x), np.full(shape[0], 2, np.float32)
        for t in range(shape[1]):
            y[:, t] = level = 0.75 * level + 0.25 * x[:, t]
        assert_close(output(tmp_path), y)
        assert_close(output(tmp_path, 1), -np.flatnonzero(output(tmp_path) > 0.5))


@pytest.mark.parametrize(
    "x", [floats(), np.array(3, np.int64), random(2, 3, dtype=np.float16), np.array([True, False])]
)
def test_bytes_are_copied_and_empty_tensors_have_an_address(root, x):
    assert_close(run(*node_model("Bytes", [x], domain="test")), [x], 0, 0)


@pytest.mark.parametrize("use_clang", [False, True])
def test_attributes_of_each_type(toolchain, pieces, tmp_path, monkeypatch, use_clang):
    if use_clang:
        clang = shutil.which("clang++-19") or "clang++"
        pieces = {**pieces, KERNELS: toolchain.build("aicpu_kernels.cc", *STRICT, compiler=clang)}
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(make_package(tmp_path, pieces)))
    long = "longer than a string keeps in place"
    table = onnx.numpy_helper.from_array(floats(8, 9))
    attributes = {"count": -7, "word": long, "words": ["a", ""], "scales": [1.5], "table": table}
    x = np.zeros((2, 3), np.int16)
    (text,) = run(*node_model("Attributes", [x], domain="test", **attributes))
    assert text.tobytes().decode() == (
        "Attributes 2,3, 6,2,12,1, 1,1,1,1, -7,1,9, 0.500000, 1.500000, 1,0, "
        f"{long}|a| 1,2, 3, 8.000000,9.000000,"
    )


def test_a_range_sizes_the_buffer_and_the_shape_is_live(root):
    model = load(modal("Ranged"))
    for x in [floats(3, 1, 3), np.arange(5000, dtype=np.float32), floats(2, 2, 2), floats()]:
        assert model.run([x])[0].tolist() == list(dict.fromkeys(x.tolist()))


def test_without_a_range_the_buffer_follows_the_shape(root):
    model = load(modal("Unsized"))
    for x in [floats(1, 2), random(1000), floats()]:
        assert_close(model.run([x]), [np.stack([x, x])], 0, 0)


def test_shards_begin_at_multiples_of_the_unit(root):
    (begins,) = run(modal("Shards"), [random(14)], threads=2)
    assert begins.tolist() == [0] * 4 + [4] * 4 + [8] * 4 + [12] * 2


def op_info(extension, **keys):
    info = {"flagSupportBlockDim": "True", "functionName": "RunCpuKernelWithBlock", **keys}
    other = {"flagSupportBlockDim": "False", "functionName": "RunCpuKernel"}
    sections = {"Before": other, "Blocks": info, "Later": other}
    if extension == "json":
        ports = {"input0": {"name": "x", "type": "DT_FLOAT,DT_INT32"}}
        return json.dumps({op: {**ports, "opInfo": k} for op, k in sections.items()}, indent=4)
    return "".join(
        f"[{op}]\r\n" + "".join(f"opInfo.{key} = {value}\r\n" for key, value in keys.items())
        for op, keys in sections.items()
    )


@pytest.mark.parametrize("extension", ["json", "ini"])
@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"blockDimByIndex": -1}, [30, 31, 32, 30]),
        ({"blockDimByIndex": "1"}, [20, 21, 20, 21]),
        ({"functionName": "RunCpuKernel"}, [0, 0, 0, 0]),
    ],
)
def test_block_mode_follows_the_op_info(root, extension, keys, expected):
    (root / "op_impl/cpu/config").mkdir()
    (root / f"op_impl/cpu/config/kernels.{extension}").write_text(op_info(extension, **keys))
    (y,) = run(modal("Blocks", dims="2, 2"), [random(2, 2)], threads=3)
    assert y.ravel().tolist() == expected


BLOCKS_INI = """[Blocks]
opInfo.flagSupportBlockDim=True
opInfo.functionName=RunCpuKernelWithBlock
opInfo.blockDimByIndex=1
"""
BLOCKS_JSON = op_info("json", blockDimByIndex="1")


def run_blocks(root, extension, content):
    (root / "op_impl/cpu/config").mkdir(exist_ok=True)
    (root / f"op_impl/cpu/config/kernels.{extension}").write_bytes(content)
    return run(modal("Blocks", dims="2, 2"), [random(2, 2)], threads=3)[0].ravel().tolist()


@pytest.mark.parametrize(
    ("extension", "text"), [("ini", BLOCKS_INI), ("json", BLOCKS_JSON)], ids=["ini", "json"]
)
def test_op_info_as_people_save_it(root, extension, text):
    for name, save in WAYS_TO_SAVE.items():
        assert run_blocks(root, extension, save(text)) == [20, 21, 20, 21], name


def test_op_info_as_people_type_it(root):
    text = BLOCKS_INI.replace("[Blocks]", "[ Blocks ] ; mine").replace("=True", ": TRUE")
    text = text.replace("=1", ' = "1"  # columns')
    assert run_blocks(root, "ini", text.encode()) == [20, 21, 20, 21]


@pytest.mark.parametrize(
    ("extension", "text", "phrase"),
    [
        ("ini", BLOCKS_INI.replace("True", "“True”"), "typographic quote"),
        ("ini", BLOCKS_INI.replace("=1", "=one"), "not a whole number"),
        ("ini", BLOCKS_INI.replace("=1", " 1"), "no = in the line"),
        ("json", BLOCKS_JSON.replace('"True"', "“True”"), "at line 18"),
    ],
    ids=range(4),
)
def test_mistyped_op_info(root, extension, text, phrase):
    with refused(f"kernels.{extension}", phrase, code="PLUGIN_FAILED"):
        run_blocks(root, extension, text.encode())


def test_op_info_that_cannot_be_read_is_an_error(root):
    with refused("cannot read", "kernels.ini", code="PLUGIN_FAILED"):
        run_blocks(root, "ini", b"\0\1\2" + BLOCKS_INI.encode())


@pytest.mark.parametrize(
    ("op", "mode", "phrase"),
    [
        ("Fixed", "throw", "out of ideas"),
        ("Fixed", "throw int", "threw an exception"),
        ("Fixed", "shape", "came out as f32[1,7], where its rule gave f32[9]"),
        ("Fixed", "type", "changed the data type of output 0"),
        ("Fixed", "null", "left output 0 without data"),
        ("Shards", "throw", "a shard gave up"),
        ("Ranged", "large", "the shape [10], which does not fit the 36 bytes"),
        ("Ranged", "negative", "the shape [-3]"),
        ("Ranged", "rank", "came out as f32[1,1], where its rule gave f32[?]"),
        ("Ranged", "silent", "did not set the shape of output 0"),
        ("Unsized", "early", "give it a shape range"),
        ("Unsized", "unwritten", "does not fit the 0 bytes"),
    ],
)
def test_a_faulty_kernel_fails_the_run(root, op, mode, phrase):
    model = load(modal(op, mode), threads=2)
    with refused(phrase, "mine", f"{KERNELS}/lib", code="PLUGIN_FAILED"):
        model.run([np.ones(9, np.float32)])


def test_a_failure_has_the_log_and_the_next_run_works(root):
    model = load(modal("Fixed"))
    with refused("Compute returned -1", "x begins with a negative", code="PLUGIN_FAILED"):
        model.run([floats(-1, 2)])
    assert model.run([floats(1, 2)])[0].tolist() == [1, 2]


def test_logs_follow_the_level(root, tmp_path):
    succeeded(atc(modal("Fixed", "log"), tmp_path, packages=[root]))
    for level, shown in [("", {"grumble"}), ("1", {"grumble", "chatter 1"}), ("4", set())]:
        result = omtool_run(tmp_path, floats(1), packages=[root], ASCEND_GLOBAL_LOG_LEVEL=level)
        assert {text for text in ("grumble", "chatter 1") if text in succeeded(result)} == shown


@pytest.mark.parametrize(
    ("op", "code", "phrases"),
    [
        ("NoKernel", "NOT_FOUND", ["its kernel is missing", "REGISTER_CPU_KERNEL"]),
        ("NoPrototype", "NOT_FOUND", ["has a kernel in", "but no REG_OP prototype", "op_proto/"]),
        ("NoParser", "PARAM_INVALID", ["NoParser has a kernel in", "but no parser plugin\n"]),
        ("OnlyKernel", "PARAM_INVALID", ["but no parser plugin and no REG_OP prototype"]),
    ],
)
def test_the_missing_piece_is_named(root, op, code, phrases):
    with refused(*phrases, code=code):
        load(modal(op))
