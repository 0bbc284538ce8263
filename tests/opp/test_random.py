"""Random operators: distributions, seeds and streams. The bounds are about five standard errors."""

import ml_dtypes
import numpy as np
import pytest
from onnx import TensorProto

import openatc
from fork_helpers import first_outputs_in_forks
from onnx_helpers import Const, check_node, load, node_model, parse, random, run_node

COUNT = 40_000


def test_normal():
    (y,) = run_node("RandomNormal", [], shape=[COUNT], mean=3.0, scale=2.0, seed=1.0)
    assert y.dtype == np.float32
    assert (y.mean(), y.std()) == pytest.approx((3, 2), abs=0.05)
    assert np.mean(abs(y - 3) < 2) == pytest.approx(0.6827, abs=0.012)


def test_uniform_stays_below_its_upper_end():
    like = np.zeros((2, COUNT // 2), np.int8)
    options = {"low": -1.0, "high": 3.0, "seed": 2.5, "dtype": TensorProto.BFLOAT16}
    (y,) = run_node("RandomUniformLike", [like], free_dims=True, **options)
    assert (y.shape, y.dtype) == (like.shape, ml_dtypes.bfloat16)
    y = y.astype(np.float64)
    assert y.min() >= -1 and y.max() < 3
    assert np.histogram(y, 4, (-1, 3))[0] / COUNT == pytest.approx([0.25] * 4, abs=0.012)


def test_bernoulli():
    p = np.float32([0, 0.2, 0.9, 1])
    (y,) = run_node("Bernoulli", [np.tile(p, (COUNT, 1))], seed=3.0, dtype=TensorProto.BOOL)
    assert y.mean(0) == pytest.approx(p, abs=0.01)
    assert not y[:, 0].any() and y[:, 3].all()


def test_multinomial():
    logits = np.float32([[1000, -np.inf, 1000 + np.log(3), -np.inf], [0, 0, 0, 0]])
    (y,) = run_node("Multinomial", [logits], sample_size=COUNT, seed=4.0)
    assert y.dtype == np.int32
    shares = np.array([np.bincount(row, minlength=4) / COUNT for row in y])
    assert shares == pytest.approx(np.array([[0.25, 0, 0.75, 0], [0.25] * 4]), abs=0.012)
    assert shares[0, 1] == shares[0, 3] == 0


def test_a_seed_repeats_across_sessions_but_not_across_runs():
    model, _ = node_model("RandomUniform", [], shape=[8], seed=7.0, dtype=TensorProto.DOUBLE)
    expected = np.random.RandomState(7).uniform(size=(2, 8)).tolist()
    for _ in range(2):
        loaded = load(model)
        assert [loaded.run([])[0].tolist() for _ in range(2)] == expected


def test_nodes_without_a_seed_are_neither_merged_nor_folded():
    text = """g () => (double[4] a, double[4] b) {
      a = RandomNormal<shape = [4], dtype = 11>()
      b = RandomNormal<shape = [4], dtype = 11>()
    }"""
    first, second = load(parse(text)), load(parse(text))
    assert len(np.unique([first.run([]), first.run([]), second.run([])])) == 24


def test_dropout_while_training():
    x = random(COUNT)
    y, mask = run_node("Dropout", [x, np.float32(0.25), np.True_], outputs=2, seed=5)
    assert mask.mean() == pytest.approx(0.75, abs=0.012)
    np.testing.assert_allclose(y, x * mask / 0.75, rtol=1e-6)


def test_dropout_in_inference():
    x = random(2, 3)
    kept = np.ones(x.shape, bool)
    check_node("Dropout", [x, np.float32(0.5), np.False_], [x, kept], outputs=2)
    check_node("Dropout", [x, None, Const(False)], [x, kept], outputs=2, free_dims=True)
    check_node("Dropout", [x], [x, np.float32(kept)], outputs=2, opset=7)
    check_node("Dropout", [x], [x], opset=6, is_test=1)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "message"),
    [
        ("RandomNormal", [], {"shape": [-1]}, "-1"),
        ("RandomUniformLike", [np.int32([1])], {}, "cannot draw i32"),
        ("Multinomial", [random(3)], {}, "batch, classes"),
        ("Multinomial", [random(1, 0)], {}, "no distribution"),
        ("Multinomial", [np.float32([[0, np.nan]])], {}, "no distribution"),
        ("Dropout", [random(3), np.float32(1), np.True_], {}, "ratio is 1"),
    ],
)
def test_errors(op, inputs, options, message):
    with pytest.raises(openatc.Error, match=message):
        run_node(op, inputs, **options)


@pytest.mark.parametrize("seeded", [False, True])
@pytest.mark.parametrize(
    ("op", "inputs", "options"),
    [
        ("RandomNormalLike", [random(64)], {}),
        ("RandomUniform", [], {"shape": [64]}),
        ("Bernoulli", [np.full(64, 0.5, np.float32)], {}),
        ("Multinomial", [random(1, 9)], {"sample_size": 64}),
        ("Dropout", [random(64), np.float32(0.5), np.True_], {}),
    ],
)
def test_forked_workers_draw_alike_only_with_a_seed(op, inputs, options, seeded):
    seed = {"seed": 3 if op == "Dropout" else 3.0} if seeded else {}
    source, feeds = node_model(op, inputs, **options, **seed)
    model = load(source)
    model.run(feeds)
    draws = [*first_outputs_in_forks(model, feeds), model.run(feeds)[0].tobytes()]
    assert [len(draw) for draw in draws] == [256] * 4
    assert len(set(draws)) == (1 if seeded else 4)
