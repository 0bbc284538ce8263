"""CI's share of Arm: the products that have code of their own there, on weights packed here.

The operands are small integers, so that every order of summing gives the same bits.
"""

import itertools
import platform
import re
import subprocess

import numpy as np
import pytest
from emulation import ARM_BUILD, CPUS, Program, cross_build, emulator

from scripts.sources import BUILD

SYSTEM = platform.freedesktop_os_release()
pytestmark = [
    pytest.mark.skipif(
        (platform.machine(), SYSTEM["ID"], SYSTEM.get("VERSION_ID")) != ("x86_64", "debian", "12"),
        reason="the cross build needs Debian 12 on x86-64",
    ),
    pytest.mark.unsanitized("runs under qemu"),
]

# Every height of tile, every width of a last tile, and every remainder of an unrolled loop.
SIZES = [
    *((m, n, (m * 7 + n) % 41) for m in range(1, 8) for n in (*range(1, 18), 36, 67, 130)),
    (50, 70, 90),
    (13, 19, 8300),
]


@pytest.fixture(scope="module")
def arm_program():
    cross_build("products")
    return ARM_BUILD / "tests/products"


@pytest.fixture(scope="module")
def host():
    with Program(BUILD / "tests/products") as program:
        yield program


@pytest.fixture(scope="module", params=CPUS)
def arm(request, arm_program):
    with Program(*emulator(request.param), arm_program) as program:
        assert program.send(b"HasDot").number() == CPUS[request.param]
        yield program


def test_floats(host, arm):
    rng = np.random.default_rng(1)
    activations = {
        "none": lambda y: y,
        "clip": lambda y: np.clip(y, -2, 60),
        "leaky_relu": lambda y: np.where(y < 0, y * -2, y),
    }
    for m, n, k in SIZES:
        shapes = [(m, k), (k, n), (n,), (m, n + 3)]
        a, b, bias, c = (rng.integers(-9, 10, shape).astype(np.float32) for shape in shapes)
        if m > 2 and k > 0:
            a[rng.integers(m), rng.integers(k)] = np.nan
        has_bias, accumulates = rng.integers(2, size=2).tolist()
        name = rng.choice(list(activations))
        expected = c.copy()
        sums = a.astype(float) @ b + bias * has_bias + c[:, :n] * accumulates
        expected[:, :n] = activations[name](sums)

        packed = host.send(b"PackFloats", m, n, k, b).data()
        arm.send(b"MultiplyFloats", m, n, k, a, packed, bias if has_bias else b"", c, accumulates)
        actual = arm.send(name.encode(), np.float32([-2, 60])).array(np.float32)
        np.testing.assert_array_equal(actual.reshape(c.shape), expected, f"{m} x {n} x {k}")


@pytest.mark.parametrize("is_extreme", [False, True])
def test_bytes(host, arm, is_extreme):
    rng = np.random.default_rng(2)
    for m, n, k in SIZES:
        # The bytes after a row's K must count for nothing.
        a = rng.choice([0, 255] if is_extreme else 256, (m, k + 3)).astype(np.uint8)
        b = rng.choice([-128, 127] if is_extreme else np.arange(-128, 128), (k, n)).astype(np.int8)
        packed = host.send(b"PackBytes", m, n, k, b).data()
        actual = arm.send(b"MultiplyBytes", m, n, k, a, packed).array(np.int32)
        expected = a[:, :k].astype(int) @ b
        np.testing.assert_array_equal(actual.reshape(m, n), expected, f"{m} x {n} x {k}")


def in_panels(matrix):
    padded = np.pad(matrix, [(0, 0), (0, -matrix.shape[1] % 16)])
    return padded.reshape(len(matrix), -1, 16).swapaxes(0, 1)


@pytest.mark.parametrize("rounds_rows", [False, True])
@pytest.mark.parametrize("bits", [4, 8])
def test_blocks(arm, bits, rounds_rows):
    rng = np.random.default_rng(3)
    for m, n, block, has_zero_points in itertools.product(range(1, 9), (5, 70), (16, 64), (0, 1)):
        k = 2 * block
        a = rng.integers(-127, 128, (m, k)).astype(np.float32)
        a[:, ::16] = 127  # So rounding to bytes changes nothing.
        levels = rng.integers(2**bits, size=(k, n), dtype=np.uint32)
        scales = rng.choice([1, -2], (2, n)).astype(np.float32)
        zero_points = rng.integers(2**bits, size=(2, n), dtype=np.uint8)
        middle = zero_points.repeat(block, 0) if has_zero_points else 2 ** (bits - 1)
        expected = a.astype(float) @ ((levels.astype(int) - middle) * scales.repeat(block, 0))

        shifts = np.arange(0, 32, bits, dtype=np.uint32)[:, None]
        words = (levels.reshape(-1, len(shifts), n) << shifts).sum(1, dtype=np.uint32)
        arm.send(b"MultiplyBlocks", m, n, k, a, bits, block, rounds_rows)
        arm.send(in_panels(words), in_panels(scales))
        actual = arm.send(in_panels(zero_points) if has_zero_points else b"").array(np.float32)
        np.testing.assert_array_equal(actual.reshape(m, n), expected, f"{m} x {n} x {k}")


def test_the_arm_tiles_are_the_ones_that_run(arm_program, tmp_path):
    """qemu logs the code that it translates, which is the code that is reached."""
    m, n, k = 6, 16, 32
    zeros = bytes(4096)
    log = tmp_path / "log"
    with Program(*emulator("cortex-a76"), "-d", "in_asm", "-D", log, arm_program) as arm:
        arm.send(b"MultiplyFloats", m, n, k, zeros, zeros, b"", bytes(4 * m * n), 0, b"none", zeros)
        arm.send(b"MultiplyBytes", m, n, k, bytes(m * k), zeros)
        arm.send(b"MultiplyBlocks", m, n, k, zeros, 4, k, 1, zeros, zeros, b"")
    # Its own disassembler lacks the dot products.
    words = dict.fromkeys(re.findall(r"^0x\w+:  (\w{8}) ", log.read_text(), re.MULTILINE))
    (tmp_path / "code").write_bytes(b"".join(bytes.fromhex(word)[::-1] for word in words))
    objdump = ["aarch64-linux-gnu-objdump", "-D", "-bbinary", "-maarch64", tmp_path / "code"]
    reached = subprocess.check_output(objdump, text=True)
    for instruction in (r"fmla\s.*\.4s, v\d+\.s\[3\]", r"udot\s.*\[3\]", r"sdot\s"):
        assert re.search(instruction, reached), instruction
