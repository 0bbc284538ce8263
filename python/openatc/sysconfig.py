"""Where the headers and libraries of this package are, and the flags that build against them.

>>> flags = [*sysconfig.get_compile_flags(), *sysconfig.get_link_flags()]
>>> subprocess.run(["g++", "-shared", "-fPIC", "plugin.cc", "-o", "libplugin.so", *flags])
"""

import functools
from pathlib import Path

from openatc import _core

__all__ = [
    "get_compile_flags",
    "get_include_dir",
    "get_lib_dir",
    "get_link_flags",
    "get_prefix",
]


@functools.cache
def get_prefix() -> str:
    """The folder with bin/, include/ and lib/. Give it to CMake as CMAKE_PREFIX_PATH."""
    package = Path(_core.__file__).resolve().parent
    # A wheel has them in the package. Otherwise the package is PREFIX/python/openatc.
    return str(package if (package / "lib").is_dir() else package.parent.parent)


def get_include_dir() -> str:
    """The folder of the headers."""
    return f"{get_prefix()}/include"


def get_lib_dir() -> str:
    """The folder of the libopenatc.so that this package has loaded."""
    return f"{get_prefix()}/lib"


def get_compile_flags() -> list[str]:
    """Flags for g++, clang++ and nvcc alike."""
    return [f"-I{get_include_dir()}{folder}" for folder in ("", "/ops", "/aicpu")]


def get_link_flags() -> list[str]:
    """Flags for g++ and clang++, to go after the sources. They link a plugin or a program."""
    folder = get_lib_dir()
    return [
        f"-L{folder}",
        f"-Wl,-rpath,{folder}",
        "-lopenatc",
        "-Wl,--push-state,--as-needed,-lopenatc_compiler,--pop-state",
        # It holds -fno-gnu-unique, which Clang would refuse.
        f"-specs={folder}/pkgconfig/openatc.specs",
        "-Wno-unused-command-line-argument",
    ]
