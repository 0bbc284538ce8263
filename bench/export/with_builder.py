"""Runs ONNX Runtime GenAI's model builder."""

import os
import runpy

import torch  # noqa: F401  It must come first, to load the C++ library that it was built with.

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__", alter_sys=True)
