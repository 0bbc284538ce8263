"""How each network is used when answers are compared.

A scenario runs one loaded model, perhaps many times, and returns everything that must agree. Each
engine carries its own state from step to step, so errors add up as they would for a user.
"""

from collections.abc import Callable

import numpy as np

from bench.tensors import Array, Run, Tensors, token_batch, voiced_sound

Scenario = Callable[[Run, Tensors], list[Array]]

GPT2_PROMPT = [464, 2068, 7586, 21831, 18045, 625, 262]  # "The quick brown fox jumps over the"
DECODED_TOKENS = 20
SOUND_CHUNKS = 16


def once(run: Run, sample: Tensors) -> list[Array]:
    return run(sample)


def several_lengths(run: Run, sample: Tensors) -> list[Array]:
    batches = ([1], [7], [33, 20, 5], [16] * 8, [257, 100])
    # The first shape comes back at the end, to meet whatever was kept for it.
    feeds = [sample, *map(token_batch, batches), sample]
    return [output for feed in feeds for output in run(feed)]


def greedy_decoding(run: Run, sample: Tensors) -> list[Array]:
    cache = {name: value[:, :, :0] for name, value in sample.items() if name.startswith("past.")}
    text = list(GPT2_PROMPT)
    cached = 0
    all_logits = []
    for _ in range(DECODED_TOKENS):
        step = {
            "input_ids": np.array([text[cached:]], np.int64),
            "attention_mask": np.ones((1, len(text)), np.int64),
            "position_ids": np.arange(cached, len(text), dtype=np.int64)[None],
        }
        logits, *present = run(step | cache)
        cache = dict(zip(cache, present, strict=True))
        cached = len(text)
        text.append(int(logits[0, -1].argmax()))
        all_logits.append(logits)
    return [np.array(text), *all_logits, *cache.values()]


def streamed_sound(run: Run, sample: Tensors) -> list[Array]:
    window, stride = sample["input"].shape[1], 512
    sound = voiced_sound(SOUND_CHUNKS * stride + window)
    state = sample["state"]
    probabilities = []
    for start in range(0, SOUND_CHUNKS * stride, stride):
        chunk = sound[None, start : start + window]
        probability, state = run(sample | {"input": chunk, "state": state})
        probabilities.append(probability)
    return [np.concatenate(probabilities), state]
