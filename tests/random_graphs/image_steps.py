"""Steps for [batch, channel, spatial...] tensors: near misses of the convolution passes."""

import math

import numpy as np

from tests.random_graphs import general_steps as general
from tests.random_graphs.draft import Rejected


def spatial_rank(x):
    if not 3 <= x.rank <= 5:
        raise Rejected("this is no image")
    return x.rank - 2


def conv(g, x, channels, kernel, group=1, **attributes):
    shape = [channels, x.shape[1] // group, *kernel]
    weights = g.weights(g.normal(*shape, scale=max(math.prod(shape[1:]), 1) ** -0.5))
    bias = [g.weights(g.normal(channels))] if g.chance(0.6) else []
    return g.leak(g.Conv(x, weights, *bias, group=group, **attributes))


def same_conv(g, x, channels, size, group=1, **attributes):
    rank = spatial_rank(x)
    return conv(g, x, channels, [size] * rank, group, pads=[size // 2] * 2 * rank, **attributes)


def pick_group(g, x):
    return g.pick(1, 1, x.shape[1], *(n for n in (2, 3) if x.shape[1] % n == 0))


def any_conv(g, x):
    rank = spatial_rank(x)
    if g.chance(0.3):
        before, after = (
            [g.usually(0, 0, 1), 0] + [g.usually(g.pick(0, 1, 2), -1) for _ in range(rank)]
            for _ in "ab"
        )
        x = g.leak(
            g.Pad(x, before + after, g.usually(None, 0.0, 1.0), mode=g.usually("constant", "edge"))
        )
    group = pick_group(g, x)
    channels = group * (g.pick(1, 1, 1, 2) if group > 3 else g.pick(1, 3, 4, 8, 17))
    attributes = {"strides": [g.pick(1, 1, 1, 2, 3) for _ in range(rank)]}
    if g.chance(0.2):
        attributes["auto_pad"] = g.pick("SAME_UPPER", "SAME_LOWER", "VALID")
    else:
        attributes["pads"] = [g.pick(0, 1, 1, 2) for _ in range(2 * rank)]
        attributes["dilations"] = [g.usually(1, 2, 3) for _ in range(rank)]
    size = g.pick(1, 3, 3, 5, 2)
    kernel = [g.usually(size, 1, 4, 7) for _ in range(rank)]
    return epilogue(g, conv(g, x, channels, kernel, group, **attributes))


def transposed_conv(g, x):
    rank, group = spatial_rank(x), pick_group(g, x)
    strides = [g.pick(1, 2, 2, 3) for _ in range(rank)]
    shape = [x.shape[1], g.pick(1, 2, 5), *(g.pick(2, 3, 4) for _ in range(rank))]
    y = g.ConvTranspose(
        x,
        g.weights(g.normal(*shape, scale=(x.shape[1] / group) ** -0.5)),
        *([g.normal(shape[1] * group)] if g.chance(0.5) else []),
        group=group,
        strides=strides,
        dilations=[g.usually(1, 2) for _ in range(rank)],
        pads=[g.pick(0, 0, 1) for _ in range(2 * rank)],
        output_padding=[g.random.randrange(stride) for stride in strides],
    )
    return epilogue(g, y)


def batch_norm(g, x):
    spatial_rank(x)
    scale, bias, mean = (g.weights(g.normal(x.shape[1])) for _ in range(3))
    return g.BatchNormalization(
        x, scale, bias, mean, g.positive(x.shape[1]), epsilon=g.pick(1e-5, 0.1)
    )


def epilogue(g, x):
    steps = [batch_norm, general.arithmetic, general.activation]
    return general.grow(g, x, steps, g.pick(0, 1, 2, 3))


def close_block(g, y, x):
    if y.shape == x.shape:
        y = g.commuted("Add", y, g.usually(x, general.operand(g, y), y))
    return general.grow(g, y, [general.activation], g.pick(0, 1))


def residual_block(g, x):
    y = epilogue(g, same_conv(g, x, g.pick(8, 16, 24, 33), g.pick(1, 3, 3)))
    return close_block(g, same_conv(g, y, x.shape[1], g.pick(1, 3, 3)), x)


def inverted_residual(g, x):
    rank = spatial_rank(x)
    wide = g.pick(48, 72, 96, 100)
    y = same_conv(g, x, wide, g.usually(1, 3), strides=[g.usually(1, 2)] * rank)
    y = general.grow(g, y, [general.activation, lambda g, x: g.Relu(x)], 1)
    y = same_conv(
        g,
        y,
        wide,
        g.pick(3, 3, 5),
        wide,
        strides=[g.pick(1, 1, 2)] * rank,
        dilations=[g.usually(1, 2)] * rank,
    )
    y = g.leak(g.Clip(y, 0.0, 6.0) if g.chance(0.7) else y)
    return close_block(
        g, same_conv(g, y, g.usually(x.shape[1], wide, 5), g.usually(1, 3)), g.usually(x, y)
    )


def squeeze_excite(g, x):
    gate = same_conv(g, g.Relu(same_conv(g, g.GlobalAveragePool(x), 4, 1)), x.shape[1], 1)
    return g.commuted(g.usually("Mul", "Add"), x, g.usually(g.Sigmoid(gate), gate))


def pool(g, x):
    rank = spatial_rank(x)
    if g.chance(0.15):
        return g.add(g.pick("GlobalAveragePool", "GlobalMaxPool"), [x])[0]
    window = {
        "kernel_shape": [g.pick(2, 3) for _ in range(rank)],
        "strides": [g.pick(1, 2) for _ in range(rank)],
        "pads": [g.pick(0, 1) for _ in range(rank)] * 2,
    }
    if g.chance(0.5):
        return g.AveragePool(x, count_include_pad=g.pick(0, 1), **window)
    return g.MaxPool(x, ceil_mode=g.usually(0, 1) if g.opset >= 22 else 0, **window)


def resize(g, x):
    scales = np.array([1, 1] + [g.pick(2, 2, 1, 3)] * spatial_rank(x), np.float32)
    return g.Resize(
        x,
        np.zeros(0, np.float32) if g.opset < 13 else None,
        scales,
        mode=g.pick("nearest", "linear"),
        coordinate_transformation_mode=g.pick("asymmetric", "half_pixel"),
        nearest_mode="floor",
    )


def shuffle_channels(g, x):
    if spatial_rank(x) != 2 or g.chance(0.3):
        return g.InstanceNormalization(x, g.normal(x.shape[1]), g.normal(x.shape[1]), epsilon=0.1)
    if g.chance(0.3):
        return g.DepthToSpace(x, blocksize=2, mode=g.pick("DCR", "CRD"))
    grouped = g.reshape(x, 0, 2, -1, g.size(x, 2), g.size(x, 3))
    return g.Reshape(g.Transpose(grouped, perm=[0, 2, 1, 3, 4]), g.Shape(x))


IMAGE = [any_conv] * 4 + [general.anything] * 6
IMAGE += [
    transposed_conv,
    batch_norm,
    residual_block,
    squeeze_excite,
    pool,
    resize,
    shuffle_channels,
]
