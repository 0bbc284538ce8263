"""Makes the benchmark networks: each is a folder with model.onnx and inputs.npz."""
