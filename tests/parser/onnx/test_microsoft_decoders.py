"""The recurrent and fused parts of hybrid decoders in com.microsoft, against ONNX Runtime."""

from functools import partial

import numpy as np
import pytest

import openatc
from onnx_helpers import Const, check_node, random, run_node

check_ms = partial(check_node, domain="com.microsoft", free_dims=True)


@pytest.mark.parametrize(
    ("queries", "keys", "states"), [(4, 2, 2), (2, 2, 6), (4, 1, 4), (1, 2, 4)]
)
@pytest.mark.parametrize("decays_by_row", [False, True])
def test_linear_attention_shares_heads(queries, keys, states, decays_by_row):
    depth, width = 5, 70
    inputs = [
        random(2, 3, queries * depth),
        random(2, 3, keys * depth, seed=1) * 0.3,
        random(2, 3, states * width),
        random(2, states, depth, width),
        -np.abs(random(2, 3, states * (depth if decays_by_row else 1))),
        np.abs(random(2, 3, states, seed=2)) * 0.5,
    ]
    check_ms("LinearAttention", inputs, outputs=2, q_num_heads=queries, kv_num_heads=states)


def test_linear_attention_refuses_keys_that_do_not_divide_the_states():
    inputs = [random(1, 2, 8), random(1, 2, 6), random(1, 2, 8)]
    heads = {"q_num_heads": 4, "kv_num_heads": 4, "update_rule": "linear"}
    with pytest.raises(openatc.InvalidError, match="cannot share 4 states"):
        run_node("LinearAttention", inputs, domain="com.microsoft", outputs=2, **heads)


@pytest.mark.parametrize("length", [1, 40])
@pytest.mark.parametrize("channels_last", [0, 1])
def test_causal_conv(length, channels_last):
    x, past = (random(2, n, 2, 3) if channels_last else random(2, 6, n) for n in (length, 4))
    inputs = [x, Const(random(6, 1, 3)), Const(random(6)), past]
    attributes = {"dilation": 2, "channels_last": channels_last, "activation": "silu"}
    check_ms("CausalConvWithState", inputs, outputs=2, **attributes)


@pytest.mark.parametrize("attribute", ["ndim", "state_window", "input_channels"])
def test_causal_conv_refuses_the_forms_for_gpus(attribute):
    inputs = [random(1, 2, 4), random(2, 1, 3)]
    with pytest.raises(openatc.Error, match=f'"{attribute}" = 2 is not supported'):
        run_node("CausalConvWithState", inputs, domain="com.microsoft", **{attribute: 2})


def test_gated_add():
    check_ms("GatedAdd", [random(2, 3, 5), random(2, 3, 5, seed=1), random(2, 3, 1)])


@pytest.mark.parametrize("activation", ["silu", "sigmoid"])
def test_gated_norm(activation):
    inputs = [random(2, 3, 12), Const(random(4)), random(2, 3, 12, seed=1)]
    check_ms("GatedRMSNorm", inputs, activation=activation, epsilon=0.1)


@pytest.mark.parametrize("outputs", [1, 2])
def test_linear_attention_gate(outputs):
    inputs = [random(2, 3, 4) * 50, Const(random(4)), Const(random(4, seed=1)), random(2, 3, 4)]
    check_ms("LinearAttentionGate", inputs[: 2 + outputs], outputs=outputs)
