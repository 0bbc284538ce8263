"""The session and tensors below `ais_bench`, over pyACL."""

from aclruntime._session import InferenceSession, model, session_options, sumary, tensor_desc
from aclruntime._tensor import BaseTensor, MemorySummary, Tensor, batch, dtype
from aclruntime._tensor import MemoryType as type

__all__ = [
    "BaseTensor",
    "InferenceSession",
    "MemorySummary",
    "Tensor",
    "batch",
    "dtype",
    "model",
    "session_options",
    "sumary",
    "tensor_desc",
    "type",
]

# As in aclruntime.float32.
globals().update({**dtype.__members__, **type.__members__})
