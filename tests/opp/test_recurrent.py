"""RNN, GRU, LSTM, LinearAttention and CausalConvWithState."""

import numpy as np
import pytest

import openatc
from onnx_helpers import (
    Const,
    assert_close,
    check,
    check_node,
    load,
    node_model,
    random,
    run_node,
    run_onnxruntime,
    run_reference,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
OUTPUTS = {"RNN": 2, "GRU": 2, "LSTM": 3}
every_layer = pytest.mark.parametrize("op", GATES)


def layer_inputs(op, directions=1, steps=5, batch=3, features=7, size=19):
    """All inputs but sequence_lens."""
    width = GATES[op] * size
    inputs = [
        random(steps, batch, features),
        random(directions, width, features) * 0.3,
        random(directions, width, size) * 0.2,
        random(directions, 2 * width),
        None,
        random(directions, batch, size, seed=1),
    ]
    if op == "LSTM":
        inputs += [random(directions, batch, size, seed=2), random(directions, 3 * size) * 0.5]
    return inputs


def layer_model(op, inputs, **options):
    size = getattr(inputs[2], "value", inputs[2]).shape[2]
    return node_model(op, inputs, outputs=OUTPUTS[op], hidden_size=size, **options)


@every_layer
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [2, 5, 0]])
def test_directions_and_lengths(op, direction, lengths):
    inputs = layer_inputs(op, 2 if direction == "bidirectional" else 1)
    inputs[4] = lengths and np.int32(lengths)
    check(*layer_model(op, inputs, direction=direction, free_dims=True))


@every_layer
@pytest.mark.parametrize("threads", [2, 5])
def test_threads_share_directions_and_sequences(op, threads):
    inputs = layer_inputs(op, 2, steps=9, batch=13, size=40)
    inputs[4] = np.arange(13, dtype=np.int32) % 9 + 1
    check(*layer_model(op, inputs, direction="bidirectional"), threads=threads)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("RNN", {"clip": 0.4}),
        ("GRU", {"clip": 0.4}),
        ("LSTM", {"clip": 0.4}),
        ("GRU", {"linear_before_reset": 1}),
        ("LSTM", {"input_forget": 1}),
        ("RNN", {"activations": ["Relu"]}),
        ("GRU", {"activations": ["Softsign", "Relu"]}),
        (
            "GRU",
            {
                "activations": ["Sigmoid", "Affine"],
                "activation_alpha": [0.3],
                "activation_beta": [0.1],
            },
        ),
        ("GRU", {"activations": ["Sigmoid", "ThresholdedRelu"], "activation_alpha": [0.3]}),
        ("LSTM", {"activations": ["Sigmoid", "Softplus", "Elu"], "activation_alpha": [0.7]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "LeakyRelu", "ScaledTanh"],
                "activation_alpha": [0.3, 0.1, 1.5],
                "activation_beta": [0.4, 0.6],
            },
        ),
    ],
)
def test_options(op, attributes):
    check(*layer_model(op, layer_inputs(op), **attributes))


def test_each_direction_has_its_own_activations():
    activations = ["Sigmoid", "Tanh", "Softsign", "Relu"]
    inputs = layer_inputs("GRU", 2)
    check(*layer_model("GRU", inputs, direction="bidirectional", activations=activations))


@every_layer
def test_batch_first_is_time_first_transposed(op):
    inputs = layer_inputs(op, 2)
    inputs[4] = np.int32([2, 5, 3])
    y, *states = run_onnxruntime(*layer_model(op, inputs, direction="bidirectional"))
    swapped = [x.swapaxes(0, 1) if i in (0, 5, 6) else x for i, x in enumerate(inputs)]
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    check(*layer_model(op, swapped, direction="bidirectional", layout=1), expected)


@every_layer
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-5), (np.float16, 1e-3)])
def test_other_float_types(op, dtype, tolerance):
    def converted(arrays, to):
        return [None if x is None else x.astype(to) for x in arrays]

    inputs = converted(layer_inputs(op), dtype)
    expected = run_onnxruntime(*layer_model(op, converted(inputs, np.float32)))
    check(*layer_model(op, inputs), converted(expected, dtype), rtol=tolerance, atol=tolerance)


@every_layer
@pytest.mark.parametrize("are_constant", [True, False])
def test_one_model_serves_new_shapes_and_weights(op, are_constant):
    x, w, r = layer_inputs(op)[:3]
    wrap = Const if are_constant else np.asarray
    model, feeds = layer_model(op, [x, wrap(w), wrap(r)], free_dims=True)
    loaded = load(model)
    for steps, batch in [(5, 3), (5, 3), (1, 8)]:
        feeds = {name: value * -0.9 for name, value in feeds.items()}
        feeds["x0"] = random(steps, batch, 7)
        assert_close(loaded.run(feeds), run_onnxruntime(model, feeds))


def test_only_the_last_state_is_named():
    check_node("LSTM", layer_inputs("LSTM"), outputs=["", "", "c"], hidden_size=19)


@pytest.mark.parametrize(("steps", "batch"), [(0, 3), (5, 0)])
def test_empty_input(steps, batch):
    inputs = layer_inputs("GRU", steps=steps, batch=batch)[:4]
    expected = [np.zeros((steps, 1, batch, 19), np.float32), np.zeros((1, batch, 19), np.float32)]
    check(*layer_model("GRU", inputs, free_dims=True), expected)


@pytest.mark.parametrize(
    ("index", "value", "message"),
    [
        (4, np.int32([1, 6, 1]), "sequence_lens holds 6"),
        (4, np.int32([1, -1, 1]), "sequence_lens holds -1"),
        (4, np.int32([1, 1]), "sequence_lens has shape"),
        (1, random(1, 76, 6), "W has shape"),
        (3, random(1, 76), "B has shape"),
        (6, random(1, 2, 19), "initial_c has shape"),
        (7, random(1, 19), "P has shape"),
    ],
)
def test_bad_input_at_run_time(index, value, message):
    inputs = layer_inputs("LSTM")
    inputs[index] = value
    with pytest.raises(openatc.InvalidError, match=message):
        run_node("LSTM", inputs, free_dims=True)


def test_unknown_activation():
    with pytest.raises(openatc.InvalidError, match='no activation "Cosine"'):
        run_node("RNN", layer_inputs("RNN"), activations=["Cosine"])


def linear_attention_inputs(length, decay_width, beta_width):
    return [
        random(2, length, 4 * 5),
        random(2, length, 2 * 5) * 0.3,
        random(2, length, 2 * 21),
        random(2, 2, 5, 21),
        -np.abs(random(2, length, decay_width, seed=1)),
        np.abs(random(2, length, beta_width, seed=2)) * 0.5,
    ]


LINEAR_ATTENTION = {"opset": 27, "outputs": 2, "q_num_heads": 4, "kv_num_heads": 2}


@pytest.mark.parametrize("sizes", [(7, 10, 2), (3, 2, 1), (0, 2, 2)])
def test_linear_attention(sizes):
    inputs = linear_attention_inputs(*sizes)
    model, feeds = node_model("LinearAttention", inputs, free_dims=True, **LINEAR_ATTENTION)
    check(model, feeds, run_reference, threads=2)


def test_linear_attention_refuses_gates_that_do_not_fit():
    with pytest.raises(openatc.InvalidError, match="decay has shape"):
        run_node("LinearAttention", linear_attention_inputs(3, 5, 1), **LINEAR_ATTENTION)
    with pytest.raises(openatc.InvalidError, match="needs the input beta"):
        run_node("LinearAttention", linear_attention_inputs(3, 2, 1)[:5], **LINEAR_ATTENTION)


@pytest.mark.parametrize("length", [1, 19, 53])
@pytest.mark.parametrize("has_past", [False, True])
def test_causal_conv(length, has_past):
    inputs = [
        random(2, 3, length),
        random(3, 1, 4),
        random(3),
        random(2, 3, 3) if has_past else None,
    ]
    options = {"opset": 27, "outputs": 2, "free_dims": True, "activation": "silu"}
    check_node("CausalConvWithState", inputs, run_reference, **options)


def test_linear_attention_with_more_value_heads_gives_every_state():
    inputs = [random(2, 3, 10), random(2, 3, 10, seed=1) * 0.3, random(2, 3, 4 * 70)]
    inputs += [None, -np.abs(random(2, 3, 4)), np.abs(random(2, 3, 1)) * 0.5]
    heads = {"q_num_heads": 2, "kv_num_heads": 2, "v_num_heads": 4}
    check_node("LinearAttention", inputs, run_reference, opset=29, outputs=3, **heads)
