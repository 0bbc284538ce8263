# ruff: noqa: F401, F403
from openatc.onnxruntime._environment import *
from openatc.onnxruntime._errors import *
from openatc.onnxruntime._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from openatc.onnxruntime._ports import NodeArg
from openatc.onnxruntime._session import InferenceSession, ModelMetadata
from openatc.onnxruntime._value import OrtValue
