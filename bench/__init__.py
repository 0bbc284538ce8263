"""Compares OpenATC with other ONNX engines on real networks: answers, speed and start-up."""
