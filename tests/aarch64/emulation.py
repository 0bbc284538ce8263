"""The cross build, and its programs under qemu-user."""

import functools
import re
import subprocess

import numpy as np

from scripts.sources import BUILD, ROOT

ARM_BUILD = BUILD / "aarch64"
# Whether each has sdot and udot. They are the cores of Horizon's X3 and of newer boards.
CPUS = {"cortex-a53": False, "cortex-a76": True}


def cross_build(*targets):
    subprocess.run([ROOT / "build.sh", "build", "--arch=aarch64", *targets], check=True)


@functools.cache
def sysroot():
    cache = (ARM_BUILD / "CMakeCache.txt").read_text()
    return re.search(r"^CMAKE_SYSROOT:\w+=(.+)$", cache, re.MULTILINE)[1]


def emulator(cpu, root=None):
    return ["qemu-aarch64", "-cpu", cpu, "-L", root or sysroot()]


class Program:
    """The other end of wire.h."""

    def __init__(self, *command):
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def has_ended(self):
        return self._process.poll() is not None

    def send(self, *fields):
        for field in fields:
            if isinstance(field, int):
                self._process.stdin.write(field.to_bytes(8, "little", signed=True))
            else:
                data = field if isinstance(field, bytes) else field.tobytes()
                self._process.stdin.write(len(data).to_bytes(8, "little") + data)
        self._process.stdin.flush()
        return self

    def _read(self, count):
        data = self._process.stdout.read(count)
        assert len(data) == count, f"{self._process.args} ended with {self._process.wait()}"
        return data

    def number(self):
        return int.from_bytes(self._read(8), "little", signed=True)

    def data(self):
        return self._read(self.number())

    def array(self, dtype):
        return np.frombuffer(self.data(), dtype)
