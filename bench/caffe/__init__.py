"""Caffe networks with ONNX twins, for the benchmark and the tests."""
