"""MiniLM, after ONNX Runtime's optimiser has rewritten it with its own operators."""

import numpy as np
import onnx
import onnxruntime

from bench.networks import NETWORKS
from onnx_helpers import assert_close, load, run_onnxruntime


def test_optimised_minilm_agrees(tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "optimised.onnx")
    source = NETWORKS["minilm"].ensure_files() / "model.onnx"
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
    model = onnx.load(options.optimized_model_filepath)
    assert "com.microsoft" in {node.domain for node in model.graph.node}

    ids = np.random.default_rng(0).integers(1000, 20000, (2, 11))
    mask = (np.arange(11) < [[11], [6]]).astype(np.int64)
    feeds = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    expected = run_onnxruntime(model, feeds)
    assert_close(load(model).run(feeds), expected, rtol=0, atol=1e-4 * np.abs(expected[0]).max())
