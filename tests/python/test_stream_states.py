"""Streams over state that is no plain cache, and the names that pair it."""

import numpy as np
import pytest

from error_helpers import refused
from onnx_helpers import assert_close, load, onnxruntime_session, parse, random


def test_a_recurrent_layer():
    source = parse(
        """g (float[time,batch,3] x, float[1,n,4] h, float[1,m,4] c)
          => (float[time,1,batch,4] y, float[1,batch,4] hn, float[1,batch,4] cn) {
            y, hn, cn = LSTM<hidden_size=4>(x, w, r, "", "", h, c) }""",
        initializers={"w": random(1, 16, 3), "r": random(1, 16, 4)},
    )
    model, x, zeros = load(source), random(9, 2, 3), np.zeros((1, 2, 4), np.float32)
    whole = onnxruntime_session(source).run(None, {"x": x, "h": zeros, "c": zeros})[0]
    stream = model.stream(state={"h": "hn", "c": "cn"})
    for _ in range(2):
        pieces = [stream.run([piece])[0] for piece in np.split(x, [4, 5])]
        assert_close(np.concatenate(pieces), whole)
        assert stream.length == 3
        with refused('input "h"', "cannot be cut back"):
            stream.truncate(2)
        stream.reset()

    with refused('no "past" input', '"h"'):
        model.stream()
    with refused('output "hm"', '"hn"'):
        model.stream({"h": "hm"})
    with refused('input "h"', '"y"'):
        model.stream({"h": "y"})
    with refused("dict"):
        model.stream(["h"])


@pytest.mark.parametrize(
    ("past", "present"),
    [
        ("past_key_values.3.decoder.key", "present.3.decoder.key"),
        ("past_key_self_0", "present_key_self_0"),
        ("past_key_values.0.conv_state", "present.0.conv_state"),
        ("past_key_values.0.key", "present_key_values.0.key"),
        ("past_conv.1", "present_conv.1"),
        ("past_0", "present_0"),
    ],
)
def test_usual_names(past, present):
    text = f"""g (float[b,2] x, float[b,2] "{past}", float[b,2] past_key_cross_0)
        => (float[b,2] "{present}", float[b,2] y) {{
        "{present}" = Add(x, "{past}")  y = Mul("{present}", past_key_cross_0) }}"""
    stream, x = load(parse(text)).stream(), random(3, 2)
    assert stream.state == {past: present}
    stream.run([x, x])
    assert_close(stream.run([x, x]), [2 * x * x])


def test_a_window_cannot_be_cut_back_once_it_has_dropped_rows():
    text = """g (float[1,n,2] inputs_embeds, float[1,p,2] past)
        => (float[1,1,2] y, float[1,q,2] present) {
        start = Constant<value_ints=[-4]>()  end = Constant<value_ints=[1000]>()
        axis = Constant<value_ints=[1]>()
        all = Concat<axis=1>(past, inputs_embeds)
        present = Slice(all, start, end, axis)  y = ReduceSum(present, axis) }"""
    stream, x = load(parse(text)).stream(), random(1, 8, 2)
    stream.run([x[:, :3]])
    stream.truncate(2)
    assert_close(stream.run([x[:, 2:6]]), [x[:, 2:6].sum(1, keepdims=True)])
    with refused("each of the 6 positions"):
        stream.truncate(3)
    assert_close(stream.run([x[:, 6:]]), [x[:, 4:].sum(1, keepdims=True)])


def test_a_sequence_as_state():
    text = """g (float[2] x, seq(float[2]) past) => (float[?] y, seq(float[2]) present) {
        present = SequenceInsert(past, x)  y = ConcatFromSequence<axis=0>(present) }"""
    stream, x = load(parse(text)).stream(), random(6)
    buffer = x[:2].copy()
    stream.run([buffer])
    buffer[:] = x[2:4]
    stream.run([buffer])
    assert_close(stream.run([x[4:]]), [x])


@pytest.mark.parametrize(
    ("node", "more_inputs"),
    [
        ('Attention<q_num_heads=2, kv_num_heads=2, is_causal=1>(x, x, x, "", past_k, past_v)', ""),
        (
            "com.microsoft.MultiHeadAttention<num_heads=2, unidirectional=1>"
            '(x, x, x, "", "", "", past_k, past_v)',
            "",
        ),
        (
            "com.microsoft.GroupQueryAttention<num_heads=2, kv_num_heads=2>"
            "(x, x, x, past_k, past_v, last, total)",
            ", int32[?] last, int32 total",
        ),
    ],
    ids=["Attention", "MultiHeadAttention", "GroupQueryAttention"],
)
def test_one_layer_without_any_usual_input(node, more_inputs):
    """Nothing tells the stream ahead of a run how much room that needs."""
    text = f"""g (float[?,?,16] x, float[?,2,?,8] past_k, float[?,2,?,8] past_v {more_inputs})
        => (float[?,?,16] y, float[?,2,?,8] present_k, float[?,2,?,8] present_v) {{
        y, present_k, present_v = {node} }}"""
    source = parse(text, opset=23)
    stream, session = load(source).stream(), onnxruntime_session(source)
    k = v = np.zeros((1, 2, 0, 8), np.float32)
    for count in (300, 1, 150, 1):
        feeds, total = {"x": random(1, count, 16, seed=stream.length)}, stream.length + count
        if more_inputs:
            feeds |= {"last": np.int32([total - 1]), "total": np.array(total, np.int32)}
            with refused(f"covers {total + 1} positions"):
                stream.run(feeds | {"total": np.array(total + 1, np.int32)})
        y, k, v = session.run(None, feeds | {"past_k": k, "past_v": v})
        assert_close(stream.run(feeds), [y])
        assert stream.length == total


def test_state_that_only_passes_through_must_be_given():
    text = """g (float[2] x, float[2] past) => (float[2] y, float[2] present) {
        y = Add(x, past)  present = Identity(past) }"""
    stream, x = load(parse(text)).stream(), random(2)
    with refused('input "past"', "first run"):
        stream.run([x])
    stream.run({"x": x, "past": x})
    assert_close(stream.run([x]), [2 * x])


def attention(q, k, v, y):
    return f"""{y}k = Transpose<perm=[0,1,3,2]>({k})  {y}s = MatMul({q}, {y}k)
        {y}p = Softmax({y}s)  {y} = MatMul({y}p, {v})"""


def merged_decoder():
    """As Optimum writes Whisper's: one branch for the first run, and one for the others."""
    kinds = [f"0.{part}.{kind}" for part in ("decoder", "encoder") for kind in ("key", "value")]
    dk, dv, ek, ev = (f'"past_key_values.{kind}"' for kind in kinds)

    def branch(n, caches, cross):
        return f"""b{n} () => (float[?,?,5] z{n}, float[?,1,?,4] k{n}, float[?,1,?,4] v{n},
                               float[?,1,?,4] ek{n}, float[?,1,?,4] ev{n}) {{
            x{n} = Gather(embed, input_ids)  q{n} = Unsqueeze(x{n}, one)
            nk{n} = MatMul(q{n}, wk)  nv{n} = MatMul(q{n}, wv)
            {caches}
            {attention(f"q{n}", f"k{n}", f"v{n}", f"a{n}")}
            {attention(f"a{n}", *cross, f"c{n}")}
            h{n} = Squeeze(c{n}, one)  z{n} = MatMul(h{n}, head) }}"""

    first = branch(
        0,
        """k0 = Identity(nk0)  v0 = Identity(nv0)  e = Unsqueeze(encoder_hidden_states, one)
           ek0 = MatMul(e, wk)  ev0 = MatMul(e, wv)""",
        ["ek0", "ev0"],
    )
    later = branch(
        1,
        f"""k1 = Concat<axis=2>({dk}, nk1)  v1 = Concat<axis=2>({dv}, nv1)
            ek1 = Identity(nothing)  ev1 = Identity(nothing)""",
        [ek, ev],
    )
    presents = [f'"present.{kind}"' for kind in kinds]
    text = f"""g (int64[b,n] input_ids, float[b,e,4] encoder_hidden_states,
                  float[b,1,past,4] {dk}, float[b,1,past,4] {dv},
                  float[b,1,encoded,4] {ek}, float[b,1,encoded,4] {ev}, bool[1] use_cache_branch)
        => (float[b,n,5] logits, {", ".join(f"float[?,1,?,4] {name}" for name in presents)}) {{
        logits, {", ".join(presents)} =
            If<then_branch={later}, else_branch={first}>(use_cache_branch)
    }}"""
    weights = {"embed": random(5, 4), "head": random(4, 5), "one": np.array([1])}
    weights |= {"wk": random(4, 4), "wv": random(4, 4, seed=1)}
    return parse(text, initializers=weights | {"nothing": np.zeros((0, 1, 1, 4), np.float32)})


def test_a_merged_decoder():
    source = merged_decoder()
    model, session = load(source), onnxruntime_session(source)
    stream = model.stream()
    assert [port.name for port in stream.inputs] == ["input_ids", "encoder_hidden_states"]
    for batch, frames in ((2, 6), (1, 3)):
        stream.reset()
        caches = [np.zeros((batch, 1, 0, 4), np.float32)] * 4
        for i, count in enumerate((3, 1, 2, 1)):
            ids = np.random.default_rng(i).integers(0, 5, (batch, count))
            feeds = {"input_ids": ids, "encoder_hidden_states": random(batch, frames, 4)}
            explicit = dict(zip(stream.state, caches, strict=True))
            explicit |= feeds | {"use_cache_branch": np.array([i > 0])}
            logits, *presents = session.run(None, explicit)
            caches = presents if i == 0 else presents[:2] + caches[2:]
            last = model.run(explicit, outputs=["logits"], last_position=True)
            assert_close(last, [logits[:, -1:]])
            with refused("use_cache_branch"):
                stream.run(feeds | {"use_cache_branch": np.array([i == 0])})
            assert_close(stream.run(feeds), [logits])
            if i == 1:
                stream.truncate(3)
                assert_close(stream.run(feeds), [logits])
        assert stream.length == 7
