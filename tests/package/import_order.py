"""Imports the modules that the arguments name, in that order, and has each do some work."""

import importlib
import io
import sys
import tempfile

modules = {name: importlib.import_module(name) for name in sys.argv[1:]}
np, openatc, onnx = importlib.import_module("numpy"), modules["openatc"], modules["onnx"]

x = np.arange(-3, 3, dtype=np.float32).reshape(2, 3)
model = onnx.parser.parse_model(
    '<ir_version: 8, opset_import: ["": 17]> g (float[2,3] x) => (float[2,3] y) { y = Relu(x) }'
)
torch = modules.get("torch")
if torch:
    exported = io.BytesIO()
    torch.onnx.export(
        torch.nn.ReLU(), (torch.tensor(x),), exported, input_names=["x"], dynamo=False
    )
    model = onnx.load_from_string(exported.getvalue())
onnx.checker.check_model(model, full_check=True)
with tempfile.TemporaryDirectory() as folder:
    ours = openatc.Model(openatc.compile(model, f"{folder}/net"))
theirs = modules["onnxruntime"].InferenceSession(model.SerializeToString())
results = [*ours.run([x]), *theirs.run(None, {"x": x})]
if torch:
    tensor = torch.tensor(x)
    lazily_negated = torch.complex(tensor, -tensor).conj().imag
    for given in (tensor, tensor.T.contiguous().T, lazily_negated):
        results.append(torch.from_dlpack(ours.run([given])[0]).numpy())
assert all(y.tolist() == [[0, 0, 0], [0, 1, 2]] for y in results), results
