"""A quick run of the random graphs, and checks that the comparison can fail."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from tests.random_graphs import compare
from tests.random_graphs.generate import Case
from tests.random_graphs.judge import Judge
from tests.support.onnx_helpers import parse, random

SEEDS = range(300)

# For each fusion, a refusal that only a near miss can reach.
NEAR_MISSES = {
    "simplify-elementwise": "the constant may change the shape",
    "simplify-reshapes": "a 0 would copy another size",
    "drop-no-ops": "it may reverse an axis",
    "transpose-to-view": "elements change their order",
    "inline-if": "the condition is not a constant",
    "recognize-norms": "the mean is not of this value's square",
    "recognize-activations": "the formula is not that of an activation",
    "fuse-attention": "the scores are shared, or are not a masked product",
    "attend-in-place": "the features would not be contiguous",
    "merge-projections": "the keys are not a plain projection of their own",
    "make-linear": "the right side is not a constant float32 matrix",
    "fuse-linear": "the addend is neither a bias nor a first residual",
    "fuse-residual-norm": "the sum may broadcast",
    "fold-into-conv": "the convolution's result is shared",
    "channels-last": "the view may mix channels and pixels",
    "fuse-conv-epilogue": "the sum may broadcast",
    "fuse-conv-blocks": "the input is no plain expansion",
    "fuse-elementwise": "the producer's result may be broadcast",
}


def test_random_graphs_agree_and_reach_every_fusion(tmp_path):
    tally, verdicts = Counter(), defaultdict(set)
    for seed in SEEDS:
        report = compare.check_seed(seed, tally, dump_passes=tmp_path)
        assert report is None, report
        for name, found in compare.read_dumps(tmp_path):
            verdicts[name] |= found
    missing = [
        (name, verdict)
        for name, refusal in NEAR_MISSES.items()
        for verdict in ("rewritten", refusal)
        if verdict not in verdicts[name]
    ]
    assert not missing
    # Each graph runs five times or more, both with and without the passes.
    assert tally["runs"] > 10 * len(SEEDS), tally
    assert tally["undefined runs"] < tally["runs"] / 50, tally
    assert tally["elements without a limit"] < tally["elements"] / 50, tally


@pytest.mark.parametrize(
    "wrong", [[1, 10.002], [1, np.nan], [1, np.inf], [[1, 10]], np.float16([1, 10])]
)
def test_a_difference_is_seen(wrong):
    wrong = wrong if isinstance(wrong, np.ndarray) else np.float32(wrong)
    judge = Judge(
        parse("g (float[2] x) => (float[2] y) { y = Abs(x) }"), {"x": np.float32([1, 10])}
    )
    assert judge.difference([wrong])


WINDOWS = parse("""g (float[1,1,9] x) => (float[1,1,3] y)
<float[1,1,3] w = {1, 1, 1}, float n = {3}> {
  sum = Conv<strides=[3]>(x, w)
  y = Div(sum, n)
}""")


@pytest.mark.parametrize(
    ("window", "right", "wrong"),
    [
        ([0.1, 0.2, 0.3], 0.2000001, 0.2001),
        ([0.1, 0.2, 0.3], 0.2, np.nan),
        ([0.1, 0.2, -0.3], 1e-7, 1e-3),
        ([0, 0, 0], 0, 1e-30),
        ([1, 2, 6], 3, 2.9999998),
        ([1e-40, 1e-40, 1e-40], 1e-40, 0),
    ],
)
@pytest.mark.parametrize("no_data", [-9999, np.inf, np.nan])
def test_an_element_is_judged_by_its_own_inputs(window, right, wrong, no_data):
    judge = Judge(WINDOWS, {"x": np.float32([[[*window, 900, 900, 900, *[no_data] * 3]]])})
    assert judge.difference([np.float32([[[right, 900, no_data]]])]) is None
    assert judge.difference([np.float32([[[wrong, 900, no_data]]])])


def test_a_step_may_fall_either_way_only_next_to_its_edge():
    model = parse("g (float[2] x) => (float[2] y) { t = Mul(x, x) y = Floor(t) }")
    judge = Judge(model, {"x": np.float32([2**0.5, 1.42])})
    assert not any(judge.difference([np.float32([y, 2])]) for y in (1, 2))
    assert judge.difference([np.float32([2, 1])])


def test_float16_is_judged_as_rounded_for_all_readers():
    model = parse(
        "g (float16[1] x) => (float16[1] y) { t = Mul(x, c) f = Floor(t) y = Sub(t, f) }",
        initializers={"c": np.float16(0.1)},
    )
    assert Judge(model, {"x": np.float16([10])}).expected == [0]


def test_a_planted_fault_is_shrunk_and_traced_to_its_pass(monkeypatch):
    model = parse("g (float[5] x) => (float[5] y) { a = Tanh(x) b = Sin(a) c = Abs(b) y = Neg(c) }")
    load = compare.load

    def load_wrongly(model, threads=1, optimize=True, **flags):
        copy = type(model).FromString(model.SerializeToString())
        if optimize and flags.get("disable_passes") != "drop-no-ops":
            for node in copy.graph.node:
                node.op_type = node.op_type.replace("Sin", "Cos")
        return load(copy, threads, optimize=optimize, **flags)

    monkeypatch.setattr(compare, "load", load_wrongly)
    monkeypatch.setattr(compare, "generate", lambda seed: Case(model, [{"x": random(5)}], 1))
    report = compare.check_seed(7, Counter())
    assert "seed 7" in report
    assert "without the pass drop-no-ops" in report
    assert [op for op in ("Tanh", "Sin", "Abs", "Neg") if op in report] == ["Sin"]
