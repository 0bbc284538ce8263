"""Builds an example as a user would: with its own CMake file, against an install."""

import fcntl
import os
import shutil
import subprocess
import zlib

from scripts.sources import BUILD, ROOT


def _kept_folder(name):
    """CMake's probes of the compilers take longest, so they are kept while those stay the same."""
    tools = [shutil.which(tool) for tool in ("cmake", "c++", "nvcc", "ccache")]
    key = repr([ROOT, *(tool and (tool, os.stat(tool).st_mtime) for tool in tools)])
    return BUILD / "example_builds" / f"{name}-{zlib.crc32(key.encode()):08x}"


def build_example(name, install_prefix, folder):
    """Returns a copy of the build folder. What the example installs is in its subfolder `package`.

    Each call configures, compiles and links again, through ccache.
    """
    kept, result = _kept_folder(name), folder / name
    build, prefix = kept / "build", kept / "prefix"
    env = os.environ | {"CCACHE_BASEDIR": str(ROOT)}
    if shutil.which("ccache"):
        env |= {
            f"CMAKE_{language}_COMPILER_LAUNCHER": "ccache" for language in ("C", "CXX", "CUDA")
        }
    kept.mkdir(parents=True, exist_ok=True)
    with (kept / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        # The install's own path differs from run to run, and would be part of ccache's key.
        prefix.unlink(missing_ok=True)
        prefix.symlink_to(install_prefix)
        source, search = ROOT / "examples" / name, f"-DCMAKE_PREFIX_PATH={prefix}"
        for arguments in (
            ["-S", source, "-B", build, "-GNinja", "-UOpenATC_DIR", search],
            ["--build", build, "--clean-first"],
            ["--install", build, "--prefix", result / "package"],
        ):
            subprocess.run(["cmake", *arguments], env=env, check=True)
        shutil.copytree(build, result, symlinks=True, dirs_exist_ok=True)
    return result
