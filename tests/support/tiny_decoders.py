"""Decoders of two layers, in the forms that exporters write, and ONNX Runtime as their judge."""

import numpy as np

from onnx_helpers import onnxruntime_session, parse, random

VOCABULARY, HEADS, KEY_HEADS, SIZE, LAYERS = 24, 4, 2, 16, 2
HIDDEN = HEADS * SIZE
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]


def _weights(positions, dtype=np.float32):
    shapes = {"embed": (VOCABULARY, HIDDEN), "head": (HIDDEN, VOCABULARY)}
    for i in range(LAYERS):
        shapes |= {f"wq{i}": (HIDDEN, HIDDEN), f"wo{i}": (HIDDEN, HIDDEN)}
        shapes |= {f"w{kind}{i}": (HIDDEN, KEY_HEADS * SIZE) for kind in "kv"}
    weights = {
        name: random(*shape, seed=seed) / (1 if name == "embed" else 8)
        for seed, (name, shape) in enumerate(shapes.items())
    }
    angles = np.arange(positions)[:, None] * 0.5 ** np.arange(SIZE // 2)
    weights |= {"cos": np.cos(angles), "sin": np.sin(angles), "gain": np.ones(HIDDEN)}
    weights["places"] = random(positions, HIDDEN)
    return {name: value.astype(dtype) for name, value in weights.items()}


def _layers(attend):
    """From `x0` to `logits`. `attend(i)` goes from `q{i}`, `k{i}` and `v{i}` to `a{i}`."""
    text = "".join(
        f"""
        n{i} = LayerNormalization(x{i}, gain)
        q{i} = MatMul(n{i}, wq{i})  k{i} = MatMul(n{i}, wk{i})  v{i} = MatMul(n{i}, wv{i})
        {attend(i)}
        o{i} = MatMul(a{i}, wo{i})
        x{i + 1} = Add(x{i}, o{i})"""
        for i in range(LAYERS)
    )
    return f"{text} hidden = LayerNormalization(x{LAYERS}, gain) logits = MatMul(hidden, head)"


def _decoder(body, weights, element="float", head_size=SIZE):
    def past_dim(name):
        return "past_window" if "sliding" in body and name.startswith("0") else "past"

    pasts = ", ".join(
        f'{element}[batch,{KEY_HEADS},{past_dim(name)},{head_size}] "past_key_values.{name}"'
        for name in CACHES
    )
    presents = ", ".join(
        f'{element}[batch,{KEY_HEADS},?,{head_size}] "present.{name}"' for name in CACHES
    )
    text = f"""decoder (int64[batch,new] input_ids, int64[batch,total] attention_mask,
                        {pasts})
        => ({element}[batch,new,{VOCABULARY}] logits, {presents}) {{ {body} }}"""
    return parse(text, initializers={name: w for name, w in weights.items() if name in body})


def grouped_decoder(positions=400, dtype=np.float32, first_layer=""):
    """As ONNX Runtime GenAI's builder writes one. `first_layer` has further attributes."""

    def attend(i):
        attributes = f", {first_layer}" if first_layer and i == 0 else ""
        return f"""a{i}, "present.{i}.key", "present.{i}.value" = com.microsoft.GroupQueryAttention
            <num_heads={HEADS}, kv_num_heads={KEY_HEADS}, do_rotary=1 {attributes}>
            (q{i}, k{i}, v{i}, "past_key_values.{i}.key", "past_key_values.{i}.value",
             last, total, cos, sin)"""

    body = f"""
        one = Constant<value_int=1>()  axis = Constant<value_ints=[1]>()
        marked = ReduceSum<keepdims=0>(attention_mask, axis)
        last64 = Sub(marked, one)  last = Cast<to=6>(last64)
        sizes = Shape(attention_mask)  total64 = Gather(sizes, one)  total = Cast<to=6>(total64)
        x0 = Gather(embed, input_ids)
        {_layers(attend)}"""
    element = "float16" if dtype == np.float16 else "float"
    return _decoder(body, _weights(positions, dtype), element, head_size="kv_cache_dim")


def spelled_out_decoder(positions=400, look_up="Slice"):
    """As PyTorch writes one: a Concat for each cache, repeated heads, and a mask from the sizes."""

    def cache(i, kind, name):
        return f"""
            {kind}r{i} = Reshape({kind}{i}, split)
            {kind}t{i} = Transpose<perm=[0,2,1,3]>({kind}r{i})
            "present.{i}.{name}" = Concat<axis=-2>("past_key_values.{i}.{name}", {kind}t{i})
            {kind}u{i} = Unsqueeze("present.{i}.{name}", two)
            {kind}n{i} = Shape<start=2, end=3>("present.{i}.{name}")
            {kind}x{i} = Concat<axis=0>(batch, groups, {kind}n{i}, size)
            {kind}y{i} = Concat<axis=0>(batch, heads, {kind}n{i}, size)
            {kind}e{i} = Expand({kind}u{i}, {kind}x{i})
            {kind}h{i} = Reshape({kind}e{i}, {kind}y{i})"""

    def attend(i):
        return f"""{cache(i, "k", "key")} {cache(i, "v", "value")}
            qr{i} = Reshape(q{i}, split)  qt{i} = Transpose<perm=[0,2,1,3]>(qr{i})
            kk{i} = Transpose<perm=[0,1,3,2]>(kh{i})  s{i} = MatMul(qt{i}, kk{i})
            z{i} = Mul(s{i}, scale)  m{i} = Add(z{i}, mask)  p{i} = Softmax(m{i})
            y{i} = MatMul(p{i}, vh{i})  yt{i} = Transpose<perm=[0,2,1,3]>(y{i})
            a{i} = Reshape(yt{i}, merge)"""

    place = "Slice(places, before, after)" if look_up == "Slice" else "Gather(places, queries)"
    body = f"""
        zero = Constant<value_int=0>()  step = Constant<value_int=1>()
        one = Constant<value_ints=[1]>()  two = Constant<value_ints=[2]>()
        middle = Constant<value_ints=[1,2]>()  size = Constant<value_ints=[{SIZE}]>()
        split = Constant<value_ints=[0,0,-1,{SIZE}]>()  merge = Constant<value_ints=[0,0,-1]>()
        groups = Constant<value_ints=[{KEY_HEADS},{HEADS // KEY_HEADS}]>()
        heads = Constant<value_ints=[{HEADS}]>()  scale = Constant<value_float=0.25>()
        shown = Constant<value_float=0.0>()  lowest = Constant<value_float=-3e38>()
        batch = Shape<end=1>(input_ids)  added = Shape<start=1>(input_ids)
        before = Shape<start=2, end=3>("past_key_values.0.key")  after = Add(before, added)
        first = Squeeze(before)  end = Squeeze(after)
        keys = Range(zero, end, step)  queries = Range(first, end, step)
        column = Unsqueeze(queries, one)  is_earlier = LessOrEqual(keys, column)
        marks = Gather<axis=1>(attention_mask, keys)  spread = Unsqueeze(marks, middle)
        is_marked = Cast<to=9>(spread)  is_seen = And(is_earlier, is_marked)
        mask = Where(is_seen, shown, lowest)
        token = Gather(embed, input_ids)  place = {place}  x0 = Add(token, place)
        {_layers(attend)}"""
    return _decoder(body, _weights(positions))


def tokens(batch, count, seed=0):
    return np.random.default_rng([seed, batch, count]).integers(0, VOCABULARY, (batch, count))


class Judge:
    """ONNX Runtime with explicit caches, and the mask so far."""

    def __init__(self, model, batch=1, dtype=np.float32):
        self.session = onnxruntime_session(model)
        self.caches = [np.zeros((batch, KEY_HEADS, 0, SIZE), dtype)] * len(CACHES)
        self.mask = np.zeros((batch, 0), np.int64)

    def feeds(self, ids, marks=None):
        marks = np.ones_like(ids) if marks is None else marks
        return {"input_ids": ids, "attention_mask": np.concatenate([self.mask, marks], axis=1)}

    def pasts(self):
        return {f"past_key_values.{name}": c for name, c in zip(CACHES, self.caches, strict=True)}

    def run(self, feeds):
        logits, *self.caches = self.session.run(None, feeds | self.pasts())
        self.mask = feeds["attention_mask"]
        return logits
