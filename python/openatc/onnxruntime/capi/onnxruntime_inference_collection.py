from openatc.onnxruntime._binding import IOBinding
from openatc.onnxruntime._session import InferenceSession
from openatc.onnxruntime._value import OrtValue

Session = InferenceSession
__all__ = ["IOBinding", "InferenceSession", "OrtValue", "Session"]
