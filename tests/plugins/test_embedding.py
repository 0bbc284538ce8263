"""atc --embed_opp, and the loading of what it embeds."""

import ctypes
import hashlib
import json
import pickle
import platform
import shutil
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from plugin_helpers import (
    OPERATORS,
    PARSERS,
    SOURCES,
    command,
    custom_model,
    failed,
    floats,
    make_package,
    output,
    succeeded,
)
from test_aicpu import KERNELS, OLD_ABI, STRICT, modal, op_info
from test_horizon import OLD_STYLE, py_op_model

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, node_model

X = floats(5)
ANSWER = custom_model("g (float[1] x) => (float y) { y = test.Answer(x) }")
ANSWER_FILE = f"{OPERATORS}/libop_graph.so"


def embed(model, path, *packages, flags=()):
    """Compiles in a new process, so that this one never sees the packages. Returns stderr."""
    onnx.save(model, path.with_suffix(".onnx"))
    files = [f"--model={path.with_suffix('.onnx')}", f"--output={path}"]
    return succeeded(command("atc", *files, "--embed_opp", *flags, packages=packages))


def trusted(path, **options):
    return openatc.Model(path, trust_embedded_code=True, **options)


def answer_of(model):
    return model.run([X])[0].item()


def info(path):
    return json.loads(command("omtool", "info", path, "--json").stdout)


def python(script, *arguments, **environment):
    return command(sys.executable, "-c", script, *arguments, **environment)


@pytest.fixture
def answer(toolchain, tmp_path):
    """Makes NAME/pkg, and NAME/net.om from it."""

    def make(name, *flags, libraries=(), files=None):
        library = toolchain.build("answer.cc", *flags, libraries=libraries)
        package = make_package(tmp_path / name / "pkg", {OPERATORS: library})
        for place, file in (files or {}).items():
            (package / place).parent.mkdir(exist_ok=True)
            shutil.copy(file, package / place)
        assert "cannot carry" not in embed(ANSWER, tmp_path / name / "net.om", package)
        return tmp_path / name / "net.om", package

    return make


def test_the_code_runs_only_for_a_caller_who_opts_in(answer, tmp_path):
    path, package = answer("one")
    shutil.rmtree(package)
    np.save(tmp_path / "x.npy", X)
    run = ["omtool", "run", path, tmp_path / "x.npy", f"--output={tmp_path}", "--verbose"]
    error = failed(command(*run, OPENATC_TRUST_EMBEDDED_CODE="1"))
    assert "--trust_embedded_code" in error and "all the rights of this process" in error
    assert "register Answer" not in error
    assert "register Answer" in succeeded(command(*run, "--trust_embedded_code", TMPDIR="/absent"))
    assert output(tmp_path) == 1

    assert answer_of(trusted(path)) == 1
    with refused("Answer", "pkg/libop_graph.so", "trust_embedded_code", code="NOT_FOUND"):
        openatc.Model(path)


def test_an_installed_package_serves_only_the_caller_who_does_not(answer, monkeypatch):
    path, _ = answer("one")
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(answer("two", "-DANSWER=2")[1]))
    models = [openatc.Model(path), trusted(path), openatc.Model(path)]
    assert [answer_of(model) for model in models] == [2, 1, 2]

    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(answer("other", "-DEXTRA_INPUT")[1]))
    assert answer_of(trusted(path)) == 1
    with refused("has changed", "trust_embedded_code"):
        openatc.Model(path)


@pytest.mark.parametrize("statics", [(), ("-fgnu-unique",)])
def test_two_builds_of_an_operator_live_side_by_side(answer, statics):
    paths = [answer(name, *statics, f"-DANSWER={name}")[0] for name in "12"]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(trusted, paths * 4))
        assert list(pool.map(answer_of, models)) == [1, 2] * 4


def test_loading_again_maps_nothing_new(answer):
    def mapped():
        return Path("/proc/self/maps").read_text().count("memfd:openatc-code")

    before = mapped()
    path, _ = answer("again", "-DANSWER=7")
    assert answer_of(trusted(path)) == 7
    once = mapped()
    assert answer_of(trusted(path.read_bytes())) == answer_of(trusted(path, copy=True)) == 7
    assert before < once == mapped()


@pytest.mark.parametrize("link", [(), ("-Wl,-soname,libhelper.so,--default-symver",)])
def test_each_build_gets_its_own_dependency(answer, toolchain, tmp_path, monkeypatch, link):
    def make(value):
        tag = f"-DLINK={len(link)}"
        helper = toolchain.build("answer_helper.cc", f"-DVALUE={value}", tag, libraries=link)
        shutil.copy(helper, tmp_path / "libhelper.so")
        flags = [f"-include{SOURCES}/answer_helper.h", "-DANSWER=HelperValue()", tag]
        libraries = [f"-L{tmp_path}", "-lhelper", "-Wl,-rpath,$ORIGIN/../../../../lib"]
        return answer(str(value), *flags, libraries=libraries, files={"lib/libhelper.so": helper})

    (three, package), (four, _), (five, installed) = make(3), make(4), make(5)
    files = [(file["path"], file["kind"]) for file in info(three)["embedded"]]
    assert files == [(f"pkg/{ANSWER_FILE}", "operators"), ("pkg/lib/libhelper.so", "dependency")]
    shutil.rmtree(package)
    script = """if True:
        import sys, numpy, openatc
        for path, trust in zip(sys.argv[1:], [True, False, True]):
            print(openatc.Model(path, trust_embedded_code=trust).run([numpy.ones(1, "f4")])[0])"""
    result = python(script, three, five, four, packages=[installed])
    assert result.stdout.split() == ["3.0", "5.0", "4.0"], result.stderr


def test_a_library_from_elsewhere_is_named(toolchain, tmp_path):
    (tmp_path / "system").mkdir()
    shutil.copy(toolchain.build("answer_helper.cc", "-DVALUE=3"), tmp_path / "system/libfar.so")
    flags = [f"-include{SOURCES}/answer_helper.h", "-DANSWER=HelperValue()"]
    libraries = [f"-L{tmp_path}/system", "-lfar", f"-Wl,-rpath,{tmp_path}/system"]
    library = toolchain.build("answer.cc", *flags, libraries=libraries)
    path = tmp_path / "net.om"
    said = embed(ANSWER, path, make_package(tmp_path / "pkg", {OPERATORS: library}))
    missing = "the library libfar.so, which libop_graph.so links to"
    assert f"cannot carry {missing}" in said and info(path)["not_carried"] == [missing]
    (tmp_path / "system/libfar.so").rename(tmp_path / "away")
    with refused("libop_graph.so", "libfar.so", "not carried", code="PLUGIN_FAILED"):
        trusted(path)
    (tmp_path / "away").rename(tmp_path / "system/libfar.so")
    assert answer_of(trusted(path)) == 3


def test_a_python_operator_is_named(tmp_path):
    (tmp_path / "forms.py").write_text(
        "from horizon_nn.custom.op_registration import op_implement_register\n"
        "@op_implement_register('HbSum')\n"
        "class Sum:\n"
        "    def compute(self, x): return x\n"
    )
    flags = [f"--op_register_files={tmp_path}/forms.py", f"--python={sys.executable}"]
    said = embed(py_op_model(module="forms"), tmp_path / "net.om", flags=flags)
    assert "cannot carry the Python operator HbSum, of forms.py" in said


def test_a_kernel_of_the_application_is_named(toolchain, tmp_path):
    onnx.save(ANSWER, tmp_path / "net.onnx")
    script = """if True:
        import ctypes, sys, numpy, openatc
        ctypes.CDLL(sys.argv[1])
        path = openatc.compile(sys.argv[2] + ".onnx", sys.argv[2], embed_opp=True)
        print(openatc.Model(path, trust_embedded_code=True).run([numpy.ones(1, "f4")])[0])"""
    result = python(script, toolchain.build("answer.cc"), tmp_path / "net")
    assert "cannot carry the kernel of Answer, which the application registers" in result.stderr
    assert result.stdout == "1.0\n"


def test_ai_cpu_kernels_bring_prototypes_and_op_info_but_no_parser(toolchain, tmp_path):
    pieces = {
        "op_proto": toolchain.build("aicpu_prototypes.cc", *STRICT),
        PARSERS: toolchain.build("aicpu_prototypes.cc", *STRICT, "-DPARSERS"),
        KERNELS: toolchain.build("aicpu_kernels.cc", *OLD_ABI),
        OPERATORS: toolchain.build("answer.cc"),
    }
    package = make_package(tmp_path / "pkg", pieces)
    (package / "op_impl/cpu/config").mkdir()
    (package / "op_impl/cpu/config/kernels.ini").write_text(op_info("ini", blockDimByIndex=1))
    embed(modal("Blocks", dims="2, 2"), tmp_path / "net.om", package)
    shutil.rmtree(package)
    assert [file["path"] for file in info(tmp_path / "net.om")["embedded"]] == [
        "pkg/op_proto/libop_proto.so",
        f"pkg/{KERNELS}/libop_impl.so",
        "pkg/op_impl/cpu/config/kernels.ini",
    ]
    (y,) = trusted(tmp_path / "net.om", threads=3).run([np.ones((2, 2), np.float32)])
    assert y.ravel().tolist() == [20, 21, 20, 21]  # two blocks, as the op info says


ROW = floats([1, 2, 3])
TWICE = custom_model("g (float[1,3] x) => (y) { y = test.Total(x, x) }")
STYLES = {
    "schema": ("schemas.cc", (), node_model("Affine2D", [ROW], domain="test")[0], 2 * ROW + 1),
    "horizon": ("horizon_layers.cc", OLD_STYLE, py_op_model(offset=0.5), ROW + 0.5),
    "dali": ("dali_operators.cc", OLD_STYLE, node_model("Echo", [ROW], domain="test")[0], ROW),
    "itex": ("itex_operators.cc", OLD_STYLE, TWICE, 2 * ROW),
}


@pytest.mark.parametrize("style", STYLES)
def test_other_styles(toolchain, tmp_path, style):
    source, flags, model, expected = STYLES[style]
    library = toolchain.build(source, *flags, libraries=["-lOpenCL"] * (style == "itex"))
    embed(model, tmp_path / "net.om", make_package(tmp_path / "pkg", {OPERATORS: library}))
    assert_close(trusted(tmp_path / "net.om").run([ROW]), [expected], 0, 0)
    np.save(tmp_path / "x.npy", ROW)
    run = ["omtool", "run", tmp_path / "net.om", tmp_path / "x.npy", f"--output={tmp_path}"]
    assert "trust_embedded_code" in failed(command(*run))


def test_an_operator_in_a_subgraph(answer, tmp_path):
    model = custom_model("""g (bool c, float[1] x) => (float y) {
        y = If(c) <then_branch = t () => (float a) { a = test.Answer(x) },
                   else_branch = e () => (float b) { b = Constant<value = float {0}>() }> }""")
    embed(model, tmp_path / "net.om", answer("two", "-DANSWER=2")[1])
    assert trusted(tmp_path / "net.om").run([True, X])[0] == 2


def test_the_inspecting_commands_use_the_embedded_code(answer, tmp_path):
    path, _ = answer("one")
    np.save(x := tmp_path / "x.npy", X)
    trust, dump = "--trust_embedded_code", tmp_path / "dump"
    for name, *rest in (["run", f"--dump={dump}"], ["diff", path], ["view"]):
        arguments = ["omtool", name, path, *rest, x, "--verbose"]
        assert "register Answer" not in failed(command(*arguments))
        assert "register Answer" in succeeded(command(*arguments, trust))
    assert np.load(dump / "0000_y.npy") == 1
    other, _ = answer("two", "-DANSWER=2")
    assert "is 1 and should be 2" in failed(command("omtool", "diff", path, other, x, trust))


def test_equal_packages_anywhere_give_equal_files(answer):
    assert answer("here")[0].read_bytes() == answer("some where else")[0].read_bytes()


def test_info_shows_the_code_without_running_it(answer):
    path, package = answer("one")
    content = (package / ANSWER_FILE).read_bytes()
    digest = hashlib.sha256(content).hexdigest()
    assert info(path)["embedded"] == [
        {
            "path": f"pkg/{ANSWER_FILE}",
            "kind": "operators",
            "architecture": platform.machine(),
            "bytes": len(content),
            "sha256": digest,
        }
    ]
    result = command("omtool", "info", path, OPENATC_VERBOSE="1")
    assert f"pkg/{ANSWER_FILE}" in result.stdout and digest in result.stdout
    assert "Answer" not in result.stderr


def test_damaged_code_is_refused_even_without_the_weights_checksum(answer):
    file = bytearray(answer("one")[0].read_bytes())
    file[file.index(b"\x7fELF") + 5000] ^= 1
    with refused("embedded code", code="CORRUPT_FILE"):
        trusted(file, verify_checksums=False)


def xxh3(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype, function.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return struct.pack("<Q", function(bytes(data), len(data)))


def with_library_replaced(file, old, new):
    """Follows docs/file-format.md, for sections of one block."""
    file = bytearray(file.replace(old, new).replace(xxh3(old), xxh3(new)))
    for entry in (56, 88):
        offset, size = struct.unpack_from("<QQ", file, entry + 8)
        file[entry + 24 : entry + 32] = xxh3(xxh3(file[offset : offset + size]))
    file[120:128] = xxh3(file[:120])
    return file


def test_another_architecture_is_refused_by_name(answer, monkeypatch):
    path, package = answer("one")
    ours = (package / ANSWER_FILE).read_bytes()
    file = with_library_replaced(path.read_bytes(), ours, ours[:18] + b"\xf3\0" + ours[20:])
    with refused("riscv64", platform.machine(), ANSWER_FILE, code="UNSUPPORTED"):
        trusted(file)
    monkeypatch.setenv("ASCEND_CUSTOM_OPP_PATH", str(package))
    assert answer_of(openatc.Model(file)) == 1


def test_a_pickle_keeps_the_choice(answer, tmp_path):
    (tmp_path / "pickle").write_bytes(pickle.dumps(trusted(answer("two", "-DANSWER=2")[0])))
    script = "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb')).run([[1.0]])[0])"
    assert python(script, tmp_path / "pickle").stdout == "2.0\n"


@pytest.mark.parametrize(("value", "loads"), [("1", True), ("0", False), ("", False)])
def test_acl_and_horizon_programs_opt_in_by_the_environment(answer, install_prefix, value, loads):
    script = """if True:
        import ctypes as c, sys
        api, path = c.CDLL(sys.argv[1]), sys.argv[2].encode()
        assert api.aclInit(None) == api.aclrtSetDevice(0) == 0
        print(api.aclmdlLoadFromFile(path, c.byref(c.c_uint32())) == 0)
        paths = (c.c_char_p * 1)(path)
        print(api.hbDNNInitializeFromFiles(c.byref(c.c_void_p()), paths, 1) == 0)"""
    runtime = install_prefix / "lib/libopenatc.so"
    result = python(script, runtime, answer("one")[0], OPENATC_TRUST_EMBEDDED_CODE=value)
    assert result.stdout.split() == [str(loads)] * 2, result.stderr
