"""What exporters spell out in many nodes takes few sweeps over memory, with the same result."""

import math
import re

import numpy as np
import pytest
from onnx import helper, numpy_helper

from onnx_helpers import check, compiled_text, parse, random, run

END = 2**63 - 1


class Net:
    """A model of one float input. `net.Add(x, 3.0)` adds a node; numbers become constants."""

    def __init__(self, *dims):
        self.dims, self.nodes, self.constants = dims, [], []

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [f"v{len(self.nodes)}_{i}" for i in range(outputs)]
            self.nodes.append(helper.make_node(op, map(self.name, inputs), names, **attributes))
            return names[0] if outputs == 1 else names

        return add

    def name(self, value):
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def conv(self, x, channels, filters):
        weights = random(filters, channels, *[1] * (len(self.dims) - 2), seed=len(self.nodes))
        return self.Conv(x, weights / math.sqrt(channels), random(filters))

    def roll(self, x, shift, axis):
        parts = self.Slice(x, [shift], [END], [axis]), self.Slice(x, [0], [shift], [axis])
        return self.Concat(*parts, axis=axis)

    def model(self, y):
        x = helper.make_tensor_value_info("x", 1, self.dims)
        result = helper.make_tensor_value_info(y, 1, None)
        graph = helper.make_graph(self.nodes, "g", [x], [result], self.constants)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)

    def sweeps(self, y, sizes=None, **tolerances):
        """Compares with ONNX Runtime, and lists the compiled nodes that write floats."""
        shape = [(sizes or {"n": 2, "h": 6, "w": 4}).get(size, size) for size in self.dims]
        check(self.model(y), {"x": 2 * random(*shape)}, **tolerances)
        # Convolutions would take the Transposes over, and hide those that are not needed.
        text = compiled_text(self.model(y), disable_passes="gather-conv-inputs,chain-convs")
        ops = re.findall(r"= (\w+)\(.* : f32", text)
        return [op for op in ops if op not in ("Reshape", "Squeeze", "Unsqueeze")]


def gate(net, x):
    return net.Clip(net.Add(x, 3.0), 0.0, 6.0)


ACTIVATIONS = {
    "hard swish, divided last": lambda n, x: n.Div(n.Mul(x, gate(n, x)), [6.0]),
    "hard swish, gate divided": lambda n, x: n.Mul(n.Div(gate(n, x), 6.0), x),
    "hard swish, x scaled": lambda n, x: n.Mul(n.Mul(0.1666667, x), gate(n, x)),
    "hard swish, unit gate": lambda n, x: n.Mul(x, n.Clip(n.Add(n.Div(x, 6.0), 0.5), 0.0, 1.0)),
    "hard swish, two clamps": lambda n, x: n.Div(n.Mul(x, n.Min(n.Relu(n.Add(3.0, x)), 6.0)), 6.0),
    "hard sigmoid": lambda n, x: n.Div(gate(n, x), 6.0),
    "relu6": lambda n, x: n.Max(0.0, n.Min(x, 6.0)),
    "clamps that miss each other": lambda n, x: n.Min(n.Relu(x), -1.0),
    "one slope": lambda n, x: n.PRelu(x, [0.25]),
    "equal slopes": lambda n, x: n.PRelu(x, np.full((8, 1, 1), -0.3)),
    "larger of two": lambda n, x: n.Max(n.Mul(0.2, x), x),
    "chosen by sign": lambda n, x: n.Where(n.Less(x, 0.0), n.Mul(x, 3.0), x),
    "sigmoid": lambda n, x: n.Reciprocal(n.Add(n.Exp(n.Neg(x)), 1.0)),
    "silu": lambda n, x: n.Div(x, n.Add(1.0, n.Exp(n.Neg(x)))),
}
LOOKALIKES = {
    "another shift": lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 2.0), 0.0, 6.0)), 6.0),
    "another top": lambda n, x: n.Div(n.Mul(x, n.Clip(n.Add(x, 3.0), 0.0, 5.0)), 6.0),
    "another floor": lambda n, x: n.Div(n.Clip(n.Add(x, 3.0), 1.0, 6.0), 6.0),
    "another divisor": lambda n, x: n.Div(n.Mul(x, gate(n, x)), 6.001),
    "many slopes": lambda n, x: n.PRelu(x, random(8, 1, 1)),
    "a steep slope": lambda n, x: n.Max(n.Mul(2.0, x), x),
    "another threshold": lambda n, x: n.Where(n.Less(x, 1.0), n.Mul(x, 3.0), x),
    "two plus exp": lambda n, x: n.Div(x, n.Add(2.0, n.Exp(n.Neg(x)))),
}


@pytest.mark.parametrize("name", ACTIVATIONS | LOOKALIKES)
def test_activations_join_the_convolution(name):
    net = Net(1, 4, 6, 6)
    y = (ACTIVATIONS | LOOKALIKES)[name](net, net.conv("x", 4, 8))
    assert (net.sweeps(y) == ["Transpose", "PackedConv", "Transpose"]) == (name in ACTIVATIONS)


@pytest.mark.parametrize("is_picked", [False, True])
def test_hard_swish_of_exact_numbers_stays_exact(is_picked):
    net = Net(1, 1, 65)
    x = net.Conv("x", np.ones((1, 1, 1))) if is_picked else "x"
    values = np.arange(-32, 33, dtype=np.float32).reshape(1, 1, -1) / 8
    (y,) = run(net.model(net.Div(net.Mul(x, gate(net, x)), 6.0)), {"x": values})
    np.testing.assert_array_equal(y, values * np.clip(values + 3, 0, 6) / 6)


def shifted_windows(net, mask, temperature=None):
    """Four windows of 7 x 7 pixels, and two heads of 8 features."""
    x = net.Reshape(net.roll(net.roll("x", 3, 1), 3, 2), [-1, 2, 7, 2, 7, 16])
    x = net.Reshape(net.Transpose(x, perm=[0, 1, 3, 2, 4, 5]), [-1, 49, 16])
    qkv = net.Reshape(net.MatMul(x, random(16, 48) / 8), [0, 49, 3, 2, 8])
    qkv = net.Transpose(qkv, perm=[2, 0, 3, 1, 4])
    q, k, v = (net.Squeeze(net.Slice(qkv, [i], [i + 1], [0]), [0]) for i in range(3))
    scores = net.MatMul(net.Add(net.Mul(q, 0.35), 0.0), net.Transpose(k, perm=[0, 1, 3, 2]))
    if temperature is not None:
        scores = net.Mul(scores, temperature)
    scores = net.Reshape(net.Add(scores, random(1, 2, 49, 49)), [-1, 4, 2, 49, 49])
    weights = net.Softmax(net.Reshape(net.Add(scores, mask), [-1, 2, 49, 49]))
    y = net.Transpose(net.MatMul(weights, v), perm=[0, 2, 1, 3])
    y = net.Transpose(net.Reshape(y, [-1, 2, 2, 7, 7, 16]), perm=[0, 1, 3, 2, 4, 5])
    return net.roll(net.roll(net.Reshape(y, [-1, 14, 14, 16]), -3, 1), -3, 2)


@pytest.mark.parametrize("batch", [1, 2, "n"])
@pytest.mark.parametrize("mask_shape", [(1, 4, 1, 49, 49), (4, 2, 1, 49), (49, 1)])
def test_shifted_windows(batch, mask_shape):
    net = Net(batch, 14, 14, 16)
    y = shifted_windows(net, np.where(random(*mask_shape) > 1, -9.0, 0.0))
    assert net.sweeps(y) == ["Gather", "Linear", "FusedAttention", "Gather"]


def test_a_temperature_for_each_head():
    net = Net("n", 14, 14, 16)
    y = shifted_windows(net, random(4, 1, 49, 49), np.reshape([3.0, 0.7], (2, 1, 1)))
    assert "FusedAttention" in net.sweeps(y)


def test_a_mask_for_each_image_is_not_repeated():
    net = Net(2, 14, 14, 16)
    assert "FusedAttention" not in net.sweeps(shifted_windows(net, random(2, 4, 1, 49, 49)))


def test_attention_in_bfloat16_unless_it_is_pinned(tmp_path):
    model = parse("""g (float[1,2,48,16] x) => (float[1,2,48,16] y) {
      k = Transpose<perm=[0,1,3,2]>(x)
      scores = MatMul(x, k)
      [weigh] weights = Softmax(scores)
      y = MatMul(weights, x)
    }""")
    feeds = {"x": random(1, 2, 48, 16) / 2}
    (plain,) = check(model, feeds)
    (rounded,) = check(model, feeds, atol=2e-2, precision="bf16")
    assert np.abs(rounded - plain).max() > 1e-4
    (tmp_path / "pins").write_text("weigh\n")
    check(model, feeds, precision="bf16", keep_dtype=str(tmp_path / "pins"))


def test_patch_merging():
    net = Net("n", 6, 4, 8)
    rows = [net.Slice("x", [i], [END], [1], [2]) for i in range(2)]
    parts = [net.Slice(row, [i], [END], [2], [2]) for i in range(2) for row in rows]
    assert net.sweeps(net.Concat(*parts, axis=-1)) == ["Gather"]


def move_somehow(net, x, dims, rng):
    """One step that leaves the first axis alone. `dims` are the other sizes."""
    axis = int(rng.integers(len(dims)))
    size, dims = dims[axis], list(dims)
    match rng.integers(6):
        case 0:
            order = [int(i) for i in rng.permutation(len(dims) - 1)] + [len(dims) - 1]
            return net.Transpose(x, perm=[0] + [i + 1 for i in order]), [dims[i] for i in order]
        case 1:
            rows = math.prod(dims[:-1])
            first = int(rng.choice([i for i in range(1, rows + 1) if rows % i == 0]))
            dims = [first, rows // first, dims[-1]][rng.integers(2) :]
            return net.Reshape(x, [-1, *dims]), dims
        case 2 if size > 1:
            return net.roll(x, size // 2, axis - len(dims)), dims
        case 3:
            start, step = int(rng.integers(-size, size)), int(rng.choice([-2, -1, 1, 1, 2]))
            dims[axis] = len(range(size)[start::step])
            return net.Slice(x, [start], [END if step > 0 else -END], [axis + 1], [step]), dims
        case 4 if size > 1:
            parts = net.Split(x, [size // 2, size - size // 2], axis=axis + 1, outputs=2)
            dims[axis] += size // 2
            return net.Concat(*parts[::-1], parts[0], axis=axis + 1), dims
    dims[axis] = 3
    return net.Gather(x, rng.integers(-size, size, 3), axis=axis + 1), dims


def test_any_moves_of_rows():
    gathered = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        net, x, dims = Net("n" if seed % 2 else 2, 6, 4, 32), "x", [6, 4, 32]
        for _ in range(4):
            x, dims = move_somehow(net, x, dims, rng)
        gathered += net.sweeps(x, rtol=0, atol=0) == ["Gather"]
    assert gathered >= 10


def sizes_of(net, x, *channels):
    pixels = net.Shape(x, start=2)
    return net.Concat(net.Shape(x, end=1), list(channels), pixels, axis=0)


def shuffle(net, x):
    groups = net.Transpose(net.Reshape(x, sizes_of(net, x, 2, 8)), perm=[0, 2, 1, 3, 4])
    halves = net.Split(net.Reshape(groups, sizes_of(net, x, 16)), num_outputs=2, axis=1, outputs=2)
    return net.Add(*halves)


def group_norm(net, x):
    groups = net.InstanceNormalization(net.Reshape(x, [0, 4, -1]), np.ones(4), np.zeros(4))
    scaled = net.Mul(net.Reshape(groups, net.Shape(x)), random(16, 1, 1))
    return net.Add(scaled, random(16, 1, 1, seed=1))


def channel_norm(net, x):
    centred = net.Sub(x, net.ReduceMean(x, [1]))
    deviation = net.Sqrt(net.Add(net.ReduceMean(net.Pow(centred, 2.0), [1]), 1e-6))
    return net.Add(net.Mul(random(16, 1, 1), net.Div(centred, deviation)), random(16, 1, 1))


BETWEEN_CONVOLUTIONS = {
    "shuffle": (shuffle, 8, ["Transpose", "Split", "Add"]),
    "DCR up": (lambda n, x: n.DepthToSpace(x, blocksize=2), 4, ["Transpose"]),
    "CRD up": (lambda n, x: n.DepthToSpace(x, blocksize=2, mode="CRD"), 4, ["Transpose"]),
    "down": (lambda n, x: n.SpaceToDepth(x, blocksize=2), 64, ["Transpose"]),
    "group norm": (group_norm, 16, ["PixelGroupNormalization"]),
    "instance norm": (
        lambda n, x: n.Relu(n.InstanceNormalization(x, random(16), random(16, seed=1))),
        16,
        ["PixelGroupNormalization"],
    ),
    "channel norm": (channel_norm, 16, ["LayerNormalization"]),
    "zeros": (lambda n, x: n.Add(x, n.ConstantOfShape(n.Shape(x))), 16, []),
}


@pytest.mark.parametrize("dims", [(2, 3, 6, 4), ("n", 3, "h", "w")])
@pytest.mark.parametrize("name", BETWEEN_CONVOLUTIONS)
def test_channels_stay_last(name, dims):
    build, channels, between = BETWEEN_CONVOLUTIONS[name]
    net = Net(*dims)
    y = net.conv(build(net, net.conv("x", 3, 16)), channels, 5)
    assert net.sweeps(y) == ["Transpose", "PackedConv", *between, "PackedConv", "Transpose"]


def test_a_block_with_transposes_of_its_own():
    net = Net("n", 3, "h", "w")
    x = net.conv("x", 3, 16)
    mixed = net.MatMul(net.Transpose(x, perm=[0, 2, 3, 1]), random(16, 16) / 4)
    y = net.Add(net.Mul(random(16, 1, 1), net.Transpose(mixed, perm=[0, 3, 1, 2])), x)
    assert net.sweeps(net.Transpose(y, perm=[0, 2, 3, 1])).count("Transpose") == 1


def test_stacked_parts_take_one_copy_each():
    net = Net("n", 5, 3, 2, 8)
    stack = net.Transpose("x", perm=[2, 0, 3, 1, 4])
    assert net.sweeps(net.Sub(net.Gather(stack, 0), net.Gather(stack, -1))) == [
        *["Gather"] * 2,
        "Sub",
    ]


def test_a_signal_that_passes_as_an_image():
    net = Net("n", 3, "w")
    image = net.Conv(net.Unsqueeze(net.conv("x", 3, 16), [2]), random(8, 16, 1, 3) / 7)
    y = net.conv(net.Squeeze(image, [2]), 8, 5)
    assert net.sweeps(y) == ["Transpose", *["PackedConv"] * 3, "Transpose"]


@pytest.mark.parametrize("seed", range(12))
def test_transposes_around_any_view(seed):
    rng = np.random.default_rng(seed)

    def some_shape():
        cuts = np.sort(rng.integers(0, 6, 3))
        return [int(part.prod()) for part in np.split(rng.permutation([2, 2, 2, 3, 3]), cuts)]

    net = Net(*some_shape())
    x = net.Reshape(net.Transpose("x", perm=rng.permutation(4).tolist()), some_shape())
    net.sweeps(net.Transpose(x, perm=rng.permutation(4).tolist()), rtol=0, atol=0)
