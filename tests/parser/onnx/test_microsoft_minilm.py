"""MiniLM, after ONNX Runtime's optimisers have rewritten it with their own operators."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.transformers import fusion_options, optimizer

from bench.networks import NETWORKS
from onnx_helpers import assert_close, load, run_onnxruntime


def by_a_session(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = target
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def by_the_transformer_tool(source, target):
    options = fusion_options.FusionOptions("bert")
    options.enable_shape_inference = False  # It needs sympy.
    optimizer.optimize_model(source, "bert", 12, 384, options, 0).save_model_to_file(target)


@pytest.mark.parametrize(
    ("optimise", "operators"),
    [
        (by_a_session, {"BiasGelu", "FusedMatMul"}),
        (
            by_the_transformer_tool,
            {"Attention", "EmbedLayerNormalization", "SkipLayerNormalization"},
        ),
    ],
)
def test_optimised_minilm_agrees(tmp_path, optimise, operators):
    path = str(tmp_path / "optimised.onnx")
    optimise(str(NETWORKS["minilm"].ensure_files() / "model.onnx"), path)
    model = onnx.load(path)
    assert operators <= {node.op_type for node in model.graph.node}

    ids = np.random.default_rng(0).integers(1000, 20000, (2, 11))
    mask = (np.arange(11) < [[11], [6]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    expected = run_onnxruntime(model, feeds)
    assert_close(load(model).run(feeds), expected, rtol=0, atol=1e-4 * np.abs(expected[0]).max())
