"""The source of each stored model. Channel counts leave the last panel of a layout part full.

Weights, inputs and scales are short binary fractions, so that bfloat16 and integer products have
the same right answer as float32 ones.
"""

from dataclasses import dataclass, field
from pathlib import Path
from statistics import NormalDist

import numpy as np
from onnx import helper

from onnx_helpers import parse, run_onnxruntime, run_reference
from quantized_graphs import Graph, levels

RECIPES = {}
MICROSOFT = {"domain": "com.microsoft"}
PADDED = {"pads": [1] * 4}


@dataclass
class Recipe:
    model: object
    feeds: dict
    flags: dict = field(default_factory=dict)
    tolerance: float = 1e-4
    oracle: object = run_onnxruntime


def recipe(function):
    RECIPES[function.__name__] = function
    return function


def values(*shape, seed=0):
    return (levels(np.int8, *shape, seed=seed) // 8 / 16).astype(np.float32)


def of_graph(g, *outputs, hint=None, flags=None, **options):
    """With a hint the dims are free, and the algorithms are those for a larger image."""
    flags = {**(flags or {}), **({"shape_hint": hint} if hint else {})}
    return Recipe(g.model(*outputs, free_dims=bool(hint)), g.feeds, flags, **options)


def conv(g, x, *shape, op="Conv", **attributes):
    return g.op(op, x, values(*shape), values(shape[op != "Conv"]), **attributes)


@recipe
def convolutions():
    g = Graph()
    x = g.input(values(1, 6, 5, 4))
    direct = g.op("Relu", conv(g, x, 19, 6, 3, 3, strides=[2, 2], **PADDED))
    depthwise = g.op("HardSwish", conv(g, direct, 19, 1, 3, 3, group=19, **PADDED))
    pointwise = g.op("Add", conv(g, depthwise, 19, 19, 1, 1), direct)
    grouped = conv(g, x, 10, 3, 2, 2, group=2, dilations=[2, 1])
    transposed = conv(g, x, 6, 3, 3, 3, op="ConvTranspose", strides=[2, 1])
    return of_graph(g, pointwise, grouped, transposed)


def _winograd(channels, hint):
    g = Graph()
    y = conv(g, g.input(values(1, channels, 3, 5)), 18, channels, 3, 3, **PADDED)
    return of_graph(g, y, hint=f"x0:1,{channels},{hint}")


@recipe
def winograd_2x2():
    return _winograd(16, "2,64")


@recipe
def winograd_4x4():
    return _winograd(16, "64,64")


@recipe
def winograd_1x4():
    g = Graph()
    y = conv(g, g.input(values(1, 16, 9)), 18, 16, 3, pads=[1, 1])
    return of_graph(g, y, hint="x0:1,16,512")


@recipe
def convolution_block():
    g = Graph()
    x = g.input(values(1, 6, 5, 4))
    y = g.op("Clip", conv(g, x, 20, 6, 1, 1), np.float32(0), np.float32(6))
    y = g.op("Relu", conv(g, y, 20, 1, 3, 3, group=20, **PADDED))
    return of_graph(g, g.op("Add", conv(g, y, 6, 20, 1, 1), x), hint="x0:1,6,112,112")


@recipe
def transformer():
    g = Graph()
    x = g.input(values(2, 3, 20))
    q, k, v = (g.op("MatMul", x, values(20, 20, seed=seed) / 2) for seed in range(3))
    attended = g.op("MultiHeadAttention", q, k, v, num_heads=2, unidirectional=1, **MICROSOFT)
    y = g.op("LayerNormalization", g.op("Add", attended, x), values(20), values(20, seed=1))
    y = g.op("Gelu", g.op("Add", g.op("MatMul", y, values(20, 35)), values(35)))
    scores = g.op("MatMul", x, g.op("Transpose", g.op("Neg", x), perm=[0, 2, 1]))
    return of_graph(g, y, scores)


@recipe
def activations():
    def product():
        return g.op("MatMul", g.input(values(1, 2, seed=len(g.feeds)) * 4), values(2, 3))

    g = Graph()
    plain = ("Relu", "Sigmoid", "Tanh", "HardSwish", "Gelu")
    outputs = [g.op(name, product()) for name in plain]
    outputs.append(g.op("Clip", product(), np.float32(-0.25), np.float32(0.5)))
    outputs.append(g.op("LeakyRelu", product(), alpha=0.25))
    outputs.append(g.op("HardSigmoid", product(), alpha=0.25, beta=0.375))
    outputs.append(g.op("Gelu", product(), approximate="tanh"))
    y = product()
    return of_graph(g, *outputs, g.op("Mul", y, g.op("Sigmoid", y)))


@recipe
def unpacked_weights():
    g = Graph()
    x = g.input(values(2, 5))
    outputs = g.op("MatMul", x, values(5, 3)), g.op("Gemm", x, values(4, 5), transB=1)
    return of_graph(g, *outputs, flags={"disable_passes": "pack-linear"})


@recipe
def computed_shapes():
    model = parse(
        """g (float[B,S,4] x) => (float[?,?,?] y, int64[3] sizes) {
          rows = Flatten<axis=2>(x)
          work = Relu(rows)
          leading = Shape<end=2>(x)
          target = Concat<axis=0>(leading, rest)
          y = Reshape(work, target)
          sizes = Shape(y)
        }""",
        initializers={"rest": np.array([-1])},
    )
    return Recipe(model, {"x": values(2, 3, 4)})


@recipe
def attention_cache():
    g = Graph()
    q, k, v = (g.input(values(1, 1, width, seed=i)) for i, width in enumerate((16, 8, 8)))
    past = [g.input(values(1, 1, 2, 8, seed=seed)) for seed in range(2)]
    lengths = g.input(np.array([2], np.int32)), g.input(np.int32(3))
    heads = {"num_heads": 2, "kv_num_heads": 1}
    y = g.op("GroupQueryAttention", q, k, v, *past, *lengths, **heads, **MICROSOFT)
    g.nodes[-1].output.extend(["keys", "values"])
    return of_graph(g, y, "keys", "values")


@recipe
def elementwise():
    g = Graph()
    a, b = g.input(values(3, 7)), g.input(values(7))
    y = g.op("Tanh", g.op("Sub", g.op("Mul", a, b), np.float32(0.25)))
    y = g.op("Div", g.op("LeakyRelu", y, alpha=0.25), g.op("Exp", a))
    return of_graph(g, g.op("Max", g.op("Erf", y), g.op("Sigmoid", g.op("Add", a, a))))


@recipe
def bfloat16():
    g = Graph()
    image = conv(g, g.input(values(1, 17, 3, 2)), 66, 17, 2, 2)
    rows = g.op("MatMul", g.input(values(2, 67)), values(67, 66))
    return of_graph(g, image, rows, flags={"precision": "bf16"})


def _dynamic_int8(**flags):
    g = Graph()
    y = g.op("Add", g.op("MatMul", g.input(values(2, 67)), values(67, 70)), values(70))
    return of_graph(g, y, flags={"precision": "int8", **flags}, tolerance=2e-2)


@recipe
def dynamic_int8():
    return _dynamic_int8(full_range_weights=False)


@recipe
def dynamic_int8_full_range():
    return _dynamic_int8(full_range_weights=True)


@recipe
def integer_products():
    g = Graph()
    image, zero = g.input(levels(np.uint8, 1, 5, 3, 3)), np.uint8(131)
    sums = g.op("ConvInteger", image, levels(np.uint8, 70, 5, 2, 2), zero, np.uint8(90))
    rows = g.input(levels(np.uint8, 2, 37))
    products = g.op("MatMulInteger", rows, levels(np.int8, 37, 70), zero, np.int8(3))
    return of_graph(g, sums, products, tolerance=0, oracle=run_reference)


@recipe
def static_int8():
    def rounded(x, zero_point=128):
        return g.rounded(x, 1 / 32, np.uint8(zero_point))

    def layer(x, *shape, **attributes):
        return g.op("Conv", x, g.dequantize(levels(np.int8, *shape), 1 / 512), **attributes)

    g = Graph()
    x = rounded(g.input(values(1, 3, 4, 4)), 131)
    stem = rounded(g.op("Relu", layer(x, 35, 3, 3, 3, strides=[2, 2], **PADDED)), 0)
    y = rounded(g.op("HardSwish", layer(stem, 35, 1, 3, 3, group=35, **PADDED)), 20)
    y = rounded(g.op("Add", rounded(layer(y, 35, 35, 1, 1)), stem))
    gate = rounded(g.op("Sigmoid", rounded(g.op("GlobalAveragePool", y))), 0)
    y = rounded(g.op("Add", rounded(g.op("Mul", y, gate)), stem))
    weights = g.dequantize(levels(np.int8, 37, 18), 1 / 512)
    rows = rounded(g.op("MatMul", rounded(g.input(values(2, 37))), weights))
    return of_graph(g, y, layer(y, 6, 35, 1, 1), rows)


@recipe
def blocks_of_4_and_8_bits():
    def product(bits, *zero_points, **attributes):
        operands = [x, levels(np.uint8, 35, 3, 2 * bits), values(35, 3) / 4, *zero_points]
        sizes = {"K": 48, "N": 35, "bits": bits, "block_size": 16}
        return g.op("MatMulNBits", *operands, **sizes, **attributes, **MICROSOFT)

    g = Graph()
    x = g.input(values(2, 48))
    return of_graph(g, product(4), product(4, levels(np.uint8, 35, 2)), product(8))


@recipe
def float16():
    g = Graph()
    x = g.input(values(1, 4, 3, 3).astype(np.float16))
    y = g.op("Relu", g.op("Conv", x, values(5, 4, 2, 2).astype(np.float16)))
    y = g.op("MatMul", y, values(2, 3).astype(np.float16))
    return of_graph(g, y, tolerance=2e-3, oracle=run_reference)


@recipe
def control_flow():
    model = parse(
        """g (float[N,3] x, int64 trips, bool flag) => (float[N,3] y, float[?,N,3] steps,
                                                        float[3] total, float[N,3] sums) {
          y, steps = Loop<body = b (int64 i, bool go, float[N,3] v)
                                   => (bool on, float[N,3] next, float[N,3] shown) {
            on = Identity(go)
            next = If<then_branch = t () => (float[N,3] p) { p = MatMul(v, w) },
                      else_branch = e () => (float[N,3] q) { q = Sub(v, x) }>(flag)
            shown = Neg(v)
          }>(trips, "", x)
          total, sums = Scan<num_scan_inputs=1, body = s (float[3] sum, float[3] row)
                                                         => (float[3] more, float[3] copy) {
            more = Add(sum, row)
            copy = Identity(more)
          }>(start, x)
        }""",
        initializers={"w": values(3, 3), "start": values(3)},
    )
    return Recipe(model, {"x": values(2, 3), "trips": np.array(3), "flag": np.array(True)})


@recipe
def sequences_and_strings():
    model = parse(
        """g (seq(float[?]) items, string[N] words)
             => (seq(float[?]) negated, string[N] joined, int64[N] labels, float[3] counts) {
          longer = SequenceInsert(items, last)
          negated = SequenceMap<body = b (float[?] a) => (float[?] n) { n = Neg(a) }>(longer)
          joined = StringConcat(words, suffix)
          labels = ai.onnx.ml.LabelEncoder<keys_strings=["two", "one"], values_int64s=[2, 1]>(words)
          counts = TfIdfVectorizer<mode="TF", min_gram_length=1, max_gram_length=2,
              max_skip_count=0, ngram_counts=[0, 2], ngram_indexes=[0, 1, 2],
              pool_strings=["one", "two", "one", "two"]>(words)
        }""",
        initializers={"last": values(3), "suffix": np.array(["-é"], object)},
    )
    words = np.array(["one", "two", "three", "one"], object)
    return Recipe(model, {"items": [values(1), values(2)], "words": words})


@recipe
def scikit_learn():
    from skl2onnx import to_onnx
    from sklearn import ensemble, svm

    x = values(30, 3)
    classes = x.argmax(1)
    voters = [
        ("trees", ensemble.RandomForestClassifier(2, max_depth=2, random_state=0)),
        ("vectors", svm.SVC(probability=True, random_state=0)),
    ]
    fitted = ensemble.VotingClassifier(voters, voting="soft", flatten_transform=False)
    model = to_onnx(fitted.fit(x, classes), x, options={"zipmap": False}, target_opset=18)
    return Recipe(model, {"X": values(4, 3)})


@recipe
def lowered_operators():
    """What the importer makes in place of a few rarer operators."""
    model = parse(
        """g (float[1,2,3,3] x, float[1,8,2,2] offset, map(string, float) named, bool flag)
             => (float[?,?,?,?] y, float[?,?] row, float[?,?] quantile, float[?,?,?,?] taken) {
          y = DeformConv(x, w, offset)
          row = ai.onnx.ml.DictVectorizer<string_vocabulary=["b", "a"]>(named)
          quantile = ai.onnx.ml.LinearRegressor<coefficients=[0.25, 0.5], intercepts=[0.0],
                                                post_transform="PROBIT">(row)
          taken = If<then_branch = t () => (float[?,?,?,?] p) { p = Neg(x) },
                     else_branch = e () => (float[?,?,?,?] q) { q = Add(x, offset) }>(flag)
        }""",
        initializers={"w": values(3, 2, 2, 2)},
    )
    feeds = {"x": values(1, 2, 3, 3), "offset": values(1, 8, 2, 2)}
    feeds |= {"named": {"a": 0.25, "b": 1.0}, "flag": np.array(True)}

    def oracle(model, feeds):
        deformed = helper.make_model(
            helper.make_graph(
                model.graph.node[:1],
                "g",
                model.graph.input[:2],
                model.graph.output[:1],
                model.graph.initializer,
            )
        )
        (y,) = run_reference(deformed, feeds)
        quantile = np.float32([[NormalDist().inv_cdf(0.25 * 1.0 + 0.5 * 0.25)]])
        return [y, np.float32([[1, 0.25]]), quantile, -feeds["x"]]

    return Recipe(model, feeds, oracle=oracle)


def _limited_batch(**flags):
    model = parse("g (float[N,3] x) => (float[1,?] y) { y = Flatten<axis=0>(x) }")
    return Recipe(model, {"x": values(4, 3)}, flags)


@recipe
def gears():
    return _limited_batch(input_shape="x:-1,3", dynamic_batch_size="1,4")


@recipe
def ranges():
    return _limited_batch(input_shape="x:2~5,3")


@recipe
def aipp():
    g = Graph()
    pixels = levels(np.uint8, 1, 4, 4, 3)
    planes = (pixels[:, 1:3, 1:4, ::-1].astype(np.float32) - np.float32([10, 20, 30])) / 64
    y = conv(g, g.input(planes.transpose(0, 3, 1, 2).copy()), 4, 3, 1, 1)
    return Recipe(
        g.model(y),
        {"x0": pixels},
        {"insert_op_conf": Path(__file__).with_name("aipp.cfg")},
        oracle=lambda model, _: run_onnxruntime(model, g.feeds),
    )


@recipe
def custom_operator():
    """Running it takes sources/ge_operator.cc, and the factor is only in the serialised bytes."""
    model = parse(
        """<ir_version: 10, opset_import: ["": 22, "test": 1]>
        g (float[N] x) => (float[N] y) { y = test.Scaled<factor=2.5>(x) }"""
    )
    return Recipe(model, {"x": values(5)}, oracle=lambda _, feeds: [feeds["x"] * 2.5])
