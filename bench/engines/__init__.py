"""The engines, by the names that the command line uses."""

from bench.engines.engine import Engine
from bench.engines.float64 import Float64
from bench.engines.ours import OpenAtc
from bench.engines.peers import (
    LiteralOnnxRuntime,
    Mnn,
    Ncnn,
    OnnxRuntime,
    OpenVino,
    PreoptimisedOnnxRuntime,
)

OURS = "openatc"
REFERENCE = "onnxruntime"
PREOPTIMISED = "onnxruntime-preoptimised"
LITERAL = "onnxruntime-literal"
OPENVINO = "openvino"
FLOAT64 = "float64"

ENGINES: dict[str, type[Engine]] = {
    OURS: OpenAtc,
    REFERENCE: OnnxRuntime,
    OPENVINO: OpenVino,
    "mnn": Mnn,
    "ncnn": Ncnn,
    FLOAT64: Float64,
    LITERAL: LiteralOnnxRuntime,
    PREOPTIMISED: PreoptimisedOnnxRuntime,
}
