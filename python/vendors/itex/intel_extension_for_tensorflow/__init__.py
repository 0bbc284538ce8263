"""Calls operators that were written for Intel Extension for TensorFlow, on arrays."""

from intel_extension_for_tensorflow import ops

__all__ = ["ops"]
