"""Builds the plugins in sources/ against an install, and lays them out as packages."""

import os
import platform
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx

from onnx_helpers import parse

SOURCES = Path(__file__).parent / "sources"
OPERATORS = f"op_graph/lib/linux/{platform.machine()}"
PARSERS = "framework/onnx"


class Toolchain:
    """Builds each source once for each set of flags."""

    def __init__(self, prefix, folder):
        self.prefix, self._folder, self._built = prefix, folder, {}

    def _pkg_config(self, option):
        env = {**os.environ, "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig"}
        return shlex.split(
            subprocess.check_output(["pkg-config", option, "openatc"], env=env, text=True)
        )

    def build(self, source, *flags, compiler="g++", shared=True, libraries=()):
        key = (source, flags, compiler, tuple(libraries))
        if key not in self._built:
            stem = self._folder / f"{Path(source).stem}{len(self._built)}"
            cache = ["ccache"] if shutil.which("ccache") else []
            options = ["-O0", "-fPIC", "-Wall", "-Wextra", "-Werror", *self._pkg_config("--cflags")]
            # Paths relative to the install let later runs use the cache.
            subprocess.run(
                [*cache, compiler, *options, *flags, "-c", SOURCES / source, "-o", f"{stem}.o"],
                cwd=self.prefix,
                env={**os.environ, "CCACHE_BASEDIR": str(self.prefix)},
                check=True,
            )
            link = [compiler, *["-shared"] * shared, f"{stem}.o", "-o", stem]
            subprocess.run([*link, *self._pkg_config("--libs"), *libraries], check=True)
            self._built[key] = stem
        return self._built[key]


def make_package(root, libraries):
    """`libraries` maps a folder of the package to the library that goes there."""
    for folder, library in libraries.items():
        (root / folder).mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / folder / f"lib{folder.split('/')[0]}.so")
    return root


def custom_model(text, version=1, opset=22, **initializers):
    """A model from ONNX's text syntax that imports the domains `test` and `ge`."""
    header = f'<ir_version: 10, opset_import: ["": {opset}, "test": {version}, "ge": 1]>'
    return parse(f"{header}\n{text}", initializers=initializers)


def floats(*values):
    return np.array(values, np.float32)


def command(*arguments, packages=(), **variables):
    """Runs a program with only these packages on the search path."""
    env = {**os.environ, "ASCEND_CUSTOM_OPP_PATH": ":".join(map(str, packages)), **variables}
    program = shutil.which(str(arguments[0]))
    return subprocess.run([program, *arguments[1:]], env=env, capture_output=True, text=True)


def atc(model, folder, **environment):
    """Writes folder/model.onnx, and compiles it to folder/model.om in a new process."""
    onnx.save(model, folder / "model.onnx")
    flags = [f"--model={folder}/model.onnx", "--framework=5", f"--output={folder}/model"]
    return command("atc", *flags, **environment)


def omtool_run(folder, x, **environment):
    np.save(folder / "x.npy", x)
    arguments = [folder / "model.om", folder / "x.npy", f"--output={folder}"]
    return command("omtool", "run", *arguments, **environment)


def succeeded(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stderr


def failed(result):
    """The error, which has a cause and a remedy."""
    assert result.returncode > 0, result.stdout + result.stderr
    assert "cause:" in result.stderr and "fix:" in result.stderr, result.stderr
    return result.stderr


def output(folder, index=0):
    return np.load(folder / f"output_{index}.npy")
