"""Builds the cases, and gathers all that running them needs."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from scripts.bundle import SYSTEM_LIBRARY, copy_licence, libraries_of, output_of
from scripts.distribute import install_runtime
from scripts.gpu_check.cases import Case
from scripts.sources import BUILD, ROOT

MOST_BYTES = 60_000_000
_HEADER = '<ir_version: 10, opset_import: ["": 22, "com.example": 1]>'
# Parts of glibc that the driver asks for, and that must be of the same version as the rest.
_FOR_THE_DRIVER = ("libdl.so.2", "libpthread.so.0", "librt.so.1")


class CheckError(Exception):
    pass


def _call(*command: str | Path, **variables: str) -> str:
    environment = {**os.environ, **variables}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        raise CheckError(f"{command[0]} failed:\n{result.stdout}{result.stderr}")
    return result.stdout


def _build_package(project: Path, prefix: Path, build: Path, package: Path) -> None:
    options = [
        f"-DCMAKE_PREFIX_PATH={prefix}",
        # Code for each family of GPUs that nvcc knows, and PTX for later ones.
        "-DCMAKE_CUDA_ARCHITECTURES=all-major",
        "-DCMAKE_DISABLE_FIND_PACKAGE_OpenCL=ON",
    ]
    _call("cmake", "-S", project, "-B", build, "-GNinja", *options)
    _call("cmake", "--build", build)
    _call("cmake", "--install", build, "--prefix", package, "--strip")


def _write_case(case: Case, prefix: Path, work: Path, folder: Path) -> None:
    _build_package(case.project, prefix, work / case.name, folder / "package")
    np.save(folder / "input.npy", case.x)
    np.save(folder / "answer.npy", np.ascontiguousarray(case.answer))
    source = work / f"{case.name}.onnx"
    onnx.save(onnx.parser.parse_model(_HEADER + case.graph), source)
    for device in case.devices:
        flags = [f"--model={source}", f"--output={folder / device}", f"--device={device}"]
        _call(prefix / "bin/atc", *flags, ASCEND_CUSTOM_OPP_PATH=str(folder / "package"))


def _replace_nvrtc(library: Path, folder: Path, work: Path) -> None:
    """NVRTC is over 100 MB, and only compiling calls it. So it becomes functions that abort."""
    needed = output_of("patchelf", "--print-needed", library).split()
    for name in (name for name in needed if name.startswith("libnvrtc.")):
        symbols = output_of("nm", "-Duj", "--without-symbol-versions", library).split()
        calls = [symbol for symbol in symbols if symbol.startswith("nvrtc")]
        source = work / "nvrtc.c"
        source.write_text(
            "".join(f"void {call}(void) {{ __builtin_abort(); }}\n" for call in calls)
        )
        link = f"-Wl,-soname,{name},--default-symver"
        _call("cc", "-shared", "-fPIC", link, source, "-o", folder / name)
        _call("patchelf", "--remove-rpath", library)


def _copy_system_libraries(program: Path, folder: Path) -> None:
    """The GPU's machine may have an older glibc, so the check brings this one and its loader."""
    found = {n: file for n, file in libraries_of(program).items() if SYSTEM_LIBRARY.fullmatch(n)}
    found |= {name: found["libc.so.6"].with_name(name) for name in _FOR_THE_DRIVER}
    found["loader"] = Path(output_of("patchelf", "--print-interpreter", program).strip()).resolve()
    for name, file in found.items():
        shutil.copy(file, folder / name)
        copy_licence(file, folder.parent / "openatc/licences")


def write_folder(target: Path, cases: Sequence[Case]) -> int:
    """Returns its size in bytes."""
    if target.exists() and not (target / "cases/copies").is_dir() and os.listdir(target):
        raise CheckError(f"{target} holds other files; name a new or empty folder")
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        stage, prefix = work / "stage", work / "prefix"
        _call("cmake", "--install", BUILD, "--prefix", prefix)
        install_runtime(stage)
        system = stage / "lib/system"
        system.mkdir()
        _copy_system_libraries(stage / "bin/omtool", system)
        for case in cases:
            print(f"building {case.name}", flush=True)
            _write_case(case, prefix, work, stage / "cases" / case.name)
        for library in (stage / "cases").rglob("*.so"):
            _replace_nvrtc(library, system, work)
        shutil.copy(ROOT / "scripts/gpu_check/run.sh", stage / "run")
        size = sum(file.stat().st_size for file in stage.rglob("*") if file.is_file())
        if size > MOST_BYTES:
            raise CheckError(f"the folder would have {size} bytes, and may have {MOST_BYTES}")
        shutil.copytree(stage, target, dirs_exist_ok=True)
    return size
