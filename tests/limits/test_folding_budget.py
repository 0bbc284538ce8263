"""What would cost the compiler too much is left to the run, which gives the right result."""

import numpy as np
import pytest
from capped import MIB, atc, compiled_graph, omtool_run, succeeds

from onnx_helpers import assert_close, parse, random

pytestmark = pytest.mark.caps_memory


def filled(name, *shape, kind="float"):
    return f"""{name}_shape = Constant<value_ints = {list(shape)}>()
        {name} = ConstantOfShape<value = {kind}[1] {{1}}>({name}_shape)"""


ENDLESS = {
    "Loop": """yes = Constant<value = bool {1}>() first = Constant<value_float = 1.0>()
        y = Loop("", yes, first) <body = b (int64 i, bool go, float v) => (go, next) {
            next = Sin(v) }>""",
    "Conv": f"{filled('x', 1, 1, 2000, 2000)} {filled('w', 1, 1, 1000, 1000)} y = Conv(x, w)",
    "MatMul": f"{filled('a', 2048, 2048, kind='int32')} y = MatMul(a, a)",
    "AveragePool": f"""{filled("x", 1, 1, 2000, 2000)}
        y = AveragePool<kernel_shape = [1000, 1000]>(x)""",
    "NonZero": f"{filled('x', *[1] * 62, 2000, 2000, kind='bool')} y = NonZero(x)",
}


@pytest.mark.parametrize("op", ENDLESS)
def test_small_constants_that_make_for_enormous_work(tmp_path, op):
    succeeds(atc(parse(f"g () => (y) {{ {ENDLESS[op]} }}"), tmp_path))
    assert f"{op}(" in compiled_graph(tmp_path)


def test_a_chain_of_folds_stops_and_the_run_finishes_it(tmp_path):
    chain = " ".join(f"v{i + 1} = Add(v{i}, one)" for i in range(80))
    model = parse(
        f"g () => (y) <float one = {{1}}> {{ {filled('v0', 2**22)} {chain} y = ReduceMin(v80) }}"
    )
    succeeds(atc(model, tmp_path))
    assert "ReduceMin(" in compiled_graph(tmp_path)
    succeeds(omtool_run(tmp_path))
    assert np.load(tmp_path / "output_0.npy").tolist() == [81]


def test_many_folds_of_an_allowed_size_do_not_add_up(tmp_path):
    count = 1000
    fills = " ".join(f"v{i} = ConstantOfShape(size)" for i in range(count))
    outputs = ", ".join(f"v{i}" for i in range(count))
    model = parse(f"g () => ({outputs}) <int64[1] size = {{{2**22}}}> {{ {fills} }}")
    succeeds(atc(model, tmp_path, memory=1024 * MIB))
    assert "ConstantOfShape(" in compiled_graph(tmp_path)


def test_weights_that_packing_would_blow_up_stay_plain(tmp_path):
    """Each product has its own scale, and so its own copy, in which two columns take a panel."""
    count, depth = 200, 2**18
    products = " ".join(f"y{i} = Gemm<alpha = {i + 1}.0>(x, w)" for i in range(count))
    parts = ", ".join(f"y{i}" for i in range(count))
    model = parse(f"""g (float[1, {depth}] x) => (y) {{
        {filled("w", depth, 2)} {products} y = Concat<axis = 0>({parts}) }}""")
    succeeds(atc(model, tmp_path, memory=1024 * MIB))
    x = np.zeros((1, depth), np.float32)
    x[0, :: depth // 4] = random(4)
    succeeds(omtool_run(tmp_path, x, memory=1024 * MIB))
    expected = np.arange(1, count + 1, dtype=np.float32)[:, None] * x.sum().repeat(2)
    assert_close(np.load(tmp_path / "output_0.npy"), expected)
    (tmp_path / "model.om").unlink()
