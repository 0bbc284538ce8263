"""The cross-built install runs models that were compiled here. It is too slow for CI."""

import importlib.util
import os
import subprocess

import numpy as np
import onnx
import pytest
from emulation import ARM_BUILD, CPUS, emulator

import openatc
from onnx_helpers import assert_close, parse, random
from openatc import sysconfig
from scripts.sources import ROOT

# The cross compiler's own glibc and libstdc++, and none of the libraries that the install brings.
BARE_ROOT = "/usr/aarch64-linux-gnu"
RELEASE = ROOT / "tests/compatibility/releases/0.1.0"


def module_at(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


other_cpus = module_at(ROOT / "tests/kernels/test_other_cpus.py")
stored_runs = module_at(ROOT / "tests/compatibility/stored_runs.py")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("arm")
    install = [ROOT / "build.sh", "install", "--runtime", "--arch=aarch64", folder / "first"]
    subprocess.run(install, check=True)
    return (folder / "first").rename(folder / "moved")


def omtool(prefix, folder, *arguments, cpu="cortex-a76", packages=""):
    command = [*emulator(cpu, BARE_ROOT), prefix / "bin/omtool", *arguments]
    environment = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(packages)}
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def output_of(prefix, folder, *arguments, **options):
    result = omtool(prefix, folder, "run", *arguments, "--output=.", "--threads=2", **options)
    assert result.returncode == 0, result.stderr
    return np.load(folder / "output_0.npy")


@pytest.mark.parametrize("cpu", CPUS)
def test_the_kernels(cpu):
    # Only integer products depend on sdot.
    names = "*" if CPUS[cpu] else "Int*:Block*"
    flags = ["--gtest_brief=1", f"--gtest_filter={names}"]
    subprocess.run([*emulator(cpu), ARM_BUILD / "tests/kernels_test", *flags], check=True)


@pytest.mark.parametrize("name", other_cpus.MODELS)
def test_a_model_gives_this_machines_answers(prefix, name, tmp_path):
    expected = other_cpus.compile_into(tmp_path, name)
    tolerance = 0 if other_cpus.MODELS[name][3] else 1e-5 * np.abs(expected).max()
    for cpu in CPUS:
        actual = output_of(prefix, tmp_path, "net.om", "x.npy", cpu=cpu)
        assert_close(actual, expected, rtol=0, atol=tolerance, place=cpu)


def test_the_install_suits_pages_of_64_kib_and_has_its_licences(prefix):
    binaries = [prefix / "bin/omtool", *prefix.rglob("*.so*")]
    for binary in binaries:
        headers = subprocess.check_output(["readelf", "-hlW", binary], text=True)
        assert "AArch64" in headers
        segments = [line.split() for line in headers.splitlines() if " LOAD " in line]
        assert segments
        for _, offset, address, *_ in segments:
            assert (int(address, 16) - int(offset, 16)) % 65536 == 0, binary
    assert len(list(prefix.glob("lib/openatc/licences/*"))) == len(binaries) - 2


def build_plugin(source, library, *flags, compiler="aarch64-linux-gnu-g++"):
    library.parent.mkdir(parents=True, exist_ok=True)
    command = [compiler, "-shared", "-fPIC", *sysconfig.get_compile_flags(), source, "-o", library]
    subprocess.run([*command, *flags, "-lopenatc"], check=True)


def test_a_released_model_runs_with_its_plugin(prefix, tmp_path):
    library = tmp_path / "op_graph/lib/linux/aarch64/libscaled.so"
    build_plugin(ROOT / "tests/compatibility/sources/ge_operator.cc", library, f"-L{prefix}/lib")
    inputs, (expected,), _ = stored_runs.loads((RELEASE / "custom_operator.json").read_text())
    np.save(tmp_path / "x.npy", inputs["x"])
    model = RELEASE / "custom_operator.om"
    actual = output_of(prefix, tmp_path, model, "x.npy", packages=tmp_path)
    assert_close(actual, expected, rtol=0, atol=0)


def test_one_package_serves_both_machines(prefix, tmp_path):
    source = ROOT / "tests/plugins/sources/answer.cc"
    folder = tmp_path / "package/op_graph/lib/linux"
    host_flags = ["-DANSWER=42", *sysconfig.get_link_flags()]
    build_plugin(source, folder / "x86_64/libanswer.so", *host_flags, compiler="g++")
    build_plugin(source, folder / "aarch64/libanswer.so", "-DANSWER=64", f"-L{prefix}/lib")
    text = """<ir_version: 10, opset_import: ["": 22, "test": 1]>
        g (float[2] x) => (float[2] y) { a = test.Answer(x) y = Add(x, a) }"""
    onnx.save(parse(text), tmp_path / "net.onnx")
    environment = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": str(tmp_path / "package")}
    atc = ["atc", "--model=net.onnx", "--output=net", "--embed_opp"]
    subprocess.run(atc, cwd=tmp_path, env=environment, check=True)
    np.save(tmp_path / "x.npy", np.float32([1, 2]))

    y = output_of(prefix, tmp_path, "net.om", "x.npy", packages=tmp_path / "package")
    assert y.tolist() == [65, 66]
    refusal = omtool(
        prefix, tmp_path, "run", "net.om", "x.npy", "--output=.", "--trust_embedded_code"
    )
    assert refusal.returncode == 1
    assert "x86_64" in refusal.stderr


def test_a_transformer_layer(prefix, tmp_path):
    text = """g (float[2,19,64] x) => (float[2,19,64] y) {
        n = LayerNormalization(x, gain)
        q = MatMul(n, wq)  k = MatMul(n, wk)  v = MatMul(n, wv)
        a = Attention<q_num_heads=4, kv_num_heads=4, is_causal=1>(q, k, v)
        h = Gelu(a)  o = MatMul(h, wo)  y = Add(x, o)
    }"""
    weights = {f"w{name}": random(64, 64, seed=i) / 8 for i, name in enumerate("qkvo")}
    model = parse(text, 23, {"gain": random(64), **weights})
    x = random(2, 19, 64)
    np.save(tmp_path / "x.npy", x)
    (expected,) = openatc.Model(openatc.compile(model, tmp_path / "net")).run([x])
    assert_close(output_of(prefix, tmp_path, "net.om", "x.npy"), expected, rtol=1e-5, atol=1e-5)
