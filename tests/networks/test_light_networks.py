"""The nine networks of ONNX's test suite, with seeded weights, against ONNX Runtime.

As published, each of their weight tensors repeats one value, so any order of its elements passes.
"""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from onnx_helpers import IR_VERSION, assert_close, load, random, run_onnxruntime

FOLDER = Path(onnx.__file__).parent / "backend/test/data/light"
NAMES = [file.stem.removeprefix("light_") for file in sorted(FOLDER.glob("*.onnx"))]


def factors_of(graph):
    """The vectors that must stay near 1: the scales and variances of normalisations."""
    sources = {node.output[0]: node.input[0] for node in graph.node if node.op_type == "Unsqueeze"}
    positions = {"BatchNormalization": (1, 4), "Mul": (1,)}
    names = (node.input[i] for node in graph.node for i in positions.get(node.op_type, ()))
    return {sources.get(name, name) for name in names}


def with_seeded_weights(model):
    """The scores before any Softmax are the output, since it would hide all but the largest."""
    graph, rng = model.graph, np.random.default_rng(0)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
    shapes = {name: x.shape for name, x in stored.items() if x.dtype == np.float32}
    shapes |= {
        n.output[0]: stored[n.input[0]] for n in graph.node if n.op_type == "ConstantOfShape"
    }
    nodes = [node for node in graph.node if node.op_type not in ("ConstantOfShape", "Softmax")]
    inputs = [info for info in graph.input if info.name not in stored]
    output = helper.make_empty_tensor_value_info(nodes[-1].output[0])
    integers = [tensor for tensor in graph.initializer if tensor.name not in shapes]
    seeded = helper.make_model(
        helper.make_graph(nodes, graph.name, inputs, [output], integers),
        opset_imports=model.opset_import,
        ir_version=IR_VERSION,
    )
    factors = factors_of(graph)
    for name, shape in shapes.items():
        fan_in = np.prod([dim for dim in shape if dim > 1][1:], dtype=int)
        # This width keeps the size of the values from one rectified layer to the next.
        width = np.sqrt(24 / fan_in) if len(shape) > 1 else 0.2
        weights = (rng.random(shape, np.float32) - 0.5) * np.float32(width) + (name in factors)
        seeded.graph.initializer.append(numpy_helper.from_array(weights, name))
    return seeded


@pytest.mark.parametrize("name", NAMES)
def test_agrees_with_onnxruntime(name):
    model = with_seeded_weights(onnx.load(FOLDER / f"light_{name}.onnx"))
    x = random(1, 3, 224, 224)
    (expected,) = run_onnxruntime(model, {model.graph.input[0].name: x})
    tolerance = 1e-4 * np.abs(expected).max()
    compiled = load(model, threads=2)
    assert_close(compiled.run([x]), [expected], 0, tolerance)
    # This is what a wrong order of the first layer's weights would give, and it must show.
    (misordered,) = compiled.run([x[:, ::-1].copy()])
    assert np.abs(misordered - expected).max() > 10 * tolerance


def test_all_nine_are_there():
    assert len(NAMES) == 9
