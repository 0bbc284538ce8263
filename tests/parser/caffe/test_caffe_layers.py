"""Each layer against OpenCV or, where that lacks it or departs from Caffe, against NumPy."""

import itertools
import math

import numpy as np
import pytest

import openatc
from caffe_helpers import check_layer, inputs, layer, load
from onnx_helpers import assert_close, random

X = random(2, 4, 7, 6)
Z = random(2, 4, 7, 6, seed=1)


def floats(*values):
    return np.array(values, np.float32)


def check(folder, kind, text, blobs=(), expected=None, feeds=(X,), tops="y"):
    check_layer(folder, kind, text, feeds, blobs, expected, tops)


def conv(text):
    return f"convolution_param {{ num_output: 6 {text} }}"


AS_IN_OPENCV = [
    ("Convolution", conv("kernel_size: 3"), [random(6, 4, 3, 3), random(6)]),
    (
        "Convolution",
        conv("kernel_size: 3 pad: 2 dilation: 2 group: 2 bias_term: false"),
        [random(6, 2, 3, 3)],
    ),
    (
        "Convolution",
        conv("kernel_h: 3 kernel_w: 2 pad_h: 1 pad_w: 0 stride_h: 2 stride_w: 1"),
        [random(6, 4, 3, 2), random(6)],
    ),
    (
        "Convolution",
        conv("kernel_size: [1, 3] pad: [0, 1] stride: [1, 2]"),
        [random(6, 4, 1, 3), random(6)],
    ),
    ("Deconvolution", conv("kernel_size: 4 stride: 2 pad: 1"), [random(4, 6, 4, 4), random(6)]),
    ("Deconvolution", conv("kernel_size: 3 stride: 2 group: 2"), [random(4, 3, 3, 3), random(6)]),
    ("InnerProduct", "inner_product_param { num_output: 5 }", [random(5, 168), random(5)]),
    (
        "InnerProduct",
        "inner_product_param { num_output: 5 axis: 2 bias_term: false }",
        [random(5, 42)],
    ),
    ("Pooling", "pooling_param { kernel_size: 3 stride: 2 }", []),
    ("Pooling", "pooling_param { pool: AVE kernel_size: 3 stride: 2 pad: 1 }", []),
    ("Pooling", "pooling_param { kernel_h: 2 kernel_w: 3 stride: 2 ceil_mode: false }", []),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }", []),
    ("Pooling", "pooling_param { pool: MAX global_pooling: true }", []),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 beta: 0.6 }", []),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }", []),
    ("BatchNorm", "batch_norm_param { eps: 0.01 }", [random(4), abs(random(4, seed=1)), floats(3)]),
    ("Scale", "", [random(4)]),
    ("Scale", "scale_param { bias_term: true }", [random(4), random(4, seed=1)]),
    ("Concat", "", []),
    ("Flatten", "", []),
    ("Flatten", "flatten_param { axis: 1 end_axis: 2 }", []),
    ("Permute", "permute_param { order: 0 order: 2 order: 3 order: 1 }", []),
    ("Reshape", "reshape_param { shape { dim: 0 dim: 2 dim: -1 dim: 3 } }", []),
    ("Reshape", "reshape_param { shape { dim: 2 dim: 2 } axis: 1 num_axes: 1 }", []),
    ("Softmax", "", []),
    ("Softmax", "softmax_param { axis: 2 }", []),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 }", []),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }", []),
    ("Power", "power_param { power: 2 scale: 0.5 shift: -1 }", []),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", []),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [random(4)]),
    ("Normalize", "norm_param { across_spatial: true }", [floats(20)]),
    ("ReLU", "", []),
    ("ReLU", "relu_param { negative_slope: 0.1 }", []),
    ("PReLU", "", [random(4)]),
    ("PReLU", "prelu_param { channel_shared: true }", [floats(0.3)]),
    ("ELU", "elu_param { alpha: 0.5 }", []),
    *[(kind, "", []) for kind in ("ReLU6", "Sigmoid", "TanH", "AbsVal", "BNLL", "Mish", "Swish")],
]


@pytest.mark.parametrize(("kind", "text", "blobs"), AS_IN_OPENCV)
def test_as_in_opencv(tmp_path, kind, text, blobs):
    check(tmp_path, kind, text, blobs, feeds=[3 * X])


@pytest.mark.parametrize(
    ("kind", "text", "second"),
    [
        ("Eltwise", "", Z),
        ("Eltwise", "eltwise_param { coeff: 0.5 coeff: -1 }", Z),
        ("Eltwise", "eltwise_param { operation: PROD }", Z),
        ("Eltwise", "eltwise_param { operation: MAX }", Z),
        ("Concat", "concat_param { axis: -1 }", random(2, 4, 7, 2)),
        ("Scale", "scale_param { axis: 0 }", random(2, 4)),
        ("Crop", "crop_param { offset: 1 }", random(2, 9, 4, 3)),
        ("Crop", "crop_param { axis: 1 offset: [1, 3, 0] }", random(2, 2, 4, 3)),
    ],
)
def test_two_bottoms_as_in_opencv(tmp_path, kind, text, second):
    check(tmp_path, kind, text, feeds=[X, second])


def enlarged(x, height, width):
    return x.repeat(height, 2).repeat(width, 3)


def window_sums(x, axes, size):
    padded = np.pad(x, [(size // 2,) * 2 if i in axes else (0, 0) for i in range(x.ndim)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, [size] * len(axes), axes)
    return windows.sum(tuple(range(-len(axes), 0)))


W, B = random(4, 7), random(4, 7, seed=1)
BY_FORMULA = [
    (
        "InnerProduct",
        "inner_product_param { num_output: 5 transpose: true bias_term: false }",
        [random(168, 5)],
        X.reshape(2, -1) @ random(168, 5),
    ),
    (
        "LRN",
        "lrn_param { local_size: 3 k: 2 }",
        [],
        X * (2 + window_sums(X**2, [1], 3) / 3) ** -0.75,
    ),
    (
        "LRN",
        "lrn_param { k: 2 norm_region: WITHIN_CHANNEL }",
        [],
        X * (1 + window_sums(X**2, [2, 3], 5) / 25) ** -0.75,
    ),
    ("BatchNorm", "", [random(4), random(4), floats(0)], X / math.sqrt(1e-5)),
    (
        "Scale",
        "scale_param { num_axes: 2 bias_term: true }",
        [W, B],
        X * W[..., None] + B[..., None],
    ),
    ("Scale", "scale_param { num_axes: 0 }", [np.array(3, np.float32)], 3 * X),
    ("Bias", "", [W[:, 0].copy()], X + W[:, :1, None]),
    ("Bias", "bias_param { axis: -2 num_axes: -1 }", [random(7, 6)], X + random(7, 6)),
    ("Permute", "permute_param { order: 2 }", [], X.transpose(2, 0, 1, 3)),
    ("Reshape", "reshape_param { shape { dim: 1 } axis: -1 num_axes: 0 }", [], X[..., None]),
    ("Flatten", "flatten_param { axis: 0 end_axis: -2 }", [], X.reshape(-1, 6)),
    ("Power", "power_param { power: 0 }", [], np.ones_like(X)),
    ("Log", "log_param { base: 10 scale: 0.5 shift: 4 }", [], np.log10(X / 2 + 4)),
    ("Threshold", "threshold_param { threshold: 0.5 }", [], X > 0.5),
    ("Clip", "clip_param { min: -1 max: 0.5 }", [], X.clip(-1, 0.5)),
    ("Swish", "swish_param { beta: 2 }", [], X / (1 + np.exp(-2 * X))),
    ("Upsample", "upsample_param { scale: 3 }", [], enlarged(X, 3, 3)),
    (
        "Upsample",
        "upsample_param { stride_h: 2 stride_w: 7 scale: 0.5 }",
        [],
        enlarged(X, 2, 7) / 2,
    ),
    (
        "ConvolutionDepthwise",
        "convolution_param { num_output: 4 kernel_size: 1 bias_term: false }",
        [random(4, 1, 1, 1)],
        X * random(4, 1, 1, 1)[:, 0],
    ),
]


@pytest.mark.parametrize(("kind", "text", "blobs", "expected"), BY_FORMULA)
def test_by_formula(tmp_path, kind, text, blobs, expected):
    check(tmp_path, kind, text, blobs, [expected])


def test_batch_statistics_come_with_a_warning(tmp_path):
    axes = (0, 2, 3)
    expected = (X - X.mean(axes, keepdims=True)) / np.sqrt(X.var(axes, keepdims=True) + 1e-5)
    text = "batch_norm_param { use_global_stats: false }"
    with pytest.warns(openatc.ModelWarning, match="own statistics"):
        check(tmp_path, "BatchNorm", text, [random(4), abs(random(4)), floats(1)], [expected])


def test_a_batch_norm_keeps_its_result_where_a_scale_reads_it(tmp_path):
    net = inputs(x=X.shape) + layer("BatchNorm", "batch_norm_param { eps: 0 }", tops="n")
    net += layer("Scale", "", "n", "s") + layer("Scale", "", "s", "t")
    weights = {"n": [floats(2, 2, 2, 2), floats(8, 8, 8, 8), floats(2)]}
    weights |= {"s": [floats(3, 3, 3, 3)], "t": [floats(5, 5, 5, 5)]}
    normal = (X - 1) / 2
    assert_close(
        load(tmp_path, net, weights, out_nodes="n;s;t").run([X]), [normal, 3 * normal, 15 * normal]
    )


def test_a_second_bottom_as_the_operand(tmp_path):
    check(tmp_path, "Bias", "", [], [X + W[..., None]], [X, W])
    text = "scale_param { bias_term: true }"
    check(tmp_path, "Scale", text, [B], [X * W[..., None] + B[..., None]], [X, W])


def test_several_tops(tmp_path):
    check(tmp_path, "Split", "", expected=[X, X], tops="a b")
    check(tmp_path, "Slice", "", expected=np.split(X, 2, 1), tops="a b")
    text = "slice_param { slice_dim: 2 slice_point: 1 slice_point: 5 }"
    check(tmp_path, "Slice", text, expected=np.split(X, [1, 5], 2), tops="a b c")
    w = random(6, 4, 1, 1)
    both = [np.einsum("nchw,mc->nmhw", x, w[..., 0, 0]) for x in (X, Z)]
    check(
        tmp_path, "Convolution", conv("kernel_size: 1 bias_term: false"), [w], both, [X, Z], "a b"
    )


def caffe_pool(x, is_max, kernel, stride, pad):
    """The windows are counted rounding up. An average counts the padding, but nothing past it."""

    def windows(size):
        count = math.ceil((size + 2 * pad - kernel) / stride) + 1
        count -= pad > 0 and (count - 1) * stride >= size + pad
        starts = [i * stride - pad for i in range(count)]
        return [
            (max(start, 0), start + kernel, min(kernel, size + pad - start)) for start in starts
        ]

    rows, columns = windows(x.shape[2]), windows(x.shape[3])
    y = np.empty((*x.shape[:2], len(rows), len(columns)), np.float32)
    for i, (top, bottom, height) in enumerate(rows):
        for j, (left, right, width) in enumerate(columns):
            part = x[..., top:bottom, left:right]
            lowest = np.finfo(np.float32).min
            y[..., i, j] = (
                part.max((2, 3), initial=lowest) if is_max else part.sum((2, 3)) / (height * width)
            )
    return y


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
def test_pool_sizes_and_divisors(tmp_path, pool):
    for kernel, stride, pad in itertools.product((2, 3, 4), (1, 2, 3), (0, 1, 2)):
        if pad >= kernel or (pad == 0 and stride > kernel):
            continue
        text = f"pooling_param {{ pool: {pool} kernel_size: {kernel} stride: {stride} pad: {pad} }}"
        # The convolution has the pool run channels-last too.
        net = inputs(x=[1, 4, -1, -1]) + layer("Pooling", text)
        net += layer(
            "Convolution",
            "convolution_param { num_output: 4 kernel_size: 1 bias_term: false }",
            tops="c",
        )
        net += layer("Pooling", text, "c", "d")
        model = load(tmp_path, net, {"c": [np.eye(4, dtype=np.float32)[..., None, None]]})
        for x in (random(1, 4, 4, 5), random(1, 4, 6, 9)):
            assert_close(model.run([x]), [caffe_pool(x, pool == "MAX", kernel, stride, pad)] * 2)


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize(("kernel", "stride"), [(1, 2), (1, 3), (2, 4)])
def test_a_window_outside_the_image(tmp_path, pool, kernel, stride):
    text = layer(
        "Pooling", f"pooling_param {{ pool: {pool} kernel_size: {kernel} stride: {stride} }}"
    )
    with pytest.warns(openatc.ModelWarning, match="outside the image"):
        fixed = load(tmp_path, inputs(x=[1, 2, 12, 11]) + text)
        free = load(tmp_path, inputs(x=[1, 2, -1, -1]) + text)
    sizes = [(free, size) for size in itertools.product(range(1, 7), repeat=2)]
    for model, size in [(fixed, (12, 11)), *sizes]:
        x = random(1, 2, *size)
        assert_close(model.run([x]), [caffe_pool(x, pool == "MAX", kernel, stride, 0)])
    assert all(isinstance(dim, int) for dim in fixed.outputs[0].shape)
    assert free.outputs[0].shape[:2] == (1, 2)


def test_such_a_window_has_no_place_in_the_mask_and_none_when_rounding_down(tmp_path):
    text = "pooling_param { kernel_size: 1 stride: 2 }"
    net = inputs(x=[1, 1, 3, 4]) + layer("Pooling", text, tops="y m")
    x = random(1, 1, 3, 4)
    with pytest.warns(openatc.ModelWarning, match="outside the image"):
        assert load(tmp_path, net).run([x])[1].tolist() == [[[[0, 2, -1], [8, 10, -1]]]]
    floor = net.replace("stride", "round_mode: FLOOR stride")
    assert_close(load(tmp_path, floor).run([x])[0], x[..., ::2, ::2])


def test_upsample_undoes_a_pool_by_its_mask(tmp_path):
    net = inputs(x=X.shape) + layer(
        "Pooling", "pooling_param { kernel_size: 2 stride: 2 }", tops="p m"
    )
    net += layer("Upsample", "upsample_param { scale: 2 pad_out_h: true }", "p m")
    y, mask = load(tmp_path, net, out_nodes="y;m").run([X])
    pooled = caffe_pool(X, True, 2, 2, 0)
    assert_close(y, np.where(enlarged(pooled, 2, 2)[:, :, :7] == X, X, 0))
    picked = np.take_along_axis(X.reshape(2, 4, -1), mask.reshape(2, 4, -1).astype(int), 2)
    assert_close(picked, pooled.reshape(2, 4, -1))


@pytest.mark.parametrize("count", [1, 3])
def test_argmax_puts_the_last_of_equal_values_first(tmp_path, count):
    x = np.round(X)

    def largest(values):
        order = np.argsort(values, 1, kind="stable")[:, ::-1][:, :count]
        return order, np.take_along_axis(values, order, 1)

    flat = np.stack(largest(x.reshape(2, -1)), 1)[..., None]
    for text, expected in [
        ("axis: 1", largest(x)[0]),
        ("axis: -3 out_max_val: true", largest(x)[1]),
        ("", flat[:, :1]),
        ("out_max_val: true", flat),
    ]:
        check(tmp_path, "ArgMax", f"argmax_param {{ top_k: {count} {text} }}", [], [expected], [x])


def test_a_crop_past_a_free_edge_fails_the_run(tmp_path):
    net = inputs(x=[2, 4, -1, -1], z=[2, 4, -1, -1]) + layer(
        "Crop", "crop_param { offset: 1 }", "x z"
    )
    model = load(tmp_path, net)
    with pytest.raises(openatc.InvalidError):
        model.run([X, Z])
    assert_close(model.run([X, X[:, :, 2:, 2:]]), [X[:, :, 1:-1, 1:-1]])
