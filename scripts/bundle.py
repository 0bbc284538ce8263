"""Makes binaries independent of the system, by putting their libraries beside them."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# glibc and the C++ runtime. They must be the ones that the rest of a process uses.
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so\.\d+")


def output_of(*command: str | Path) -> str:
    environment = {**os.environ, "LC_ALL": "C", "LD_LIBRARY_PATH": ""}
    return subprocess.check_output(command, env=environment, text=True)


@dataclass(frozen=True)
class System:
    """Where binaries find their libraries, and the commands that read such binaries."""

    root: Path = Path("/")
    ldd: tuple[str | Path, ...] = ("ldd",)
    strip: str = "strip"

    @classmethod
    def aarch64(cls, sysroot: Path) -> "System":
        folders = f"{sysroot}/lib/aarch64-linux-gnu:{sysroot}/usr/lib/aarch64-linux-gnu"
        loader = sysroot / "lib/ld-linux-aarch64.so.1"
        ldd = ("qemu-aarch64", loader, "--library-path", folders, "--list")
        return cls(sysroot, ldd, "aarch64-linux-gnu-strip")


HOST = System()


def libraries_of(binary: Path, system: System = HOST) -> dict[str, Path]:
    """All that loads with it, by the name that it is asked for."""
    listing = output_of(*system.ldd, binary)
    found = dict(re.findall(r"^\s*(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.M))
    for name, path in found.items():
        if path == "not found":
            raise FileNotFoundError(f"{binary} needs {name}, which is not installed")
    return {name: Path(path).resolve() for name, path in found.items()}


def _unique_name(name: str, file: Path) -> str:
    stem, _, suffix = name.partition(".")
    return f"{stem}-{hashlib.sha256(file.read_bytes()).hexdigest()[:8]}.{suffix}"


def copy_licence(library: Path, folder: Path, system: System = HOST) -> None:
    """Only Debian and its kin say which file that is. A sysroot's packages are the host's too."""
    if shutil.which("dpkg-query") is None:
        return
    query = ["dpkg-query", "--search", f"*/{library.name}"]
    package = subprocess.run(query, capture_output=True, text=True).stdout.partition(":")[0]
    licence = system.root / "usr/share/doc" / package / "copyright"
    if package and licence.exists():
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(licence, folder / f"{package}.txt")


def bundle(prefix: Path, binaries: Sequence[Path], *, rename: bool, system: System = HOST) -> None:
    """Copies what the binaries need into PREFIX/lib/openatc, and points them there.

    With `rename`, the copies get names that no other library in a process has.
    """
    folder = prefix / "lib/openatc"
    folder.mkdir(parents=True, exist_ok=True)
    originals = {
        name: file
        for binary in binaries
        for name, file in libraries_of(binary, system).items()
        if not SYSTEM_LIBRARY.fullmatch(name) and not file.is_relative_to(prefix.resolve())
    }
    names = {name: _unique_name(name, file) if rename else name for name, file in originals.items()}
    for name, file in originals.items():
        shutil.copy(file, folder / names[name])
        copy_licence(file, folder / "licences", system)
        if rename:
            output_of("patchelf", "--set-soname", names[name], folder / names[name])
    for binary in [*binaries, *(folder / name for name in names.values())]:
        for name in output_of("patchelf", "--print-needed", binary).split():
            if names.get(name, name) != name:
                output_of("patchelf", "--replace-needed", name, names[name], binary)
        places = (os.path.relpath(place, binary.parent) for place in (folder.parent, folder))
        search_path = ":".join(f"$ORIGIN/{place}" for place in places)
        # An RPATH comes before LD_LIBRARY_PATH, which may name another install.
        output_of("patchelf", "--force-rpath", "--set-rpath", search_path, binary)
