"""The user's folder of compiled models, and of notes that spare reading their sources.

An entry is named by a hash of all that it depends on, and appears by a rename, whole. So processes
need no lock, and any entry may be deleted at any time.
"""

import hashlib
import json
import os
import re
import stat
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import openatc
from openatc import _core

_DEFAULT_MEGABYTES = 8192
# A file that was written more recently could change again within the same tick of its clock.
_SETTLING_NS = 2 * 10**9
_ABANDONED_AFTER_S = 24 * 3600
_ENTRY = re.compile(r"[0-9a-f]{64}\.(om|note)")
_UNFINISHED = "unfinished-"
# Raise the number when a note's form, or the way in which a model is compiled, changes.
_BUILD = (1, _core.version, _core.build_id().hex())


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _identity(descriptor: int) -> tuple[int, ...]:
    file = os.fstat(descriptor)
    return file.st_dev, file.st_ino, file.st_size, file.st_mtime_ns, file.st_ctime_ns


def _size_limit() -> int:
    text = os.environ.get("OPENATC_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise ValueError(f'OPENATC_CACHE_MB is "{text}"; give whole megabytes, or 0 for no cache')
    return int(text) << 20


def _private_folder() -> str | None:
    home = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(home):
        home = os.path.expanduser("~/.cache")
    if not os.path.isabs(home):
        return None
    folder = os.path.join(home, "openatc", "compiled")
    try:
        if not os.path.isdir(folder):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        found = os.stat(folder)
    except OSError:
        return None
    if found.st_uid == os.geteuid() and not found.st_mode & 0o077:
        return folder
    message = f"{folder} is not private to you, so every start compiles; delete it"
    warnings.warn(message, openatc.ModelWarning, stacklevel=2)
    return None


class Cache:
    """Without a folder that it can use, it keeps nothing, and everything else still works."""

    def __init__(self) -> None:
        self._limit = _size_limit()
        self._folder = _private_folder() if self._limit and _BUILD[-1] else None

    def digest(self, descriptor: int) -> str:
        """Of a regular file's contents, which are not read if they provably are as before."""
        now, identity = time.time_ns(), _identity(descriptor)
        changed = identity[-1]
        # Whole seconds are the mark of a coarse clock, or of an image with made-up times.
        is_provable = bool(changed % 10**9) and _core.tracks_changes(descriptor)
        if is_provable and (known := self.recall(identity)):
            return str(known)
        is_provable = is_provable and bool(self._folder) and now - changed > _SETTLING_NS
        if is_provable:
            try:
                # Writes through a mapping move the change time only when their page is clean.
                os.fdatasync(descriptor)
            except OSError:
                is_provable = False
        contents, offset = hashlib.sha256(), 0
        while block := os.pread(descriptor, 1 << 20, offset):
            contents.update(block)
            offset += len(block)
        if is_provable and _identity(descriptor) == identity:
            self.remember(identity, contents.hexdigest())
        return contents.hexdigest()

    def recall(self, key: object) -> Any:
        """What `remember` was given, as JSON brings it back. None if it is missing or damaged."""
        path = self._find(key, "note")
        if path is not None:
            with suppress(OSError), open(path, "rb") as file:
                checksum, _, text = file.read().partition(b"\n")
                if checksum == _hash(ascii(key).encode() + text).encode():
                    return json.loads(text)
        return None

    def remember(self, key: object, value: object) -> None:
        if self._folder is None:
            return
        text = json.dumps(value).encode()
        with suppress(OSError), _room_in(self._folder) as room:
            with open(f"{room}/note", "wb") as file:
                file.write(_hash(ascii(key).encode() + text).encode() + b"\n" + text)
            self._keep(file.name, key, "note")

    def model(self, key: object, compile_to: Callable[[str], bool], threads: int) -> openatc.Model:
        """Nothing is kept if `key` is None, or if `compile_to` says that it no longer holds."""
        if key is not None and (path := self._find(key, "om")):
            with suppress(openatc.Error):
                return openatc.Model(path, threads)

        def make_in(folder: str | None) -> openatc.Model:
            with _room_in(folder) as room:
                made = f"{room}/model.om"
                holds = compile_to(made)
                model = openatc.Model(made, threads)
                if holds and key is not None and folder is not None and folder == self._folder:
                    with suppress(OSError):
                        self._keep(made, key, "om")
                return model

        # A folder may be read-only or full. None is the one for temporary files.
        for folder in [self._folder, None] if self._folder else [None]:
            with suppress(OSError):
                return make_in(folder)
        return make_in("/dev/shm")

    def _path(self, key: object, suffix: str) -> str:
        return f"{self._folder}/{_hash(ascii((_BUILD, key)).encode())}.{suffix}"

    def _find(self, key: object, suffix: str) -> str | None:
        if self._folder is None:
            return None
        path = self._path(key, suffix)
        with suppress(OSError):
            os.utime(path)  # its last use
        return path

    def _keep(self, file: str, key: object, suffix: str) -> None:
        if os.path.getsize(file) <= self._limit:
            os.replace(file, self._path(key, suffix))
            self._trim()

    def _trim(self) -> None:
        import shutil

        entries = []
        for entry in list(os.scandir(self._folder)):
            with suppress(FileNotFoundError):
                found = entry.stat(follow_symlinks=False)
                if _ENTRY.fullmatch(entry.name) and stat.S_ISREG(found.st_mode):
                    entries.append((found.st_mtime_ns, max(found.st_size, 4096), entry.path))
                elif (
                    entry.name.startswith(_UNFINISHED)
                    and time.time() - found.st_mtime > _ABANDONED_AFTER_S
                ):
                    shutil.rmtree(entry.path, ignore_errors=True)
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self._limit:
                with suppress(FileNotFoundError):
                    os.remove(path)


def _room_in(folder: str | None) -> Any:
    import tempfile  # which takes longer than a start from the cache

    return tempfile.TemporaryDirectory(prefix=_UNFINISHED, dir=folder, ignore_cleanup_errors=True)
