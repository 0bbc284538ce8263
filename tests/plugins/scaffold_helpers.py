"""Runs opptool new, and builds and fills in what it writes."""

import os
import re
import shutil
import subprocess
import sys

import numpy as np
import onnx
from plugin_helpers import command, succeeded

import openatc

STYLES = ["ge", "aicpu", "horizon", "dali", "itex", "python", "expansion"]
PLACEHOLDER = re.compile(r"(?://|#) TODO: the arithmetic.*?\"\s*\);?\n", re.S)


def build_environment(install_prefix):
    """Builds without optimisation, and through a cache that later runs can use."""
    unused = "-Wno-unused-variable -Wno-unused-but-set-variable -Wno-unused-parameter"
    return {
        "CMAKE_PREFIX_PATH": str(install_prefix),
        "CMAKE_GENERATOR": "Ninja",
        "CMAKE_BUILD_TYPE": "None",
        # Otherwise a library that is rebuilt within a second passes for up to date.
        "CMAKE_INSTALL_ALWAYS": "1",
        "CMAKE_CXX_COMPILER_LAUNCHER": shutil.which("ccache") or "",
        "CCACHE_BASEDIR": str(install_prefix.parent.parent),
        "CXXFLAGS": f"-Wall -Wextra -Werror {unused} -Wno-unused-function",
        "OPENATC_PYTHON": sys.executable,
    }


def model_flags(model, folder):
    """Saves an ONNX model. A Caffe network is the dict of its files."""
    if isinstance(model, dict):
        return [f"--{flag}={path}" for flag, path in model.items() if path]
    onnx.save(model, folder / "net.onnx")
    return [f"--model={folder}/net.onnx"]


def opptool_new(model, folder, *flags):
    return command("opptool", "new", *model_flags(model, folder), *flags, folder / "ops")


class Scaffold:
    def __init__(self, model, style, folder, install_prefix, *flags):
        self._model_flags = model_flags(model, folder)
        self.style, self.folder, self.source = style, folder, folder / "ops"
        self._environment = build_environment(install_prefix)
        self._environment["ASCEND_CUSTOM_OPP_PATH"] = str(self.source / "package")
        succeeded(opptool_new(model, folder, f"--style={style}", *flags))

    def _command(self, *arguments):
        # A model's names, which the tools print, need not be UTF-8.
        env = {**os.environ, **self._environment}
        return subprocess.run(arguments, env=env, capture_output=True, errors="replace")

    def build(self):
        build = self.source / "build"
        succeeded(self._command("cmake", "-S", self.source, "-B", build))
        succeeded(self._command("cmake", "--build", build))
        succeeded(self._command("cmake", "--install", build, "--prefix", self.source / "package"))

    def fill_in(self, pattern, *bodies):
        """Puts each body in place of the next missing arithmetic, in the file that has some."""
        (file,) = [f for f in self.source.glob(pattern) if PLACEHOLDER.search(f.read_text())]
        left = iter(bodies)
        file.write_text(PLACEHOLDER.sub(lambda _: next(left) + "\n", file.read_text()))

    def test(self, *flags):
        return self._command(self.source / "test.sh", *flags)

    def compile(self):
        flags = [*self._model_flags, f"--output={self.folder}/net"]
        if self.style in ("python", "horizon"):
            flags.append(f"--op_register_files={self.source}/operators.py")
        return self._command("atc", *flags)

    def run(self, *inputs):
        """Compiles and runs the model. Gives the first command that failed, or else the last."""
        compiled = self.compile()
        if compiled.returncode != 0:
            return compiled
        files = [self.folder / f"input_{i}.npy" for i in range(len(inputs))]
        for file, values in zip(files, inputs, strict=True):
            np.save(file, values)
        if self.style != "python":
            return self._command(
                "omtool", "run", self.folder / "net.om", *files, f"--output={self.folder}"
            )
        script = (
            "import sys, numpy, openatc\n"
            "folder, *files = sys.argv[1:]\n"
            "openatc.load_operators(folder + '/ops/operators.py')\n"
            "outputs = openatc.Model(folder + '/net.om').run([numpy.load(f) for f in files])\n"
            "for i, y in enumerate(outputs): numpy.save(f'{folder}/output_{i}.npy', y)"
        )
        modules = os.path.dirname(openatc.__path__[0])
        return command(sys.executable, "-c", script, self.folder, *files, PYTHONPATH=modules)
