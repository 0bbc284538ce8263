"""Quantised forms of the networks, as ONNX Runtime's quantiser makes them.

Each function reads a network's folder, writes a model to the given path and returns sample inputs.
"""

import sys
import tempfile
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import numpy as np
import onnx

from bench.export.files import INPUTS_FILE, MODEL_FILE
from bench.real_inputs import calibration_images, held_out_images
from bench.tensors import Tensors

WEIGHTS_PER_SCALE = 32
INT8_ACTIVATIONS = 4  # The accuracy_level of MatMulNBits at which ONNX Runtime is fastest.


def sample_inputs(source: Path) -> Tensors:
    with np.load(source / INPUTS_FILE) as archive:
        return dict(archive)


class ImageReader:
    """In parts, since the histogram methods would hold every tensor of every image at once."""

    def __init__(self) -> None:
        self._images = list(calibration_images())
        self.set_range(0, len(self))

    def __len__(self) -> int:
        return len(self._images)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._part = iter(self._images[start_index:end_index])

    def get_next(self) -> Tensors | None:
        return next(self._part, None)


def static(source: Path, path: Path, method: str = "MinMax") -> Tensors:
    """QDQ, with unsigned activations and a scale for each channel of the weights."""
    quantization = import_module("onnxruntime.quantization")
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        prepared = Path(scratch) / MODEL_FILE
        quantization.quant_pre_process(source / MODEL_FILE, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            ImageReader(),
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
            extra_options={"CalibStridedMinMax": 4},
        )
    return next(held_out_images(1))


def dynamic(source: Path, path: Path, *, per_channel: bool = False) -> Tensors:
    quantization = import_module("onnxruntime.quantization")
    quantization.quantize_dynamic(source / MODEL_FILE, path, per_channel=per_channel)
    return sample_inputs(source)


def as_matmuls(graph: onnx.GraphProto) -> None:
    """The quantiser passes over Gemm, and over weights that are read through a Transpose."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        changes = {a.name: onnx.helper.get_attribute_value(a) for a in node.attribute}
        plain = {"alpha": 1, "beta": 1, "transA": 0, "transB": 0}
        if node.op_type == "Gemm" and len(node.input) == 3 and plain | changes == plain:
            product = f"{node.output[0]}_product"
            nodes.append(onnx.helper.make_node("MatMul", node.input[:2], [product], node.name))
            nodes.append(onnx.helper.make_node("Add", [product, node.input[2]], node.output))
        elif node.op_type == "Transpose" and node.input[0] in weights:
            values = onnx.numpy_helper.to_array(weights[node.input[0]])
            transposed = values.transpose(changes.get("perm"))
            graph.initializer.append(onnx.numpy_helper.from_array(transposed, node.output[0]))
        else:
            nodes.append(node)
    graph.ClearField("node")
    graph.node.extend(nodes)


def four_bit(source: Path, path: Path) -> Tensors:
    model = onnx.load(source / MODEL_FILE)
    as_matmuls(model.graph)
    module = import_module("onnxruntime.quantization.matmul_nbits_quantizer")
    quantizer = module.MatMulNBitsQuantizer(
        model, block_size=WEIGHTS_PER_SCALE, is_symmetric=True, accuracy_level=INT8_ACTIVATIONS
    )
    quantizer.process()
    onnx.save(quantizer.model.model, path)
    return sample_inputs(source)
