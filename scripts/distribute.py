"""Makes what runs on a machine without the build's libraries: the wheel, or the runtime alone."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.bundle import HOST, System, bundle, output_of
from scripts.sources import BUILD, ROOT


def install_runtime(prefix: Path, build: Path = BUILD, system: System = HOST) -> None:
    # Gathered elsewhere first, so that nothing already in the prefix is mistaken for a part.
    with tempfile.TemporaryDirectory() as name:
        stage = Path(name)
        binaries = [stage / "bin/omtool", stage / "lib/libopenatc.so"]
        for binary in binaries:
            binary.parent.mkdir()
            built = build / binary.relative_to(stage)
            output_of(system.strip, "--strip-unneeded", built, "-o", binary)
        # Under their own names, an application that links one of them too gets a single copy.
        bundle(stage, binaries, rename=False, system=system)
        completion = Path("share/bash-completion/completions/omtool")
        (stage / completion).parent.mkdir(parents=True)
        shutil.copy(ROOT / "cmake/package/completion.bash", stage / completion)
        for file in filter(Path.is_file, stage.rglob("*")):
            target = prefix / file.relative_to(stage)
            target.parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)  # A running program keeps the old one.
            shutil.copy(file, target)


def _module(name: str, *arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", name, *arguments], stdout=sys.stderr, check=True)


def _only_item(folder: Path) -> Path:
    (item,) = folder.iterdir()
    return item


def build_wheel(folder: Path) -> Path:
    # With the compiler's name and the flags of the build in build/, ccache has every object.
    os.environ.setdefault("CXX", "c++")
    os.environ["SKBUILD_CMAKE_DEFINE"] = "OPENATC_DEVELOPER=ON"
    with tempfile.TemporaryDirectory() as name:
        plain, unpacked, packed, tagged = (Path(name, str(step)) for step in range(4))
        _module("pip", "wheel", "--no-build-isolation", "--no-deps", "--wheel-dir", plain, ROOT)
        _module("wheel", "unpack", _only_item(plain), "--dest", unpacked)
        package = _only_item(unpacked) / "openatc"
        patterns = ("_core*.so", "bin/*", "lib/libopenatc*.so")
        # auditwheel would do this too, but it takes zlib for granted and leaves the licences out.
        bundle(package, [file for glob in patterns for file in package.glob(glob)], rename=True)
        packed.mkdir()
        _module("wheel", "pack", package.parent, "--dest-dir", packed)
        _module("auditwheel", "repair", _only_item(packed), "--wheel-dir", tagged)
        folder.mkdir(parents=True, exist_ok=True)
        wheel = _only_item(tagged)
        return Path(shutil.move(wheel, folder / wheel.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["runtime", "wheel"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--aarch64-sysroot", type=Path, help="take the cross build's runtime")
    options = parser.parse_args()
    if options.kind == "wheel":
        print(build_wheel(options.folder))
    elif options.aarch64_sysroot:
        install_runtime(options.folder, BUILD / "aarch64", System.aarch64(options.aarch64_sysroot))
    else:
        install_runtime(options.folder)


if __name__ == "__main__":
    main()
