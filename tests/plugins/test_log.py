"""The programs log through glog, and nobody else's use of it suffers."""

import subprocess

from plugin_helpers import OPERATORS, command, custom_model, make_package, succeeded

from scripts.sources import BUILD

NEGATE = "g (float[1] x) => (float[1] y) { y = Neg(x) }"


def test_warnings_are_plain_lines_and_leave_no_file(toolchain, tmp_path):
    library = toolchain.build("uses_glog.cc", libraries=["-lglog"])
    packages = [make_package(tmp_path / "package", {OPERATORS: library})]
    logs = tmp_path / "logs"
    logs.mkdir()
    (tmp_path / "model.onnx").write_bytes(custom_model(NEGATE).SerializeToString())
    flags = [f"--model={tmp_path}/model.onnx", f"--output={tmp_path}/model"]

    def log(**variables):
        return succeeded(command("atc", *flags, packages=packages, TMPDIR=str(logs), **variables))

    assert log() == "warning: before\nwarning: after\n"
    assert log(GLOG_minloglevel="2") == ""
    assert list(logs.iterdir()) == []


def test_the_libraries_do_not_load_glog():
    for name in ("libopenatc.so", "libopenatc_compiler.so"):
        needed = subprocess.check_output(["ldd", BUILD / "lib" / name], text=True)
        assert "libstdc++" in needed and "glog" not in needed
