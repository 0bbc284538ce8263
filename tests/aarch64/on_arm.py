"""A pytest plugin that has Model.run return the results of the Arm runtime, for any test to judge.

Models are compiled here. Each call runs here first, so a refusal is this machine's.
"""

import os

import numpy as np
import pytest
from emulation import ARM_BUILD, CPUS, Program, emulator

import openatc
from openatc import _values

NONE, TENSOR, SEQUENCE, MAP = range(4)
STRING = _values.number_of(np.dtype(object))


def fields_of(packed):
    """From the plain form of openatc._values."""
    if packed is None:
        return [NONE]
    if isinstance(packed, list) or len(packed) == 2:
        kind = SEQUENCE if isinstance(packed, list) else MAP
        return [kind, len(packed), *(field for item in packed for field in fields_of(item))]
    dtype, shape, data = packed
    return [TENSOR, dtype, np.int64(shape), *([len(data), *data] if dtype == STRING else [data])]


def receive(program):
    kind = program.number()
    if kind == NONE:
        return None
    if kind != TENSOR:
        items = [receive(program) for _ in range(program.number())]
        return items if kind == SEQUENCE else tuple(items)
    dtype, shape = program.number(), tuple(program.array(np.int64))
    if dtype != STRING:
        return dtype, shape, bytearray(program.data())
    strings = [program.data() for _ in range(program.number())]
    return dtype, shape, [text.decode("utf-8", "surrogateescape") for text in strings]


class ArmRuntime:
    def __init__(self, cpu):
        self.command = [*emulator(cpu), ARM_BUILD / "tests/run_models"]
        self.program = Program(*self.command)
        self.runs = 0
        self.last_model = None  # Held, so that no other takes its id.

    def run(self, model, inputs):
        if self.program.has_ended():
            self.program = Program(*self.command)
        packed = [None] * len(model.inputs)
        for index, value in model._runner._by_index(inputs):
            packed[index] = _values.pack(value, model.inputs[index])
        self.last_model, name = model, str(id(model)).encode()
        self.program.send(name, model._core.file(), model.threads, len(packed))
        error = self.program.send(*(field for value in packed for field in fields_of(value))).data()
        assert not error, f"on Arm: {error.decode()}"
        self.runs += 1
        return [_values.unpack(receive(self.program)) for _ in model.outputs]


RUNTIME = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--arm-cpu", choices=CPUS, default="cortex-a76")


def pytest_configure(config):
    runtime = config.stash[RUNTIME] = ArmRuntime(config.getoption("arm_cpu"))
    run_here, process = openatc.Model.run, os.getpid()

    def run(model, inputs=(), **options):
        outputs = run_here(model, inputs, **options)
        # The emulator does not fork with this process.
        return outputs if options or os.getpid() != process else runtime.run(model, inputs)

    openatc.Model.run = run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.write_line(f"{config.stash[RUNTIME].runs} runs were on Arm")
