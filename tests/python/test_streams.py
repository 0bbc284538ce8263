"""Streams over decoders give what ONNX Runtime gives with explicit caches."""

import copy
import functools
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from onnx.helper import make_attribute, make_empty_tensor_value_info, make_node

import openatc
from error_helpers import refused
from onnx_helpers import assert_close, load, parse, random
from tiny_decoders import CACHES, Judge, grouped_decoder, spelled_out_decoder, tokens

LONGEST = 400
FORMS = {
    "grouped": grouped_decoder,
    "sliced": spelled_out_decoder,
    "gathered": functools.partial(spelled_out_decoder, look_up="Gather"),
    "carried": spelled_out_decoder,
}
each_form = pytest.mark.parametrize("form", FORMS)


@functools.cache
def decoder(form):
    source = FORMS[form](LONGEST)
    # Without attention as one operator, the caches are ordinary state.
    flags = {"disable_passes": "fuse-attention"} if form == "carried" else {}
    return source, load(source, threads=2, **flags)


def start(form, batch=1):
    source, model = decoder(form)
    return model.stream(), Judge(source, batch)


def step(stream, judge, ids, marks=None):
    """Runs both, and compares the positions that are not padding."""
    feeds = judge.feeds(ids, marks)
    (logits,) = stream.run(feeds)
    shown = feeds["attention_mask"][:, -ids.shape[1] :] == 1
    assert_close(logits[shown], judge.run(feeds)[shown], atol=1e-4)
    assert stream.length == judge.mask.shape[1]
    return logits


@each_form
def test_greedy_tokens_while_the_caches_grow(form):
    stream, judge = start(form)
    assert [port.name for port in stream.inputs] == ["input_ids", "attention_mask"]
    assert [port.name for port in stream.outputs] == ["logits"]
    assert stream.state == {f"past_key_values.{name}": f"present.{name}" for name in CACHES}
    logits = step(stream, judge, tokens(1, 200))
    for _ in range(64):
        logits = step(stream, judge, logits[:, -1:].argmax(-1))
    step(stream, judge, tokens(1, 130))


@each_form
def test_uneven_prompts(form):
    stream, judge = start(form, batch=3)
    marks = (np.arange(7) < np.array([[7], [2], [5]])).astype(np.int64)
    step(stream, judge, tokens(3, 7), marks if form == "grouped" else marks[:, ::-1])
    for seed in range(3):
        step(stream, judge, tokens(3, 1, seed))
    earlier = copy.copy(judge)
    step(stream, judge, tokens(3, 1, 3))
    stream.truncate(10)
    step(stream, earlier, tokens(3, 1, 4))


def test_padding_that_a_counting_model_cannot_skip_is_refused():
    stream, judge = start("grouped", batch=2)
    with refused("attention_mask", "sequence 1", "on the right"):
        stream.run(judge.feeds(tokens(2, 3), np.array([[1, 1, 1], [0, 1, 1]])))
    step(stream, judge, tokens(2, 3), np.array([[1, 1, 1], [1, 0, 0]]))
    for row in ([1, 1, 1, 1], [1, 0, 0, 0]):
        with refused("sequence 1, which has 1 and is given 1 more"):
            stream.run([tokens(2, 1), np.array([[1, 1, 1, 1], row])])
    step(stream, judge, tokens(2, 1))


@pytest.mark.parametrize("in_place", [True, False])
def test_a_counting_model_refuses_holes_in_any_step(in_place):
    source = grouped_decoder()
    if not in_place:
        source.graph.node.extend(
            make_node("Neg", [f"present.{name}"], [f"other.{name}"]) for name in CACHES
        )
        source.graph.output.extend(make_empty_tensor_value_info(f"other.{n}") for n in CACHES)
    model, judge = load(source), start("grouped")[1]
    stream = model.stream()

    def run(taker, row, count=1, state=()):
        feeds = {"input_ids": tokens(1, count), "attention_mask": np.array([row])}
        return taker.run(feeds | dict(state), outputs=["logits"])

    for row in ([0, 1, 1, 1], [1, 0, 1, 0]):
        with refused("attention_mask", "sequence 0", "on the right"):
            run(stream, row, 4)
    run(stream, [1, 1, 0, 0], 4)
    judge.run(judge.feeds(tokens(1, 4), np.array([[1, 1, 0, 0]])))
    for row in ([0, 0, 1, 1, 1], [1, 0, 1, 0, 1], [1, 1, 1, 0, 0]):
        for taker, state in ((stream, ()), (model.stream(), judge.pasts())):
            with refused("attention_mask", "sequence 0", "on the right"):
                run(taker, row, state=state)
    assert_close(run(stream, [1, 1, 0, 0, 1]), [judge.run(judge.feeds(tokens(1, 1)))], atol=1e-4)


@pytest.mark.parametrize(
    ("element", "masking"), [("float", "Add(scores, mask)"), ("bool", "Where(mask, scores, fill)")]
)
def test_a_mask_of_any_name_must_fit_the_keys(element, masking):
    source = parse(
        f"""g (float[1,2,s,8] x, {element}[1,1,s,t] mask, float[1,2,p,8] past_k,
               float[1,2,p,8] past_v)
          => (float[] y, float[] present_k, float[] present_v) <float fill = {{-1e9}}> {{
          present_k = Concat<axis=2>(past_k, x)  v = Neg(x)  present_v = Concat<axis=2>(past_v, v)
          columns = Transpose<perm=[0,1,3,2]>(present_k)  scores = MatMul(x, columns)
          masked = {masking}  weights = Softmax(masked)  y = MatMul(weights, present_v) }}"""
    )
    stream, dtype = load(source).stream(), np.float32 if element == "float" else bool
    for width in (1, 2, 1):
        stream.run([random(1, 2, 1, 8), np.ones((1, 1, 1, width), dtype)])
    for width in (3, 5):
        with refused("mask", "4"):
            stream.run([random(1, 2, 1, 8), np.ones((1, 1, 1, width), dtype)])
    assert stream.length == 3


def test_a_reservation_that_cannot_be_kept_is_named():
    stream, judge = start("grouped")
    stream.reserve(2**40)
    with pytest.raises(openatc.Error, match=f"{2**40} positions that were reserved"):
        step(stream, judge, tokens(1, 2))
    stream.reserve(8)
    step(stream, judge, tokens(1, 2))


@each_form
def test_reset_truncate_and_copy(form):
    stream, judge = start(form)
    step(stream, judge, tokens(1, 5))
    fork, at_fork = copy.copy(stream), copy.copy(judge)
    step(stream, judge, tokens(1, 4))
    step(fork, copy.copy(at_fork), tokens(1, 2))
    step(stream, judge, tokens(1, 1))
    for length in (-1, 11):
        with refused("length 10"):
            stream.truncate(length)
    stream.truncate(5)
    stream.reserve(300)
    step(stream, at_fork, tokens(1, 3))
    for batch in (1, 2):
        stream.reset()
        assert stream.length == 0
        judge = start(form, batch)[1]
        step(stream, judge, tokens(batch, 3))
        step(stream, judge, tokens(batch, 1))


@each_form
def test_a_failed_run_changes_nothing(form):
    stream, judge = start(form)
    step(stream, judge, tokens(1, 6))
    one = judge.feeds(tokens(1, 1))
    for width in (1, 6, 8):
        with refused("attention_mask", f"covers {width} positions", "has 6", "of 7"):
            stream.run(one | {"attention_mask": np.ones((1, width), np.int64)})
    with refused("batch of 2", "reset the stream"):
        stream.run([tokens(2, 1), np.ones((2, 7), np.int64)])
    with refused("input_ids"):
        stream.run({"attention_mask": one["attention_mask"]})
    with refused("99"):
        stream.run(one | {"input_ids": np.array([[99]])})
    token = openatc.CancelToken()
    token.cancel()
    with pytest.raises(openatc.CancelledError):
        stream.run(one, cancel=token)
    step(stream, judge, tokens(1, 2))


@each_form
def test_the_longest_position(form):
    stream, judge = start(form)
    step(stream, judge, tokens(1, LONGEST - 1))
    cause = f"position {LONGEST} is past the model's longest, which is {LONGEST - 1}"
    with refused(cause):
        stream.run(judge.feeds(tokens(1, 2)))
    step(stream, judge, tokens(1, 1))
    with refused(cause):
        stream.run(judge.feeds(tokens(1, 1)))
    assert stream.length == LONGEST


@each_form
def test_state_goes_out_and_in(form):
    stream, judge = start(form)
    feeds = judge.feeds(tokens(1, 5))
    assert stream.run(feeds, outputs=[]) == []
    judge.run(feeds)
    feeds = judge.feeds(tokens(1, 1))
    *caches, logits = stream.run(feeds, outputs=[*stream.state.values(), "logits"])
    assert_close([logits, *caches], [judge.run(feeds), *judge.caches], atol=1e-4)
    caches[0][...] = np.nan
    given, at_given = judge.pasts(), copy.copy(judge)
    step(stream, judge, tokens(1, 3))
    feeds = at_given.feeds(tokens(1, 2))
    expected = at_given.run(feeds)
    for taker in (stream, start(form)[0]):
        assert_close(taker.run(feeds | given), [expected], atol=1e-4)
        step(taker, copy.copy(at_given), tokens(1, 1))


def test_a_sliding_window_cache_beside_a_full_one():
    window = "local_window_size=6"
    stream = load(grouped_decoder(first_layer=f"{window}, sliding_window_cache=1")).stream()
    judge = Judge(grouped_decoder(first_layer=window), batch=2)
    step(stream, judge, tokens(2, 3), np.array([[1, 1, 1], [1, 1, 0]]))
    earlier = copy.copy(judge)
    step(stream, judge, tokens(2, 1))
    stream.truncate(3)
    for seed in range(9):
        step(stream, earlier, tokens(2, 1, seed))
    with refused("past_key_values.0.key", "cannot be cut back"):
        stream.truncate(11)
    step(stream, earlier, tokens(2, 1))


def test_state_goes_out_and_in_where_every_cache_slides():
    def with_attributes(**attributes):
        source = grouped_decoder()
        for node in source.graph.node:
            if node.op_type == "GroupQueryAttention":
                node.attribute.extend(make_attribute(*item) for item in attributes.items())
        return source

    model = load(with_attributes(local_window_size=6, sliding_window_cache=1))
    stream, judge = model.stream(), Judge(with_attributes(local_window_size=6))
    feeds = judge.feeds(tokens(1, 9))
    judge.run(feeds)
    state = dict(
        zip(stream.state, stream.run(feeds, outputs=[*stream.state.values()]), strict=True)
    )
    feeds, taker = judge.feeds(tokens(1, 2)), model.stream()
    with refused("tokens"):
        taker.run(feeds | {name: cache[:, :, :2] for name, cache in state.items()})
    assert_close(taker.run(feeds | state), [judge.run(feeds)], atol=1e-4)
    step(taker, judge, tokens(1, 1))


def test_half_caches():
    source = grouped_decoder(dtype=np.float16)
    stream, judge = load(source).stream(), Judge(source, dtype=np.float16)
    for count in (5, 1, 1):
        feeds = judge.feeds(tokens(1, count))
        results = stream.run(feeds, outputs=["logits", "present.1.key"])
        assert_close(results, [judge.run(feeds), judge.caches[2]], atol=2e-2)


@pytest.mark.threaded
def test_streams_share_a_model_between_threads():
    prompt, judge = start("grouped")
    step(prompt, judge, tokens(1, 8))

    def converse(seed):
        stream, own = prompt.copy(), copy.copy(judge)
        for count in (seed + 1, 1, 1, 1):
            step(stream, own, tokens(1, count, seed))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(converse, range(8)))


@pytest.mark.parametrize("form", ["grouped", "gathered", "sliced"])
def test_caches_are_not_copied(form, tmp_path):
    path = openatc.compile(decoder(form)[0], tmp_path / "decoder")
    script = f"""import numpy, openatc
openatc.Model({str(path)!r}).stream().run([numpy.ones((1, 3), "int64")] * 2)"""
    log = subprocess.run(
        [sys.executable, "-c", script],
        env={"OPENATC_VERBOSE": "1", "PYTHONPATH": ":".join(sys.path)},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert log.count("execute AdvanceLedger") >= 1
    assert log.count("execute AppendToCache") == len(CACHES)
