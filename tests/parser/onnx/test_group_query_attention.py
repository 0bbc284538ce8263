"""com.microsoft's GroupQueryAttention, against ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
    check,
    compiled_text,
    load,
    node_model,
    parse,
    random,
    run,
    run_onnxruntime,
)

GROUPS = {"num_heads": 4, "kv_num_heads": 2, "outputs": 3, "domain": "com.microsoft"}


def grouped_model(inputs, **options):
    return node_model("GroupQueryAttention", inputs, **{**GROUPS, **options})


def run_grouped(inputs, **options):
    return run(*grouped_model(inputs, **options))


def oracle(inputs, **options):
    return run_onnxruntime(*grouped_model(inputs, **options))


def grouped(new, room, lengths, is_packed=False):
    """The first seven inputs, for `new` tokens that end sequences of these lengths."""
    batch = len(lengths)
    qkv = [random(batch, new, width, seed=seed) for seed, width in enumerate([128, 64, 64])]
    if is_packed:
        qkv = [np.concatenate(qkv, axis=-1), None, None]
    past = [None if room is None else random(batch, 2, room, 32, seed=seed) for seed in range(2)]
    return [*qkv, *past, np.int32(lengths) - 1, np.int32(max(lengths))]


def check_grouped(inputs, **options):
    """The rows of padding tokens, and of the cache past a sequence's end, are unspecified."""
    actual = run_grouped(inputs, **options)
    expected = oracle(inputs, **options)
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        assert np.isfinite(ours).all()
        for row, last in enumerate(inputs[5]):
            assert_close(ours[row, ..., : last + 1, :], theirs[row, ..., : last + 1, :])


STEPS = {
    "prompt": (5, None, [5, 5]),
    "padded prompt": (5, 0, [5, 1]),
    "prompt into a buffer": (5, 9, [5, 3]),
    "token": (1, 6, [7, 7]),
    "ragged token into a buffer": (1, 9, [7, 3]),
    "second chunk": (3, 4, [7]),
}
CACHES = [random(12, 8), random(12, 8, seed=1)]


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"local_window_size": 3, "free_dims": True},
        {"softcap": 1.5, "scale": 0.3, "smooth_softmax": 1},
    ],
)
def test_group_query(step, options):
    check_grouped(grouped(*STEPS[step]), **options)


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("interleaved", [0, 1])
def test_group_query_packed_and_rotary(step, interleaved):
    inputs = [*grouped(*STEPS[step], is_packed=True), *CACHES]
    check_grouped(inputs, do_rotary=1, rotary_interleaved=interleaved, free_dims=True)


@pytest.mark.parametrize("step", ["prompt", "ragged token into a buffer", "second chunk"])
def test_group_query_positions_bias_and_sinks(step):
    new, _, lengths = STEPS[step]
    positions = (np.arange(len(lengths) * new).reshape(-1, new) * 5 + 2) % 12
    bias = random(1, 4, new, max(lengths))
    inputs = [*grouped(*STEPS[step]), *CACHES, positions, bias, random(4)]
    check_grouped(inputs, do_rotary=1, softcap=2.0)


def test_group_query_without_causality():
    check_grouped(grouped(*STEPS["padded prompt"]), causal=0)


def test_group_query_ignores_what_an_unused_cache_row_holds():
    inputs = grouped(1, 9, [7, 3])
    expected = oracle(inputs)[0]
    for past in inputs[3:5]:
        past[1, :, 2:] = np.nan
    assert_close(run_grouped(inputs)[0], expected)


@pytest.mark.parametrize(("last", "total"), [(-1, 7), (7, 7), (8, 9), (2**31 - 1, 7)])
def test_group_query_length_outside_the_cache(last, total):
    inputs = [*grouped(1, 6, [7])[:5], np.int32([last]), np.int32(total)]
    with pytest.raises(openatc.InvalidError, match="does not fit"):
        run_grouped(inputs)


@pytest.mark.parametrize("free_dims", [False, True])
@pytest.mark.parametrize(("queries", "lengths"), [(1, [5, 3]), (2, [5]), (5, [5])])
def test_a_layer_that_reads_the_cache_of_another(queries, lengths, free_dims):
    inputs = [*grouped(queries, 5, lengths), *CACHES]
    inputs[1:3] = [x[:, :0] for x in inputs[1:3]]
    check_grouped(inputs, do_rotary=1, local_window_size=4, free_dims=free_dims)


@pytest.mark.parametrize("free_dims", [False, True])
def test_keys_for_only_some_queries_are_refused(free_dims):
    inputs = grouped(3, 4, [7])
    inputs[1:3] = [x[:, :1] for x in inputs[1:3]]
    with pytest.raises(openatc.InvalidError, match="3 queries and 1 new keys"):
        run_grouped(inputs, free_dims=free_dims)


@pytest.mark.parametrize("options", [{}, {"sliding_window_cache": 1}])
def test_chunks_with_padding(options):
    lengths, counts = [6, 2, 9], [3, 2, 0]
    inputs = [*grouped(3, 12, lengths), *CACHES, *[None] * 7, np.int32(counts)]
    options = {"do_rotary": 1, "local_window_size": 4, **options}
    (y, *caches), (right_y, *right_caches) = (
        run_grouped(inputs, **options),
        oracle(inputs, **options),
    )
    for row, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        assert_close(y[row, :count], right_y[row, :count])
        for ours, theirs in zip(caches, right_caches, strict=True):
            assert_close(ours[row, :, :length], theirs[row, :, :length])


@pytest.mark.parametrize("count", [-1, 4])
def test_a_count_outside_the_chunk(count):
    with pytest.raises(openatc.InvalidError, match=f"query_seqlens has {count}"):
        run_grouped([*grouped(3, 12, [6]), *[None] * 9, np.int32([count])])


SLIDING = {"local_window_size": 4, "sliding_window_cache": 1}


@pytest.mark.parametrize("rows", [4, 6])
@pytest.mark.parametrize(("new", "lengths"), [(9, [9, 9]), (1, [7, 3]), (1, [10, 11]), (7, [12])])
def test_sliding_cache(rows, new, lengths):
    inputs = [*grouped(new, rows, lengths), *CACHES, None, random(1, 4, new, max(lengths))]
    y, *caches = run_grouped(inputs, do_rotary=1, free_dims=True, **SLIDING)
    right_y, *right_caches = oracle(inputs, do_rotary=1, **SLIDING)
    for row, length in enumerate(lengths):
        assert_close(y[row, :length], right_y[row, :length])
        held = length
        while held > rows:
            held -= rows - 3
        for ours, theirs in zip(caches, right_caches, strict=True):
            assert ours.shape == theirs.shape
            assert_close(ours[row, :, :held], theirs[row, :, :held])


def test_sliding_cache_reads_packed_heads_in_place():
    inputs = grouped(1, 6, [7, 3], is_packed=True)
    model, feeds = grouped_model(inputs, **SLIDING)
    assert_close(run(model, feeds)[0], run_onnxruntime(model, feeds)[0])
    assert not re.search("Transpose|Split", compiled_text(model))


def test_sliding_cache_grows_from_empty():
    whole = grouped(11, 0, [11])
    expected = oracle(whole, local_window_size=4)[0]
    model = load(grouped_model(whole, free_dims=True, **SLIDING)[0])
    caches, start = whole[3:5], 0
    for end in (2, 3, 6, 7, 11):
        new = [x[:, start:end] for x in whole[:3]]
        y, *caches = model.run([*new, *caches, np.int32([end - 1]), np.array(end, np.int32)])
        assert_close(y, expected[:, start:end])
        assert caches[0].shape[2] == min(end, 4)
        start = end


def test_sliding_cache_that_has_lost_tokens():
    with pytest.raises(openatc.InvalidError, match="does not fit 3 past"):
        run_grouped(grouped(1, 3, [7]), **SLIDING)


@pytest.mark.parametrize("is_packed", [False, True])
def test_normalised_heads(is_packed):
    """ONNX Runtime has this only on GPUs."""
    weights, epsilons = [random(32), random(32, seed=1)], [0.5, 0.25]
    plain = [*grouped(3, 4, [7]), *CACHES]
    for i in range(2):
        heads = plain[i].reshape(1, 3, -1, 32)
        heads = heads / np.sqrt(np.mean(heads**2, -1, keepdims=True) + epsilons[i]) * weights[i]
        plain[i] = heads.reshape(1, 3, -1)
    inputs = [*grouped(3, 4, [7], is_packed), *CACHES, *[None] * 5, *weights]
    actual = run_grouped(inputs, do_rotary=1, qk_norm_epsilon=0.5, k_norm_epsilon=0.25)
    assert_close(actual, oracle(plain, do_rotary=1))


@pytest.mark.parametrize("mode", [1, 2])
def test_scores_as_an_output(mode):
    inputs = [*grouped(3, 9, [7]), None, None, None, random(1, 4, 3, 7), random(4)]
    options = {"qk_output": mode, "local_window_size": 3, "softcap": 2.0}
    model, feeds = grouped_model(inputs, outputs=4, **options)
    model.graph.output[3].type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    assert_close(run(model, feeds)[::3], run_onnxruntime(model, feeds)[::3])


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize(("kind", "shape"), [("PER_TENSOR", [1]), ("PER_CHANNEL", [1, 2, 1, 32])])
def test_quantised_caches(bits, kind, shape):
    inputs = grouped(3, 4, [7])
    dtype = np.uint8 if bits == 4 else np.int8
    inputs[3:5] = [np.int64(x[..., : 4 * bits] * 40).astype(dtype) for x in inputs[3:5]]
    scales = [(np.abs(random(*shape, seed=seed)) + 2) / 2**bits for seed in range(2)]
    options = {"k_quant_type": kind, "v_quant_type": kind, "kv_cache_bit_width": bits}
    check(*grouped_model([*inputs, *[None] * 5, *scales], **options))


def halves(inputs):
    return [x.astype(np.float16) if x is not None and x.dtype == np.float32 else x for x in inputs]


@pytest.mark.parametrize(("new", "room"), [(1, 300), (20, 200)])
def test_half_caches_are_read_as_they_lie(new, room):
    inputs = halves(grouped(new, room, [room + new]))
    model, feeds = grouped_model(inputs)
    check(model, feeds, rtol=2e-3, atol=1e-3)
    assert f"f32[1,2,{room + new},32]" not in compiled_text(model)


def test_half_tables_stay_half():
    tables = [Const(x) for x in halves(CACHES)]
    model, feeds = grouped_model([*halves(grouped(3, 4, [7])), *tables], do_rotary=1)
    check(model, feeds, rtol=5e-3, atol=5e-3)
    assert compiled_text(model).count("const f16[12,8]") == 2


def test_position_past_the_tables():
    with pytest.raises(openatc.InvalidError, match="position 12 .* longest position is 11"):
        run_grouped([*grouped(1, 12, [13]), *CACHES], do_rotary=1)


def test_layers_share_their_arithmetic_and_copy_nothing():
    layer = """y{0}, k{0}, v{0} = com.microsoft.GroupQueryAttention<num_heads=4, kv_num_heads=2,
        do_rotary=1, softcap=2.0, smooth_softmax=1, local_window_size=3>
        (x{0}, "", "", past{0}, past{0}, last, total, cos, sin)"""
    text = f"""g (float[b,s,256] x0, float[b,s,256] x1, float[b,2,p,32] past0,
        float[b,2,p,32] past1, int32[b] last, int32 total) => (float[] y0, float[] y1)
        {{ {layer.format(0)} {layer.format(1)} }}"""
    model = parse(text, initializers=dict(zip(["cos", "sin"], CACHES, strict=True)))
    operators = re.findall(r"= ([A-Z]\w+)\(", compiled_text(model))
    computing = [op for op in operators if op not in ("Shape", "Concat", "Reshape")]
    each = ["RotaryEmbedding", "AppendToCache", "AppendToCache", "FusedAttention"]
    assert computing == ["PlaceTokens", *each, *each]


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [
        ([], {"k_quant_type": "PER_TOKEN"}, "k_quant_type"),
        ([], {"sliding_window_cache": 1}, "without a window"),
        ([], {"outputs": 4}, "qk_output is 0"),
        ([*[None] * 7, random(32)], {}, "only one of q_norm_weight"),
    ],
)
def test_refusals_name_their_cause(extra, options, message):
    with pytest.raises(openatc.Error, match=message):
        run_grouped([*grouped(1, 6, [7]), *extra], **options)
