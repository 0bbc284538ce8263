"""Builds the files of sources/ against the headers of an earlier release, and today's library."""

import platform
import re
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path

from scripts.sources import BUILD, ROOT

HERE = Path(__file__).resolve().parent
RELEASES = sorted((HERE / "releases").glob("*/"))
OPERATORS = f"op_graph/lib/linux/{platform.machine()}"
PLUGIN_FLAGS = ["-shared", f"-L{BUILD}/lib", "-lopenatc"]


class FrozenInterface:
    def __init__(self, archive, folder, broken=()):
        """`broken` has the names that the changelog has broken on purpose since that release."""
        self.folder = folder
        self.broken = {name.split("::")[-1] for name in broken}
        with tarfile.open(archive) as files:
            files.extractall(folder)
        # Relative paths let later runs use the cache.
        shutil.copytree(HERE / "sources", folder / "sources")

    def headers_for(self, source):
        """A source that uses a broken name is rebuilt on today's headers, as a user's would be."""
        words = re.findall(r"\w+", (HERE / "sources" / source).read_text())
        return Path("include") if self.broken.isdisjoint(words) else ROOT / "include"

    def _build(self, source, target, *link_flags):
        compiler = ["gcc", "-std=c99"] if source.endswith(".c") else ["g++", "-std=c++11"]
        cache = ["ccache"] if shutil.which("ccache") else []
        includes = [f"-I{self.headers_for(source) / part}" for part in ("", "ops", "aicpu")]
        flags = ["-fPIC", "-fno-gnu-unique", *includes, "-c", f"sources/{source}"]
        subprocess.run([*cache, *compiler, *flags, f"-o{source}.o"], cwd=self.folder, check=True)
        target.parent.mkdir(parents=True, exist_ok=True)
        link = [*compiler, f"{source}.o", *link_flags, "-o", target]
        subprocess.run(link, cwd=self.folder, check=True)
        return target

    def program(self, source, prefix):
        """It runs on the library of the install in `prefix`."""
        query = ["pkg-config", "--libs", prefix / "lib/pkgconfig/openatc.pc"]
        libraries = shlex.split(subprocess.check_output(query, text=True))
        return self._build(source, self.folder / source.replace(".", "_"), *libraries)

    def package(self, name, parser_plugin=None):
        root = self.folder / name
        self._build(f"{name}.cc", root / OPERATORS / f"lib{name}.so", *PLUGIN_FLAGS)
        if parser_plugin:
            self._build(parser_plugin, root / "framework/onnx/libparser.so", *PLUGIN_FLAGS)
        return root

    def ge_package(self):
        return self.package("ge_operator", "parser_plugin.cc")
