"""The engines, by the names that the command line uses. All compute in float32."""

from bench.engines.engine import Engine
from bench.engines.ours import OpenAtc
from bench.engines.peers import Mnn, Ncnn, OnnxRuntime, OpenVino, PreoptimisedOnnxRuntime

OURS = "openatc"
REFERENCE = "onnxruntime"
PREOPTIMISED = "onnxruntime-preoptimised"
OPENVINO = "openvino"

ENGINES: dict[str, type[Engine]] = {
    OURS: OpenAtc,
    REFERENCE: OnnxRuntime,
    OPENVINO: OpenVino,
    "mnn": Mnn,
    "ncnn": Ncnn,
    PREOPTIMISED: PreoptimisedOnnxRuntime,
}
