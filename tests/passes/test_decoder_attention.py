"""Attention as PyTorch spells it out in a decoder, against ONNX Runtime on the plain graph."""

import re

import numpy as np
import pytest

from onnx_helpers import assert_close, compiled_text, load, parse, random, run_onnxruntime

LOWEST = "-3.4028234e38"

# Grouped heads over a cache. A case makes `weights` from `scores`, `causal` and `unpadded`.
DECODER = """
g (float[b,4,s,8] q, float[b,2,s,8] k, float[b,2,s,8] v, float[b,2,p,8] past_k,
   float[b,2,p,8] past_v, int64[b,t] padding) => (float[] y, float[] keys)
<int64 zero = {0}, int64 one = {1}, int64 five = {5}, int64[1] at0 = {0}, int64[1] at1 = {1},
 int64[1] at2 = {2}, int64[2] at12 = {1, 2}, int64[1] last = {-1}, int64[5] twice = {1, 1, 2, 1, 1},
 int64[1] four = {4}, float nought = {0}, float unit = {1}, float scale = {0.35}, float cap = {1.5},
 float fill = {FILL}, float[1,4,1,1] sinks = {1, -2, 3, 0.5}> {
  keys = Concat<axis=2>(past_k, k)
  values = Concat<axis=2>(past_v, v)
  batch = Shape<end=1>(q)
  sizes = Shape<start=2>(keys)
  repeated_shape = Concat<axis=0>(batch, four, sizes)
  k5 = Unsqueeze(keys, at2)
  v5 = Unsqueeze(values, at2)
  k_twice = Expand(k5, twice)
  v_twice = Expand(v5, twice)
  all_k = Reshape<allowzero=1>(k_twice, repeated_shape)
  all_v = Reshape<allowzero=1>(v_twice, repeated_shape)
  columns = Transpose<perm=[0, 1, 3, 2]>(all_k)
  products = MatMul(q, columns)
  scores = Mul(products, scale)

  s1 = Shape<start=2, end=3>(q)
  p1 = Shape<start=2, end=3>(past_k)
  t1 = Add(p1, s1)
  past = Squeeze(p1)
  total = Squeeze(t1)
  key_at = Range(zero, total, one)
  steps = Range(past, total, one)
  query_at = Unsqueeze(steps, at1)
  causal = LessOrEqual(key_at, query_at)
  padding4 = Unsqueeze(padding, at12)
  unpadded = Cast<to=9>(padding4)
  CASE
  y = MatMul(weights, all_v)
}"""

ADDED = "masked = Add(scores, mask) weights = Softmax(masked)"
JOINED = "seen = And(causal, unpadded) mask = Where(seen, nought, fill)"
CASES = {
    "joined": f"{JOINED} {ADDED}",
    "sliding": f"""oldest = Sub(query_at, five) recent = Greater(key_at, oldest)
        band = And(recent, causal) seen = And(band, unpadded)
        mask = Where(seen, nought, fill) {ADDED}""",
    "summed": f"""ahead = Less(query_at, key_at) first = Where(ahead, fill, nought)
        second = Where(unpadded, nought, fill) mask = Add(first, second) {ADDED}""",
    "replaced, then added": """kept = Where(causal, scores, fill)
        mask = Where(unpadded, nought, fill) masked = Add(kept, mask) weights = Softmax(masked)""",
    "triangle": f"""size = Concat<axis=0>(s1, t1) full = Expand(fill, size) above = Add(past, one)
        upper = Trilu(full, above) mask = Where(unpadded, upper, fill) {ADDED}""",
    "from the first key": f"""size = Concat<axis=0>(s1, t1) ones = Expand(unit, size)
        lower = Trilu<upper=0>(ones) flags = Cast<to=9>(lower) seen = And(flags, unpadded)
        mask = Where(seen, nought, fill) {ADDED}""",
    "guarded": f"""{JOINED} masked = Add(scores, mask) raw = Softmax(masked) bad = IsNaN(raw)
        weights = Where(bad, nought, raw)""",
    "capped": f"""{JOINED} small = Div(scores, cap) bent = Tanh(small) capped = Mul(bent, cap)
        masked = Add(capped, mask) weights = Softmax(masked)""",
    "sinks": f"""{JOINED} masked = Add(scores, mask) rows = Concat<axis=0>(batch, four, s1, at1)
        column = Expand(sinks, rows) wide = Concat<axis=-1>(masked, column)
        top = ReduceMax(wide, last) shifted = Sub(wide, top) shares = Softmax(shifted)
        weights = Slice(shares, at0, last, last)""",
}


def feeds(new, past):
    """One sequence is whole, one starts with padding, and one has padding here and there."""
    padding = np.ones((3, past + new), np.int64)
    padding[1, : past + 2] = 0
    padding[2, 1::3] = 0
    rows = {"k": new, "v": new, "past_k": past, "past_v": past}
    caches = {name: random(3, 2, n, 8, seed=i) for i, (name, n) in enumerate(rows.items())}
    return {"q": random(3, 4, new, 8), **caches, "padding": padding}


def decoder(case, fill):
    return parse(DECODER.replace("FILL", fill).replace("CASE", CASES[case]), opset=18)


@pytest.mark.parametrize("fill", [LOWEST, "-inf", "-3"])
@pytest.mark.parametrize("case", CASES)
def test_results_are_those_of_the_plain_graph(case, fill):
    model = decoder(case, fill)
    loaded = load(model)
    for new, past in [(1, 0), (1, 9), (4, 3), (131, 0)]:
        given = feeds(new, past)
        assert_close(loaded.run(given), run_onnxruntime(model, given))


@pytest.mark.parametrize("case", CASES)
def test_nothing_is_repeated_or_has_a_row_for_each_query(case):
    text = compiled_text(decoder(case, LOWEST))
    assert re.search(r"FusedAttention\(.*%keys, %values.*group=2", text), text
    assert not re.search(r"[\[,]s,[^\]]*[pt][^\]]*\]", text), text


def test_keys_far_outside_the_window_are_not_read():
    model = decoder("sliding", LOWEST)
    given = {**feeds(120, 0), "padding": np.ones((3, 120), np.int64)}
    expected = run_onnxruntime(model, given)[0]
    given["v"][:, :, 0] = np.inf
    assert_close(load(model).run(given)[0][:, :, 80:], expected[:, :, 80:])
