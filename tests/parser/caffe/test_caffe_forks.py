"""The rarer layers of Caffe, and those of its forks, against OpenCV or against NumPy."""

import math

import numpy as np
import pytest

import openatc
from bench.caffe.files import field, varint
from caffe_helpers import check_layer, inputs, layer, load, run_opencv, write
from error_helpers import refused
from onnx_helpers import assert_close, random

X = random(2, 8, 6, 4)
A, B, MEAN = (random(8, seed=seed) for seed in range(3))
VARIANCE = abs(random(8, seed=3)) + 0.1
COUNTER = np.array([7], np.float32)


def by_channel(values):
    return values[:, None, None]


def normalized(epsilon):
    unit = (X - by_channel(MEAN)) / np.sqrt(by_channel(VARIANCE) + epsilon)
    return unit * by_channel(A) + by_channel(B)


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / (x.std(axes, keepdims=True) + epsilon)


def bilinear(x, height, width):
    """With the corners aligned."""
    for axis, size in ((2, height), (3, width)):
        old, new = np.arange(x.shape[axis]), np.linspace(0, x.shape[axis] - 1, size)
        x = np.apply_along_axis(lambda line, new=new, old=old: np.interp(new, old, line), axis, x)
    return x


@pytest.mark.parametrize(
    ("kind", "text", "feeds"),
    [
        ("ShuffleChannel", "shuffle_channel_param { group: 2 }", [X]),
        ("ShuffleChannel", "shuffle_channel_param { group: 1 }", [X]),
        ("Reorg", "reorg_param { stride: 2 }", [X]),
        ("Interp", "interp_param { height: 9 width: 11 }", [X]),
        ("Interp", "interp_param { zoom_factor: 3 }", [X]),
        ("MVN", "", [X]),
        ("MVN", "mvn_param { across_channels: true normalize_variance: false }", [X]),
    ],
)
def test_as_in_opencv(tmp_path, kind, text, feeds):
    check_layer(tmp_path, kind, text, feeds)


AS_IN_NUMPY = [
    ("Reduction", "", [], X.sum()),
    ("Reduction", "reduction_param { operation: ASUM axis: 1 }", [], abs(X).sum((1, 2, 3))),
    ("Reduction", "reduction_param { operation: 3 axis: -1 coeff: -2 }", [], -2 * (X * X).sum(3)),
    ("Reduction", "reduction_param { operation: MEAN axis: 2 }", [], X.mean((2, 3))),
    ("Tile", "tile_param { tiles: 2 }", [], np.tile(X, (1, 2, 1, 1))),
    ("Tile", "tile_param { axis: -2 tiles: 3 }", [], np.tile(X, (1, 1, 3, 1))),
    ("MVN", "mvn_param { across_channels: true eps: 0.5 }", [], standardized(X, (1, 2, 3), 0.5)),
    ("Interp", "interp_param { height: 1 width: 3 }", [], bilinear(X, 1, 3)),
    ("Interp", "interp_param { shrink_factor: 2 }", [], bilinear(X, 3, 2)),
    ("Interp", "interp_param { shrink_factor: 2 zoom_factor: 3 }", [], bilinear(X, 7, 4)),
    ("Interp", "interp_param { zoom_factor: 2 height: 3 width: 3 }", [], bilinear(X, 11, 7)),
    (
        "Interp",
        "interp_param { zoom_factor: 2 pad_beg: -1 pad_end: -1 }",
        [],
        bilinear(X[..., 1:-1, 1:-1], 7, 3),
    ),
    (
        "Reorg",
        "reorg_param { stride: 2 reverse: true }",
        [],
        X.reshape(2, 2, 2, 2, 6, 4).transpose(0, 3, 4, 1, 5, 2).reshape(2, 2, 12, 8),
    ),
    (
        "Upsample",
        "upsample_param { scale: 2 upsample_h: 13 upsample_w: 12 }",
        [],
        X[:, :, np.arange(13) * 6 // 13].repeat(3, 3),
    ),
    ("BN", "bn_param { frozen: true eps: 0.25 }", [A, B, MEAN, VARIANCE], normalized(0.25)),
    (
        "BN",
        "bn_param { bn_mode: INFERENCE scale_filler { value: 1 } }",
        [A.reshape(1, 8, 1, 1), B.reshape(1, 8, 1, 1)],
        X * by_channel(A) + by_channel(B),
    ),
    # NVCaffe ignores its counter, use_global_stats, and an eps below 1e-5.
    (
        "BatchNorm",
        "batch_norm_param { scale_bias: true use_global_stats: false eps: 0.25 }",
        [MEAN, VARIANCE, COUNTER, A, B],
        normalized(0.25),
    ),
    (
        "BatchNorm",
        "forward_type: FLOAT16 batch_norm_param { scale_filler { value: 1 } eps: 0 }",
        [MEAN, 0 * VARIANCE, COUNTER, A, B],
        (X - by_channel(MEAN)) / math.sqrt(1e-5) * by_channel(A) + by_channel(B),
    ),
    ("BatchNorm", "", [A, B, MEAN, VARIANCE, COUNTER], normalized(1e-5)),  # as DIGITS saved it
]


@pytest.mark.parametrize(("kind", "text", "blobs", "expected"), AS_IN_NUMPY)
def test_as_in_numpy(tmp_path, kind, text, blobs, expected):
    check_layer(tmp_path, kind, text, [X], blobs, [expected])


def test_other_bottoms(tmp_path):
    gates, small, rows = random(2, 8), random(2, 8, 3, 3), random(3, 5)
    for given in (gates, gates[..., None, None]):  # OpenCV swaps x and y
        check_layer(tmp_path, "Axpy", "", [given, X, -X], [], [gates[..., None, None] * X - X])
    check_layer(tmp_path, "Interp", "", [small, X], [], [bilinear(small, 6, 4)])
    expected = standardized(rows, 1, 1e-9)[..., None, None]
    check_layer(tmp_path, "MVN", "mvn_param { across_channels: true }", [rows], [], [expected])


def test_a_global_pool_has_a_mask(tmp_path):
    x = np.round(X)
    expected = [x.max((2, 3), keepdims=True), x.reshape(2, 8, -1).argmax(2)[..., None, None]]
    text = "pooling_param { global_pooling: true }"
    check_layer(tmp_path, "Pooling", text, [x], [], expected, "y m")


def test_a_scale_does_not_replace_that_of_a_batch_norm(tmp_path):
    net = inputs(x=X.shape) + layer("BatchNorm", "batch_norm_param { scale_bias: true }", tops="n")
    weights = {"n": [MEAN, VARIANCE, COUNTER, A, B], "y": [MEAN]}
    model = load(tmp_path, net + layer("Scale", "", "n"), weights)
    assert_close(model.run([X]), [(normalized(1e-5) * by_channel(MEAN)).astype(np.float32)])


def test_five_blobs_that_the_layer_does_not_ask_for(tmp_path):
    with refused("scale_bias: true"):
        load(
            tmp_path, inputs(x=X.shape) + layer("BatchNorm"), {"y": [MEAN, VARIANCE, COUNTER, A, B]}
        )


def compile_raw(folder, number, data):
    files = write(folder, "default_forward_type: FLOAT16\n" + inputs(x=X.shape) + layer("Scale"))
    blob = field(7, field(1, varint(8))) + varint(10 << 3) + varint(number) + field(12, data)
    (folder / "raw").write_bytes(field(100, field(1, b"y") + field(7, blob)))
    return openatc.Model(openatc.compile(output=folder / "net", weight=folder / "raw", **files))


@pytest.mark.parametrize(("number", "dtype"), [(0, "<f8"), (1, "<f4"), (2, "<f2")])
def test_raw_data(tmp_path, number, dtype):
    stored = A.astype(dtype)
    expected = X * by_channel(stored.astype(np.float32))
    assert_close(compile_raw(tmp_path, number, stored.tobytes()).run([X]), [expected], 0, 0)
    with refused('layer "y"', "[8] has 7 values"):
        compile_raw(tmp_path, number, stored[1:].tobytes())
    for bad in ((3, stored.tobytes()), (number, stored.tobytes()[1:])):
        with refused('layer "y"', "raw_data"):
            compile_raw(tmp_path, *bad)


def test_embed(tmp_path):
    table, indices = random(5, 8), np.array([[0, 4, 2], [2, 1, 3]], np.float32)
    text = "embed_param { input_dim: 5 num_output: 8 }"
    check_layer(tmp_path, "Embed", text, [indices], [table, B], [table[indices.astype(int)] + B])
    model = openatc.Model(tmp_path / "net.om")
    for shift, phrase in ((-1, "negative"), (1, "5")):
        with pytest.raises(openatc.InvalidError, match=phrase):
            model.run([indices + shift])


def pyramid(x, height, is_max):
    levels = []
    for bins in 2 ** np.arange(height):
        kernel = -(-np.array(x.shape[2:]) // bins)
        pad = (kernel * bins - x.shape[2:] + 1) // 2
        y = np.empty((*x.shape[:2], bins, bins), np.float32)
        for i, j in np.ndindex(bins, bins):
            top, left = (i, j) * kernel - pad
            part = x[..., max(top, 0) : top + kernel[0], max(left, 0) : left + kernel[1]]
            y[..., i, j] = part.max((2, 3)) if is_max else part.sum((2, 3)) / kernel.prod()
        levels.append(y)
    return levels[0] if height == 1 else np.hstack([y.reshape(len(x), -1) for y in levels])


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize("height", [1, 3])
def test_spp_takes_images_of_any_size(tmp_path, pool, height):
    text = f"spp_param {{ pyramid_height: {height} pool: {pool} }}"
    x = random(2, 3, 13, 10) - 3
    check_layer(tmp_path, "SPP", text, [x], [], [pyramid(x, height, pool == "MAX")])
    model = openatc.Model(tmp_path / "net.om")
    for x in (random(1, 3, 4, 7), random(1, 3, 9, 16)):
        assert_close(model.run([x]), [pyramid(x, height, pool == "MAX")])
    if height > 1:
        with pytest.raises(openatc.InvalidError, match="too small for 4 bins"):
            model.run([random(1, 3, 5, 8)])


def lstm(sums, cont, weights, hidden, cell):
    outputs = []
    for step, goes_on in zip(sums, cont[..., None], strict=True):
        *gates, candidate = np.split(step + (goes_on * hidden) @ weights.T, 4, -1)
        enter, keep, show = (1 / (1 + np.exp(-gate)) for gate in gates)
        cell = goes_on * keep * cell + enter * np.tanh(candidate)
        hidden = show * np.tanh(cell)
        outputs.append(hidden)
    return np.concatenate(outputs), hidden, cell


@pytest.mark.parametrize("has_static_input", [False, True])
@pytest.mark.parametrize("exposes", [False, True])
def test_lstm(tmp_path, has_static_input, exposes):
    x, cont = random(5, 3, 2, 3), np.ones((5, 3), np.float32)
    cont[0, 1] = cont[2, 0] = cont[3, 2] = 0
    feeds, blobs = [x, cont], [random(16, 6), random(16), random(16, 4)]
    sums = x.reshape(5, 3, 6) @ blobs[0].T + blobs[1]
    if has_static_input:
        feeds.append(random(3, 7))
        blobs.insert(2, random(16, 7))
        sums += feeds[2] @ blobs[2].T
    states = [random(1, 3, 4, seed=seed) * exposes for seed in (0, 1)]
    expected = lstm(sums, cont, blobs[-1], *states)
    text = f"recurrent_param {{ num_output: 4 expose_hidden: {exposes} }}"
    if exposes:
        check_layer(tmp_path, "LSTM", text, feeds + states, blobs, expected, "y h c")
    else:
        check_layer(tmp_path, "LSTM", text, feeds, blobs, expected[:1])


def test_a_block_of_shufflenet_and_senet_agrees_with_opencv(tmp_path):
    """Between convolutions, the layers run channels-last."""
    conv = "convolution_param { num_output: 16 kernel_size: 1 group: 2 bias_term: false }"
    net = inputs(x=[1, 8, 6, 4]) + layer("Convolution", conv, "x", "a")
    net += layer("ShuffleChannel", "shuffle_channel_param { group: 2 }", "a", "s")
    net += layer("Convolution", conv, "s", "b")
    net += layer("Pooling", "pooling_param { pool: AVE global_pooling: true }", "b", "g")
    net += layer("Axpy", "", "g b b", "e") + layer("Reorg", "reorg_param { stride: 2 }", "e", "r")
    net += layer("Convolution", conv, "r")
    weights = {name: [random(16, n, 1, 1) / 3] for name, n in (("a", 4), ("b", 8), ("y", 32))}
    result = load(tmp_path, net, weights).run([X[:1]])
    assert_close(result, run_opencv(tmp_path, {"x": X[:1]}))


@pytest.mark.parametrize(
    ("kind", "text", "bottoms", "phrase"),
    [
        ("ShuffleChannel", "shuffle_channel_param { group: 3 }", "x", "no multiple of 3"),
        ("Reorg", "reorg_param { stride: 4 }", "x", "no multiple of 16"),
        ("Interp", "", "x", "height is missing"),
        ("Interp", "interp_param { zoom_factor: 2 pad_end: 1 }", "x", "not pad"),
        ("Interp", "interp_param { zoom_factor: 2 }", "x x", "second bottom"),
        ("Upsample", "upsample_param { upsample_h: 4 }", "x", "upsample_w is missing"),
        ("SPP", "spp_param { pyramid_height: 4 }", "x", "too small"),
        ("Axpy", "", "x x x", "a factor for each channel"),
        ("LSTM", "recurrent_param { num_output: 2 }", "x", "2 bottoms"),
        ("LSTM", "recurrent_param { num_output: 2 }", "x x", "must have [2,8]"),
    ],
)
def test_refusals(tmp_path, kind, text, bottoms, phrase):
    with refused(f'net.prototxt:2: layer "y" ({kind})', phrase):
        load(tmp_path, inputs(x=X.shape) + layer(kind, text, bottoms))


def test_a_bn_without_statistics_is_refused(tmp_path):
    with refused("bn_mode: INFERENCE", code="UNSUPPORTED"):
        load(tmp_path, inputs(x=X.shape) + layer("BN"), {"y": [A, B]})
