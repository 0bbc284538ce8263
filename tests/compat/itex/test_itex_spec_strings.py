"""Spec strings, through TensorFlow's C functions."""

import ctypes
import functools
import random

import pytest

from scripts.sources import BUILD

LIBRARY = BUILD / "lib/libopenatc.so"
GOOD = [
    "T: {bfloat16, half, float}",
    "T: {float32, realnumbertype, qint8,} = DT_DOUBLE",
    " approximate : bool = true ",
    "N: int >= 2 = 3",
    "low: int >= -5 = -5",
    "epsilon: float = 1e-3",
    "alpha: float = 0.2f",
    "limit: float = -inf",
    "format: {'NHWC', 'NCHW'} = 'NHWC'",
    'text: string = "a \\"b\\"\\n"',
    "fused: list(string) = []",
    "axes: list(int) >= 1 = [0, -1]",
    "types: list({int32, int64}) >= 1",
    "size: shape = { dim { size: 1 } }",
    "T:\r\n\tnumbertype",
]


@functools.cache
def function(name, result=None):
    found = getattr(ctypes.CDLL(str(LIBRARY)), f"openatc_TF_{name}")
    found.restype = result
    return found


def complaint(attrs=(), inputs=(), outputs=("y: float",)):
    """The message of the status, which is empty if the definition was accepted."""
    status = ctypes.c_void_p(function("NewStatus", ctypes.c_void_p)())
    builder = ctypes.c_void_p(function("NewOpDefinitionBuilder", ctypes.c_void_p)(b"SpecProbe"))
    for kind, specs in (("Attr", attrs), ("Input", inputs), ("Output", outputs)):
        for spec in specs:
            function(f"OpDefinitionBuilderAdd{kind}")(builder, spec.encode())
    function("RegisterOpDefinition")(builder, status)
    message = function("Message", ctypes.c_char_p)(status).decode(errors="replace")
    assert (function("GetCode", ctypes.c_int)(status) == 0) == (message == "")
    function("DeleteStatus")(status)
    return message


@pytest.mark.parametrize("spec", GOOD)
def test_a_good_attribute(spec):
    assert complaint([spec]) == ""


@pytest.mark.parametrize(
    ("spec", "phrase"),
    [
        ("", "expected a name, at its end"),
        ("T {float}", 'expected ":", at "{float}"'),
        ("T: {flaot}", '"flaot" is no type; there are float, double, int32'),
        ("T: {}", "expected a type (float, double"),
        ("T: {float half}", 'expected "," or "}", at "half}"'),
        ("T: {string}", "a kernel can be given none of these types"),
        ("T: {float} = float", '"float" is no type; there are DT_FLOAT, DT_DOUBLE'),
        ("T: {float} = DT_HALF", "by default, T is half, and must be one of float"),
        ("n: integer", '"integer" is no kind of attribute here; there are int, float, bool'),
        ("n: tensor", '"tensor" is no kind of attribute here'),
        ("n: list(list(int))", '"list" is no kind of attribute here'),
        ("n: list(int", 'expected ")"'),
        ("n: int = 1.5", 'expected nothing more, at ".5"'),
        ("n: int = 99999999999999999999", "a whole number of 64 bits"),
        ("n: int >= 2 = 1", "n is 1, and must be at least 2"),
        ("n: int > 2", 'expected ">= minimum", "= default" or nothing more'),
        ("n: list(int) = 1", 'expected "["'),
        ("n: list(int) = [1 2]", 'expected "," or "]"'),
        ("x: float >= 0", "only an int or a list"),
        ("b: bool = yes", "expected true or false"),
        ("s: string = text", "a string in quotes"),
        ("s: string = 'open", "no closing quote"),
        ("s: {'a', 'b'} = 'c'", 'must be one of "a", "b"'),
    ],
)
def test_a_malformed_attribute(spec, phrase):
    message = complaint([spec])
    assert f'SpecProbe is refused: the attribute "{spec}": ' in message
    assert phrase in message


@pytest.mark.parametrize(
    ("inputs", "phrase"),
    [
        (["x: U"], '"U" is neither a type (float, double,'),
        (["x: N"], "nor a type attribute (T, L)"),
        (["x: M * T"], "M is no int attribute; those are: N"),
        (["x: N * L"], "nor a type attribute (T)"),
        (["x: Ref(T)"], "no references"),
        (["x: T T"], "expected nothing more"),
        (["x: T", "x: T"], "the name x is taken"),
        (["x: L", "z: N * T"], "no other list can stand beside it"),
    ],
)
def test_a_malformed_input(inputs, phrase):
    attrs = ["T: type", "N: int", "L: list(type)"]
    assert complaint(attrs, ["x: N*T", "z: N * int32", "w: T"]) == ""
    assert phrase in complaint(attrs, inputs)


def test_damaged_specs_are_accepted_or_quoted():
    rng = random.Random(0)
    refusals = 0
    for _ in range(3000):
        spec, other = rng.choice(GOOD), rng.choice(GOOD)
        spec = spec[: rng.randrange(len(spec))] + other[rng.randrange(len(other)) :]
        message = complaint([spec])
        assert message == "" or f'"{spec}"' in message
        refusals += message != ""
    assert 0 < refusals < 3000
