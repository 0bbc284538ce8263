"""The cache of openatc.onnxruntime spares compiling, and never gives a stale model."""

import errno
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import pytest

import openatc
import openatc.onnxruntime as ort
from openatc import _core, _operators
from openatc.onnxruntime import _cache, _source
from openatc.onnxruntime.capi.onnxruntime_pybind11_state import Fail

SIZE = 100_000


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("OPENATC_CACHE_MB", raising=False)
    # Other tests have left operators in this process.
    monkeypatch.setattr(_operators, "registrations", [])
    monkeypatch.setattr(openatc.plugin_manager, "_loaded", ())
    return tmp_path / "cache/openatc/compiled"


@pytest.fixture
def compiles(monkeypatch):
    calls, compile_model = [], _core.compile
    monkeypatch.setattr(_core, "compile", lambda *given: calls.append(1) or compile_model(*given))
    return calls


def save(path, weight, external=False):
    model = onnx.parser.parse_model(f"""<ir_version: 8, opset_import: ["": 18]>
        g (float[n] x, float[n] unused) => (float[{SIZE}] y) {{ y = Add(x, w) }}""")
    weights = np.arange(SIZE, dtype=np.float32) + weight
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    path.parent.mkdir(exist_ok=True)
    onnx.save(model, path, save_as_external_data=external, location="weights")
    return path


def weight_of(model, unused=(0,)):
    made = model if isinstance(model, ort.InferenceSession) else ort.InferenceSession(model)
    return made.run(None, {"x": [0], "unused": list(unused)})[0][0]


def settle(monkeypatch):
    monkeypatch.setattr(_cache, "_SETTLING_NS", 20 * 10**6)
    time.sleep(0.03)


def test_the_key_is_the_contents_and_the_build(tmp_path, folder, compiles, monkeypatch):
    path = save(tmp_path / "a.onnx", 1)
    same = [path, path, path.read_bytes(), save(tmp_path / "b.onnx", 1)]
    assert [weight_of(each) for each in same] == [1] * 4 and len(compiles) == 1
    assert weight_of(save(path, 2)) == 2
    monkeypatch.setattr(_cache, "_BUILD", (*_cache._BUILD, "another"))
    assert weight_of(path) == 2 and len(compiles) == 3
    assert folder.stat().st_mode & 0o777 == 0o700


def test_an_unchanged_file_is_not_read_again(tmp_path, monkeypatch):
    path = save(tmp_path / "a.onnx", 1, external=True)
    settle(monkeypatch)
    assert weight_of(path) == 1
    reads, read = [], os.pread
    monkeypatch.setattr(os, "pread", lambda *given: reads.append(1) or read(*given))
    assert weight_of(path) == 1
    with path.open() as file:
        assert bool(reads) != _core.tracks_changes(file.fileno())


def test_a_change_that_keeps_size_and_time_is_seen(tmp_path, monkeypatch):
    path = save(tmp_path / "a.onnx", 1)
    before = path.stat()
    settle(monkeypatch)
    assert weight_of(path) == 1
    os.utime(save(path, 2), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert weight_of(path) == 2


def test_external_data_that_changes_through_a_mapping(tmp_path, monkeypatch):
    path = save(tmp_path / "a.onnx", 1, external=True)
    weights = np.memmap(tmp_path / "weights", np.float32, "r+")
    for value in (2, 3):
        weights[0] = value
        settle(monkeypatch)
        assert weight_of(path) == value


def test_equal_models_with_other_external_data(tmp_path):
    first, second = (save(tmp_path / str(i) / "a.onnx", i, external=True) for i in (1, 2))
    assert first.read_bytes() == second.read_bytes()
    assert (weight_of(first), weight_of(second)) == (1, 2)
    options = ort.SessionOptions()
    key = "session.model_external_initializers_file_folder_path"
    options.add_session_config_entry(key, str(second.parent))
    assert weight_of(ort.InferenceSession(first.read_bytes(), options)) == 2
    (first.parent / "weights").unlink()
    with pytest.raises(Fail, match="weights.* is missing"):
        weight_of(first)


def test_compiling_again_uses_the_sessions_own_model(tmp_path):
    deleted, overwritten = (save(tmp_path / f"{i}.onnx", i) for i in (1, 2))
    sessions = [ort.InferenceSession(path) for path in (deleted, overwritten)]
    deleted.unlink()
    save(overwritten, 3)
    assert weight_of(sessions[0], unused=(0, 0)) == 1
    with pytest.raises(Fail, match="has changed"):
        weight_of(sessions[1], unused=(0, 0))
    assert weight_of(sessions[1]) == 2


def test_packages_are_in_the_key(tmp_path, compiles, monkeypatch):
    path, package = save(tmp_path / "a.onnx", 1), tmp_path / "package"
    package.mkdir()
    monkeypatch.setattr(_core, "package_folders", lambda: [str(package)])

    def start(contents, is_new_process=True):
        (package / "libops.so").write_text(contents)
        if is_new_process:
            monkeypatch.setattr(_source, "_first_digests", {})
        assert weight_of(path) == 1
        return len(compiles)

    assert [start("old"), start("old"), start("new"), start("old")] == [1, 1, 2, 2]
    # This process still runs the old library, so its model must not pass for the newest one's.
    assert [start("newest", is_new_process=False), start("newest")] == [3, 4]
    monkeypatch.setattr(_operators, "registrations", [object()])
    assert _source._packages_key(_cache.Cache()) is None


@pytest.mark.parametrize("damage", ["empty", "cut", "flip"])
def test_damaged_entries_are_made_again(tmp_path, folder, compiles, monkeypatch, damage):
    path = save(tmp_path / "a.onnx", 1)
    settle(monkeypatch)
    weight_of(path)
    for entry in folder.iterdir():
        data = bytearray(entry.read_bytes())
        middle = len(data) // 2
        data[middle] ^= 1
        entry.write_bytes({"empty": b"", "cut": data[:middle], "flip": data}[damage])
    assert (weight_of(path), weight_of(path), len(compiles)) == (1, 1, 2)


def test_the_least_recently_used_go(tmp_path, folder, compiles, monkeypatch):
    monkeypatch.setenv("OPENATC_CACHE_MB", "1")
    abandoned = folder / "unfinished-1"
    folder.mkdir(mode=0o700, parents=True)
    abandoned.mkdir()
    os.utime(abandoned, (0, 0))
    counts = []
    for weight in (1, 2, 1, 3, 1, 2):
        time.sleep(0.02)
        assert weight_of(save(tmp_path / "a.onnx", weight)) == weight
        assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 2**20
        counts.append(len(compiles))
    assert counts == [1, 2, 2, 3, 3, 4] and not abandoned.exists()


def test_switched_off(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("OPENATC_CACHE_MB", "0")
    assert weight_of(save(tmp_path / "a.onnx", 1)) == 1 and not folder.exists()


def test_a_folder_that_others_may_write_is_not_used(tmp_path, folder, compiles):
    path = save(tmp_path / "a.onnx", 1)
    weight_of(path)
    folder.chmod(0o777)
    with pytest.warns(openatc.ModelWarning, match="not private"):
        assert weight_of(path) == 1 and len(compiles) == 2


def test_a_read_only_home(tmp_path, folder, compiles, monkeypatch):
    cached = save(tmp_path / "a.onnx", 1)
    weight_of(cached)
    make_folder = tempfile.mkdtemp

    # Permissions would not stop root.
    def refuse_the_cache(suffix, prefix, parent):
        if parent == str(folder):
            raise OSError(errno.EROFS, "Read-only file system")
        return make_folder(suffix, prefix, parent)

    monkeypatch.setattr(tempfile, "mkdtemp", refuse_the_cache)
    assert weight_of(cached) == 1 and len(compiles) == 1
    assert weight_of(save(tmp_path / "b.onnx", 2)) == 2
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached / "below a file"))
    assert weight_of(cached) == 1


def test_processes_share_a_cache_that_is_too_small(tmp_path, folder, monkeypatch):
    monkeypatch.setenv("OPENATC_CACHE_MB", "1")
    monkeypatch.setenv("PYTHONPATH", str(Path(ort.__file__).parents[2]))
    script = """
import sys, openatc.onnxruntime as ort
for weight, path in [*enumerate(sys.argv[1:])] * 4:
    assert ort.InferenceSession(path).run(None, {"x": [0], "unused": [0]})[0][0] == weight
"""
    paths = [save(tmp_path / f"{i}.onnx", i) for i in range(3)]
    children = [subprocess.Popen([sys.executable, "-c", script, *paths]) for _ in range(3)]
    assert [child.wait() for child in children] == [0] * 3
    assert {entry.suffix for entry in folder.iterdir()} == {".om", ".note"}
