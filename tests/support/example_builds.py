"""Builds an example as a user would: with its own CMake file, against an install."""

import subprocess

from scripts.sources import ROOT


def build_example(name, install_prefix, folder):
    """Returns the build folder. What the example installs is in its subfolder `package`."""
    build = folder / name
    source, prefix = ROOT / "examples" / name, f"-DCMAKE_PREFIX_PATH={install_prefix}"
    for arguments in (
        ["-S", source, "-B", build, "-GNinja", prefix],
        ["--build", build],
        ["--install", build, "--prefix", build / "package"],
    ):
        subprocess.run(["cmake", *arguments], check=True)
    return build
