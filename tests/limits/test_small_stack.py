"""Compiling, loading, running and freeing a model on a Python thread with a 64 KB stack."""

import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

from onnx_helpers import assert_close, load, parse, random, run_onnxruntime

pytestmark = pytest.mark.unsanitized("its stack frames are larger")


def run_on_small_stack(model, inputs, **flags):
    before = threading.stack_size(64 << 10)
    try:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(lambda: load(model, **flags).run(inputs)).result()
    finally:
        threading.stack_size(before)


def test_a_fused_chain_with_many_live_values_and_broadcast_operands():
    shapes = [(7, 90, 5), *[(7, 1, 5), (90, 1), (5,), (7, 90, 1)] * 2][:8]
    inputs = [random(*shape, seed=i) for i, shape in enumerate(shapes)]
    ports = ", ".join(f"float{list(shape)} x{i}" for i, shape in enumerate(shapes))
    products = " ".join(f"p{i} = Mul(x0, x{i})" for i in range(1, 8))
    rest = " ".join(f"s{i} = Sub(p{i}, s{i + 1})" for i in range(6, 0, -1))
    model = parse(f"g ({ports}) => (s1) {{ {products} s7 = Sigmoid(p7) {rest} }}")
    expected = run_onnxruntime(model, {f"x{i}": x for i, x in enumerate(inputs)})
    assert_close(run_on_small_stack(model, inputs), expected)


@pytest.mark.parametrize("precision", ["int8", "bf16"])
def test_narrow_products(precision):
    x, w = np.sign(random(100, 300)), np.sign(random(300, 80))
    model = parse("g (float[100, 300] x) => (y) { y = MatMul(x, w) }", initializers={"w": w})
    assert_close(run_on_small_stack(model, [x], precision=precision), [x @ w], atol=0.5)


def test_subgraphs_and_calls_within_each_other():
    def function(level):
        body = f"y0 = my.F{level - 1}(x, c)" if level else "y0 = Neg(x)"
        for i in range(23):
            body = f"""y{i + 1} = If(c) <then_branch = a () => (y{i}) {{ {body} }},
                                         else_branch = b () => (z) {{ z = Abs(x) }}>"""
        return (
            f'<domain: "my", opset_import: ["": 22, "my": 1]> F{level} (x, c) => (y23) {{ {body} }}'
        )

    model = parse(f"""<ir_version: 10, opset_import: ["": 22, "my": 1]>
        g (float[2] x, bool c) => (y) {{ y = my.F3(x, c) }} {" ".join(map(function, range(4)))}""")
    x = random(2)
    assert_close(run_on_small_stack(model, [x, np.array(True)]), [-x])


def test_a_deeply_nested_regular_expression():
    pattern = "(a|" * 900 + "b" + ")*" * 900
    model = parse(f'g (string[2] x) => (y) {{ y = RegexFullMatch<pattern = "{pattern}">(x) }}')
    texts = np.array(["ab" * 500, "abc"], object)
    assert_close(run_on_small_stack(model, [texts]), [np.array([True, False])])


@pytest.mark.parametrize("kind", ["PNG", "BMP", "PPM", "JPEG", "GIF"])
def test_image_decoding(kind):
    pixels, file = np.full((16, 16, 3), 128, np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, kind)
    model = parse("g (uint8[n] x) => (y) { y = ImageDecoder(x) }")
    assert_close(run_on_small_stack(model, [np.frombuffer(file.getvalue(), np.uint8)]), [pixels])
